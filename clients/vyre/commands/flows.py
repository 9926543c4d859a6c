import json
from pathlib import Path
from typing import Annotated, Literal

import typer

from vyre.replies import JsonObject
from vyre.shell import calls, inputs, naming, output

app = typer.Typer(help="Write Flows, turn them on, and follow their runs.")


def _full_name(flow: JsonObject) -> str:
    return str(flow["name"]) if flow["yours"] else f"{flow['person']}/{flow['name']}"


def _flow(context: typer.Context, given: str) -> str:
    """A bare name means your own Flow first, which the tools find themselves."""
    if naming.is_id(given) or context.resilient_parsing:
        return given
    flows = calls.call("flows.list")["flows"]
    same = [one for one in flows if one["name"] == given]
    if any(one["yours"] for one in same):
        return given
    # To remove your own twice must not remove somebody else's.
    if len(same) == 1 and context.command.name != "remove":
        return str(same[0]["id"])
    if same:
        output.fail(f"Say whose it is: {' or '.join(map(_full_name, same))}.")
    names = {one["id"]: _full_name(one) for one in flows}
    return naming.pick(given, names, "Flow", "vyre flows list")


Name = Annotated[
    str,
    typer.Argument(
        help="Its name, PERSON/NAME for somebody else's, or its id.",
        callback=_flow,
        autocompletion=calls.completer("flows.list", "flows", "name"),
    ),
]
Version = Annotated[int | None, typer.Option(help="By default the newest.")]
Inputs = Annotated[
    list[str] | None,
    typer.Option("--input", "-i", help="NAME=TEXT. A dot goes one level in, as in data.id=TEXT."),
]
InputJson = Annotated[str, typer.Option("--input-json", help="The input as JSON, @FILE or -.")]

_UNDER_WAY = ("running", "waiting", "cancelling")


def _given(pairs: list[str] | None, as_json: str) -> JsonObject:
    given = inputs.json_object(as_json)
    for path, text in inputs.pairs("--input", pairs).items():
        *outer, name = path.split(".")
        inner = given
        for part in outer:
            inner = inner.setdefault(part, {})
            if not isinstance(inner, dict):
                output.fail(f"--input: {part} has a value already, so it cannot hold {path}.")
        inner[name] = text
    return given


def _sound(file: Path) -> tuple[str, JsonObject]:
    """The file's text and what the check found. With problems, it prints them and ends."""
    text = inputs.read_text(file)
    found = calls.call("flows.check", text=text)
    if problems := found["problems"]:
        output.answer(found, *(f"{file}:{one['line']}: {one['message']}" for one in problems))
        raise typer.Exit(1)
    return text, found


@app.command()
def check(file: Path) -> None:
    """Print each problem of a Flow as FILE:LINE: MESSAGE."""
    found = _sound(file)[1]
    tools = ", ".join(found["pins"]["tools"]) or "no tools"
    output.answer(found, f"The Flow {found['name']} is sound. It uses {tools}.")


@app.command()
def save(file: Path) -> None:
    """Save a Flow as a draft."""
    saved = calls.call("flows.save", text=_sound(file)[0])
    name, version = saved["name"], saved["version"]
    output.answer(saved, f"Saved version {version}. Turn it on with `vyre flows on {name}`.")


@app.command("dry-run")
def dry_run(
    file: Path,
    given: Inputs = None,
    input_json: InputJson = "{}",
    results: Annotated[str, typer.Option(help="By step id, results to pretend, as JSON.")] = "{}",
) -> None:
    """Show what a run would do. Only its reads are made."""
    trial = {"input": _given(given, input_json), "results": inputs.json_object(results)}
    found = calls.call("flows.dry_run", text=_sound(file)[0], **trial)
    output.answer(found)
    for step in found["steps"]:
        facts = step.get("error") or step.get("result", step.get("step"))
        output.say(f"{step['state']:8}{step['title']}", f"{'':8}{_compact(facts)}")
    if not found["complete"]:
        output.note(
            "It stopped before the end. `--input` stands in for the trigger, as in `-i data.id=ID`,"
            " and `--results` for steps that are not taken."
        )


def _compact(value: object) -> str:
    return "" if value is None else json.dumps(value, ensure_ascii=False)


def _status(flow: JsonObject) -> str:
    if flow["lost"]:
        return f"lost {', '.join(flow['lost'])}"
    return f"on, version {flow['on']}" if flow["on"] else "off"


@app.command("list")
def list_() -> None:
    """List Flows."""
    found = calls.call("flows.list")
    headers = ["Flow", "State", "Person", "Starts"]
    rows = [
        [one["name"], _status(one), one["person"], one["trigger"] or ""] for one in found["flows"]
    ]
    output.table(found, headers, rows, empty="There are no Flows. See `vyre flows example`.")


@app.command()
def show(name: Name, version: Version = None) -> None:
    """Print a Flow's YAML."""
    flow = calls.call("flows.get", flow=name, version=version)
    output.answer(flow, *flow["text"].removesuffix("\n").split("\n"))
    hook = f" Its webhook is {flow['webhook']['url']}" if flow["webhook"] else ""
    output.note(f"This is version {flow['version']}. State: {_status(flow)}.{hook}")


@app.command()
def example(name: Annotated[str | None, typer.Argument()] = None) -> None:
    """List the examples, or print one."""
    examples = {one["name"]: one for one in calls.call("flows.reference")["examples"]}
    if name is None:
        rows = [(one["name"], one["description"]) for one in examples.values()]
        output.table(list(examples.values()), ("Example", "Does"), rows, empty="")
    elif name in examples:
        output.answer(examples[name], *examples[name]["text"].splitlines())
    else:
        output.fail(f"There is no such example. There are: {', '.join(examples)}.")


@app.command()
def versions(name: Name) -> None:
    """List a Flow's versions."""
    found = calls.call("flows.versions", flow=name)
    rows = [
        (one["version"], one["author"], output.when(one["saved"]), bool(one["turned_on"]))
        for one in found["versions"]
    ]
    output.table(found, ("Version", "Saved by", "Saved", "Signed"), rows, empty="")


@app.command()
def diff(
    name: Name,
    version: Version = None,
    against: Annotated[int | None, typer.Option(help="The version to compare it with.")] = None,
) -> None:
    """Compare a version with another, by default the one before it."""
    found = calls.call("flows.diff", flow=name, version=version, against=against)
    lines = [line for file in found["files"] for line in file["patch"].split("\n")[2:-1]]
    output.answer(found, *lines or ["They are the same."])


@app.command()
def on(name: Name, version: Version = None) -> None:
    """Turn a version on, with your passkey."""
    calls.act("flows.turn_on", f"{name} is on.", flow=name, version=version)


@app.command()
def off(name: Name) -> None:
    """Let no further run start."""
    calls.act("flows.turn_off", f"{name} is off. Runs under way go on.", flow=name)


@app.command()
def remove(name: Name) -> None:
    """Erase a Flow, with its versions and runs."""
    calls.act("flows.remove", f"Removed {name}.", flow=name)


@app.command()
def start(
    name: Name,
    given: Inputs = None,
    input_json: InputJson = "{}",
    key: Annotated[str | None, typer.Option(help="The same key starts only one run.")] = None,
    wait: Annotated[bool, typer.Option("--wait", help="Show the run once it has ended.")] = False,
) -> None:
    """Start a run."""
    reply = calls.ask("flows.start", flow=name, input=_given(given, input_json), key=key)
    if reply.held:
        calls.conclude(reply, "Started.")
    elif wait:
        run(reply.result["id"], wait=True)
    else:
        output.answer(reply.result, f"Started. See `vyre flows run {reply.result['id']}`.")


@app.command()
def runs(
    name: Name,
    state: Annotated[
        Literal["running", "waiting", "done", "failed", "cancelled"] | None,
        typer.Option(help="Only runs in this state."),
    ] = None,
    most: inputs.Most = 30,
) -> None:
    """List a Flow's runs, newest first."""
    found = calls.listed("flows.runs", "runs", most, flow=name, state=state)
    rows = [
        (one["id"], one["state"], output.when(one["started"]), _why(one) or one["trigger"])
        for one in found
    ]
    empty = f"There are no such runs. Start one with `vyre flows start {name}`."
    output.table({"runs": found}, ("Run", "State", "Started", "About"), rows, empty=empty)


def _why(run_or_step: JsonObject) -> str:
    return str(run_or_step["error"]["message"]) if run_or_step["error"] else ""


@app.command()
def run(
    run_id: Annotated[str, typer.Argument(metavar="RUN")],
    wait: Annotated[
        bool, typer.Option("--wait", help="Wait for its end. Exit 1 unless done.")
    ] = False,
) -> None:
    """Show a run, step by step."""
    if wait:
        with output.progress("Waiting for the run to end."):
            for _ in calls.client().stream("flows.watch"):
                if calls.call("flows.run", id=run_id, path="")["state"] not in _UNDER_WAY:
                    break
    found = calls.call("flows.run", id=run_id, path="")
    found["steps"] = list(calls.client().pages("flows.run", "steps", {"id": run_id}))
    rows = [
        (
            one["path"],
            one["state"],
            one["label"] or one["title"],
            _why(one) or _compact(one["result"]),
        )
        for one in found["steps"]
    ]
    output.table(found, ("Step", "State", "Does", "Gave"), rows, empty="It has taken no step.")
    output.say(f"State: {found['state']}. {_why(found) or _compact(found['output'])}".strip())
    if wait and found["state"] != "done":
        raise typer.Exit(1)


@app.command()
def cancel(run_id: Annotated[str, typer.Argument(metavar="RUN")]) -> None:
    """Stop a run."""
    calls.act("flows.cancel", "It takes no further step.", id=run_id)


@app.command()
def resume(run_id: Annotated[str, typer.Argument(metavar="RUN")]) -> None:
    """Take a failed step again, and go on."""
    calls.act("flows.resume", "It goes on from the step that failed.", id=run_id)


@app.command()
def questions() -> None:
    """List the questions that Flows have put to you."""
    found = calls.call("flows.waiting")["questions"]
    rows = [(one["id"], one["flow"], one["question"], one["choices"]) for one in found]
    headers = ("Question", "Flow", "Asks", "Choices")
    output.table({"questions": found}, headers, rows, empty="No question waits for you.")


@app.command()
def answer(question: str, answer: str) -> None:
    """Answer a question."""
    calls.act("flows.answer", "Answered.", id=question, answer=answer)
