from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Annotated

import typer

from vyre.endpoints import Local, locate
from vyre.errors import Invalid, VyreError
from vyre.shell import calls, inputs, output
from vyre.shell.witness import Alarm, Witness, observe
from vyre_proof import Unverified, checkpoints, exports
from vyre_proof.checkpoints import Checkpoint, LogKey

app = typer.Typer(help="Read, export and verify the log of everything that happened.")

_REPORT_EVERY = 20_000


class _Failed(VyreError):
    code = "unverified"


@app.command("list")
def list_(most: inputs.Most = 30) -> None:
    """List events, newest first."""
    events = calls.listed("log.list", "events", most, limit=min(most, 200))
    rows = [
        (
            event["seq"],
            output.when(event["time"]),
            " > ".join(link["name"] for link in event["chain"]),
            event["type"],
            (event["data"] or {}).get("tool", event["resource"]),
        )
        for event in events
    ]
    headers = ("event", "when", "who", "type", "what")
    output.table({"events": events}, headers, rows, empty="The log is empty.")


@app.command()
def export(file: inputs.OutputFile = None) -> None:
    """Write the whole log, one event a line, ending with a signed checkpoint."""
    output.save(calls.client().download("log.export"), file)


@app.command()
def verify(
    file: Annotated[
        Path | None, typer.Argument(help="An export, or - for standard input. It needs no daemon.")
    ] = None,
    key: Annotated[
        str | None, typer.Option(help="The log's key, or a file that has it. See `vyre log key`.")
    ] = None,
) -> None:
    """Verify the live log, or an export."""
    trusted = _parse_key(key) if key is not None else None
    signed = _verify_file(file, trusted) if file else _verify_live(trusted)
    output.answer(
        {"verified": True, **_describe(signed)},
        f"Verified {signed.size:,} events of {signed.origin}.",
    )


def _parse_key(given: str) -> LogKey:
    is_file = not given.startswith("vyre/") and Path(given).exists()
    try:
        return LogKey.parse(inputs.read_text(Path(given)) if is_file else given)
    except Unverified as fault:
        raise Invalid(f"--key: {fault}. `vyre log key` prints it on the server.") from None


def _verify_file(file: Path, key: LogKey | None) -> Checkpoint:
    seen = None
    if key is None:
        witness = Witness(locate()).load()
        key, seen = witness.key, witness.seen
    if key is None:
        output.fail("No log key is trusted here. Add `--key`, with what `vyre log key` prints.")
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
            raise _Failed(f"The log does not verify: {fault}. {advice}") from None


def _describe(checkpoint: Checkpoint) -> dict[str, object]:
    return {"events": checkpoint.size, "origin": checkpoint.origin, "root": checkpoint.root.hex()}


@app.command("key")
def key_() -> None:
    """Print the public key with which anyone can verify an export."""
    endpoint = locate()
    key = (
        Witness(endpoint).load().key if isinstance(endpoint, Local) else observe(calls.client())[0]
    )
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
