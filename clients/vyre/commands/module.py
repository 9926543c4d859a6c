import json
import shlex
import sys
from pathlib import Path
from typing import Annotated

import typer

from vyre.replies import JsonObject
from vyre.shell import calls, output
from vyre.shell.modules import next_step

app = typer.Typer(help="Write a module of your own, and approve those that are installed.")

Name = Annotated[
    str, typer.Argument(autocompletion=calls.completer("modules.list", "modules", "name"))
]


def _kit(*words: str) -> JsonObject:
    """The kit runs the daemon's code and the author's, so it gets a process of its own."""
    import subprocess

    command = [sys.executable, "-P", "-m", "vyre_kit", *words]
    with output.progress("Checking"):
        done = subprocess.run(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE)
    if not done.stdout:
        output.fail(f"The module ended the check's process, with status {done.returncode}.")
    report: JsonObject = json.loads(done.stdout)
    if "error" in report:
        output.fail(report["error"])
    return report


@app.command()
def new(
    name: str,
    folder: Annotated[Path | None, typer.Option(help="By default, ./NAME.")] = None,
) -> None:
    """Write a small working package, with a test."""
    report = _kit("new", name, str(folder or Path(name)))
    place, python = shlex.quote(report["folder"]), shlex.quote(sys.executable)
    output.answer(
        report,
        f"Wrote {report['folder']}. Its tools are in {report['source']}. Next:",
        f"  cd {place}",
        "  vyre module check",
        f"  {python} -m pip install . pytest",
        f"  {python} -m pytest",
        f"  vyre module approve {name}",
    )


@app.command()
def check(
    folder: Annotated[Path, typer.Argument(help="Where its pyproject.toml is.")] = Path(),
    write: Annotated[
        bool, typer.Option(help="Bring the declaration up to date, or else fail if it is not.")
    ] = True,
) -> None:
    """Run a package's module in an empty Space, find its faults, and write its declaration."""
    report = _kit("check", str(folder), "write" if write else "compare")
    output.answer(report, *report["notes"], *(f"- {fault}" for fault in report["faults"]))
    if count := len(report["faults"]):
        these = "this fault" if count == 1 else f"these {count} faults"
        output.fail(f"Mend {these}, then run `vyre module check` again.")


@app.command("list")
def list_() -> None:
    """List the modules of installed packages, and why one is not running."""
    found = calls.call("modules.list")
    modules, python = found["modules"], shlex.quote(found["python"])
    output.table(
        found,
        ("name", "package", "version", "state"),
        [(one["name"], one["package"], one["version"], one["state"]) for one in modules],
        empty=f"No modules yet. Install one with `{python} -m pip install FOLDER`,"
        " or write one with `vyre module new NAME`.",
    )
    for one in modules:
        if one["reason"] or one["state"] == "new":
            output.say(" ".join(filter(None, (f"{one['name']}:", one["reason"], next_step(one)))))


@app.command()
def show(name: Name) -> None:
    """Show all that a module declares. None of its code runs."""
    found = calls.call("modules.get", name=name)
    fields = {"Package": f"{found['package']} {found['version']}", "Summary": found["summary"]}
    fields |= {"State": found["state"], "Reason": found["reason"], "Next": next_step(found)}
    if declares := found["declares"]:
        fields |= {
            one["name"]: f"{one['description']}\n{one['terms']}" for one in declares["tools"]
        }
        fields |= {power["title"]: "\n".join(power["lines"]) for power in declares["powers"]}
    output.details(found, fields)


def _require_running(outcome: JsonObject) -> None:
    if outcome["state"] != "running":
        why = outcome.get("reason", "It was switched off").rstrip(".")
        output.fail(f"{outcome['name']} did not start: {why}. See `vyre module list`.")


@app.command()
def approve(name: Name) -> None:
    """Let a module run inside the daemon, trusted as the daemon is. It starts at once."""
    reply = calls.ask("modules.approve", name=name)
    calls.conclude(reply, "Approved.")
    if reply.held and output.at_terminal():
        hold = calls.call("gate.get", id=reply.held.id)
        if hold["state"] == "done":
            _require_running(hold["result"])
            output.say(f"{name} is running. See its tools with `vyre module show {name}`.")


@app.command()
def retry(name: Name) -> None:
    """Try again to start an approved module that failed."""
    outcome = calls.call("modules.retry", name=name)
    _require_running(outcome)
    output.answer(outcome, f"{name} is running.")


@app.command()
def disable(name: Name) -> None:
    """Switch a module off at once. Its data stay."""
    calls.act("modules.disable", f"{name} is off. Its data are kept.", name=name)
