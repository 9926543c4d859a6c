import math
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Literal

import typer

from vyre.endpoints import Local, locate
from vyre.errors import Invalid
from vyre.replies import JsonObject
from vyre.shell import calls, inputs, log_keys, output, transfers
from vyre.shell.periods import Since, Until, period
from vyre.shell.witness import Alarm, Witness, observe
from vyre_proof import Unverified, checkpoints, exports
from vyre_proof.checkpoints import Checkpoint, LogKey

app = typer.Typer(help="Read, report on, erase from and verify the log of all that happened.")

_REPORT_EVERY = 20_000
_PAGE = 200

Person = Annotated[str | None, typer.Option(help="A person's name or id.")]
Agent = Annotated[str | None, typer.Option(help="An agent's or a Flow's name or id.")]
Tool = Annotated[str | None, typer.Option(help="Such as gate.request, or all of gate.")]
Resource = Annotated[str | None, typer.Option(help="Such as holds/ID, or all of vault.")]
Type = Annotated[str | None, typer.Option("--type", help="Such as call.denied, or all of hold.")]
Decision = Annotated[str | None, typer.Option(help="A decision's id.")]


@app.callback(invoke_without_command=True)
@app.command("list")
def list_(
    context: typer.Context,
    *,
    person: Person = None,
    agent: Agent = None,
    tool: Tool = None,
    resource: Resource = None,
    kind: Type = None,
    decision: Decision = None,
    since: Since = None,
    until: Until = None,
    routine: Annotated[bool, typer.Option("--all", help="Also reads and bookkeeping.")] = False,
    follow: Annotated[bool, typer.Option("--follow", "-f", help="Then print new ones.")] = False,
    most: inputs.Most = 30,
) -> None:
    """List events, newest first."""
    named = {"person": person, "agent": agent, "tool": tool, "resource": resource, "type": kind}
    asked = calls.given(
        {**named, "decision": decision, **period(since, until), "routine": routine or None}
    )
    if verb := context.invoked_subcommand:
        if asked or follow:
            raise Invalid(f"Put the options after the verb: `vyre log {verb}`.")
    elif follow:
        _follow(asked, most)
    else:
        events = calls.listed("log.list", "events", most, limit=min(most, _PAGE), **asked)
        rows = [(event["seq"], output.when(event["time"]), event["says"]) for event in events]
        empty = "No event matches." if routine else "No event matches. `--all` adds routine ones."
        output.table({"events": events}, ("event", "when", "what"), rows, empty=empty)


def _follow(asked: Mapping[str, object], most: int) -> None:
    """Oldest first. After a restart it goes on where it was."""
    page = calls.call("log.list", **asked, limit=min(most, _PAGE))
    from_here = {**asked, "after": page["size"]}
    with suppress(KeyboardInterrupt):
        for event in reversed(page["events"]):
            _print(event)
        for item in calls.client().follow("log.watch", from_here, patience=math.inf):
            for event in item.get("events", ()):
                _print(event)


def _print(event: JsonObject) -> None:
    if output.mode.json:
        output.print_json(event, one_line=True)
    output.say(f"{event['seq']}  {output.when(event['time'])}  {event['says']}")


@app.command()
def show(number: Annotated[int, typer.Argument(min=1, help="From `vyre log`.")]) -> None:
    """Show one event, with its data."""
    event = calls.call("log.get", seq=number)
    output.details(
        event,
        {
            "What": event["says"],
            "When": output.when(event["time"]),
            "Through": " > ".join(link["name"] for link in event["chain"]),
            "Type": event["type"],
            "Resource": event["resource"],
            "Decision": event["decision"],
            "Data": "erased" if event["erased"] else event["data"],
        },
    )


@app.command()
def feed(
    cursor: Annotated[str | None, typer.Option(help="From the last line that you kept.")] = None,
    follow: Annotated[bool, typer.Option("--follow", "-f", help="Wait for new events.")] = False,
) -> None:
    """Print every event as JSON, a page a line, each with the cursor to go on from."""
    while True:
        page = calls.call("log.feed", cursor=cursor, seconds=50 if follow else 0)
        output.print_json(page, one_line=True)
        cursor = page["cursor"]
        if not (follow or page["more"]):
            return


@app.command()
def report(
    since: Since = "30d",
    until: Until = None,
    form: Annotated[
        Literal["csv", "markdown"] | None, typer.Option("--format", help="Write it as a file.")
    ] = None,
    file: inputs.OutputFile = None,
) -> None:
    """Report on a period: who had access, what changed, and what was approved."""
    asked = period(since, until)
    if form or file:
        form = form or ("markdown" if file and file.suffix.lower() == ".md" else "csv")
        transfers.download("log.report_file", file, format=form, **asked)
        return
    made = calls.call("log.report", **asked)
    output.answer(made, f"From {output.when(made['since'])} to {output.when(made['until'])}")
    if output.mode.json:
        return
    parts = {
        "access": "Who had access",
        "changes": "What changed",
        "approvals": "What was approved",
    }
    for part, title in parts.items():
        output.say("", title)
        headers = [name.replace("_", " ") for row in made[part][:1] for name in row]
        rows = [[_cell(*item) for item in row.items()] for row in made[part]]
        output.table(None, headers, rows, empty="Nothing.")


def _cell(column: str, value: str | None) -> str | None:
    return output.when(value) if value and column in ("time", "since", "until") else value


@app.command()
def erase(
    *,
    person: Person = None,
    agent: Agent = None,
    tool: Tool = None,
    resource: Resource = None,
    kind: Type = None,
    decision: Decision = None,
    since: Since = None,
    until: Until = None,
) -> None:
    """Erase the data of the events that match, and of their finished requests, for good."""
    named = {"person": person, "agent": agent, "tool": tool, "resource": resource, "type": kind}
    begun = "The erasure has begun. Follow it with `vyre log erasures`."
    calls.act("log.erase", begun, **named, decision=decision, **period(since, until))


@app.command()
def retain(
    days: Annotated[str, typer.Argument(metavar="DAYS|forever", help="How long data is kept.")],
) -> None:
    """Erase the data of events, and of finished requests, once it is this old."""
    if days != "forever" and not days.isdecimal():
        raise Invalid(f"DAYS: {days} is neither a number of days nor `forever`.")
    calls.act("log.retain", "The rule is set.", days=None if days == "forever" else int(days))


@app.command()
def erasures() -> None:
    """Show the retention rule, and how far the latest erasures are."""
    found = calls.call("log.erasures")
    if (rule := found["retention"]) and rule["stopped"]:
        output.say(f"The retention rule has stopped. Run `vyre log retain {rule['days']}`.")
    else:
        output.say(f"Data is kept for {rule['days']} days." if rule else "Data is kept for good.")
    columns = ("says", "by", "state", "erased", "left_open")
    rows = [(output.when(one["created"]), *map(one.get, columns)) for one in found["erasures"]]
    headers = ("when", "what", "by", "state", "erased", "left in open requests")
    output.table(found, headers, rows, empty="Nothing has been erased.")


@app.command()
def export(file: inputs.OutputFile = None) -> None:
    """Write the whole log, one event a line, ending with a signed checkpoint."""
    transfers.download("log.export", file)


@app.command()
def verify(
    file: Annotated[
        Path | None, typer.Argument(help="An export, or - for standard input. It needs no daemon.")
    ] = None,
    key: log_keys.Key = None,
) -> None:
    """Verify the live log, or an export."""
    if file:
        signed = _verify_file(file, *log_keys.trusted(key))
    else:
        signed = _verify_live(None if key is None else log_keys.parse(key))
    output.answer(
        {"verified": True, **_describe(signed)},
        f"Verified {signed.size:,} events of {signed.origin}.",
    )


def _verify_file(file: Path, key: LogKey, seen: Checkpoint | None) -> Checkpoint:
    # A damaged byte then fails its event's hash, which names the event.
    with inputs.open_text(file, errors="replace") as text:
        return _check(map(str.encode, text), key, seen, "Export it again with `vyre log export`.")


def _verify_live(key: LogKey | None) -> Checkpoint:
    client = calls.client()
    known_key, seen = observe(client)
    with client.open("log.export") as response:
        advice = "Keep the evidence with `vyre log export`, and put data/ back from a backup."
        signed = _check(response.lines(), key or known_key, seen, advice)
    if signed.origin != seen.origin or signed.size < seen.size:
        raise Alarm(f"the log given out does not reach its checkpoint of {seen.size} events")
    return signed


def _check(lines: Iterable[bytes], key: LogKey, seen: Checkpoint | None, advice: str) -> Checkpoint:
    with output.progress("Verifying") as report:

        def counted() -> Iterator[bytes]:
            for number, line in enumerate(lines, 1):
                if number % _REPORT_EVERY == 0:
                    report(f"{number:,} events")
                yield line

        try:
            return checkpoints.check(exports.check(counted(), key, seen), key)
        except Unverified as fault:
            raise log_keys.Failed(f"The log does not verify: {fault}. {advice}") from None


def _describe(checkpoint: Checkpoint) -> dict[str, object]:
    return {"events": checkpoint.size, "origin": checkpoint.origin, "root": checkpoint.root.hex()}


@app.command("key")
def key_() -> None:
    """Print the public key with which anyone can verify an export."""
    endpoint = locate()
    if isinstance(endpoint, Local):
        key = Witness(endpoint).load().key
    else:
        key, _ = observe(calls.client())
    if key is None:
        output.fail("This home has no log yet. Start one with `vyre up`.")
    output.answer({"key": str(key)}, str(key))


@app.command()
def checkpoint() -> None:
    """Have the log prove that it has only grown since this CLI last looked."""
    _, signed = observe(calls.client())
    output.answer(_describe(signed), f"Kept a checkpoint over {signed.size:,} events.")


@app.command()
def trust(yes: inputs.Yes = False) -> None:
    """Accept the log as it is now, after you restored a backup yourself."""
    client = calls.client()
    client.call("log.checkpoint")  # The old one is kept if no new one can be had.
    inputs.confirm("Forget the checkpoint kept here, the evidence of any rollback?", yes)
    Witness(client.transport.endpoint).forget()
    checkpoint()
