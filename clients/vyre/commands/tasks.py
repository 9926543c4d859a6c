from typing import Annotated

import typer

from vyre.replies import JsonObject
from vyre.shell import calls, inputs, naming, output, work

app = typer.Typer(help="Give people and agents tasks, and follow them.")

_titles = naming.titles("tasks.list", "tasks", view="all")
Task = Annotated[
    str,
    typer.Argument(
        metavar="TASK",
        help="Its title or id.",
        callback=naming.finder("task", "vyre tasks list --all", _titles),
        autocompletion=calls.completer("tasks.list", "tasks", "id"),
    ),
]
To = Annotated[str, typer.Argument(help="A teammate or a named agent, or `me`.")]
Note = Annotated[str | None, typer.Option("--note", "-n", help="A comment to go with it.")]
Evidence = Annotated[list[str] | None, typer.Option("--evidence", "-e", help="What shows it.")]


@app.command("list")
def list_(
    mine: Annotated[bool, typer.Option("--mine", help="Only those that wait for you.")] = False,
    everyones: Annotated[bool, typer.Option("--all", help="All that you may see.")] = False,
    state: Annotated[str | None, typer.Option(help="A state, finished or unfinished.")] = None,
    search: Annotated[str | None, typer.Option(help="Words to look for.")] = None,
    limit: inputs.Most = 50,
) -> None:
    """List the unfinished tasks that you take part in."""
    view = "needs_me" if mine else "all" if everyones else "mine"
    state = state or (None if everyones else "unfinished")
    tasks = calls.listed("tasks.list", "tasks", limit, view=view, state=state, search=search)
    output.table(
        {"tasks": tasks},
        ("id", "state", "for", "title", "updated"),
        [
            (t["id"], work.state(t), t["assignee"]["name"], t["title"], output.when(t["updated"]))
            for t in tasks
        ],
        empty="No tasks here. Add one with `vyre tasks add TITLE --for AGENT`.",
    )


@app.command()
def add(
    title: str,
    text: Annotated[
        str | None, typer.Option("--text", "-t", help="- reads standard input.")
    ] = None,
    assignee: Annotated[str, typer.Option("--for", help="A teammate or a named agent.")] = "me",
    checker: Annotated[
        str | None, typer.Option(help="The person or agent that checks the work.")
    ] = None,
    project: Annotated[str | None, typer.Option(help="Its name or id.")] = None,
    merge: Annotated[bool, typer.Option("--merge", help="Merge the work once it passes.")] = False,
    record: Annotated[
        str | None, typer.Option(help="The record it is about: TYPE/TITLE, or its id.")
    ] = None,
    wait: Annotated[bool, typer.Option("--wait", help="Follow it to its end.")] = False,
) -> None:
    """Add a task. An agent wakes for it."""
    text = text and inputs.typed_or_piped(text)
    people = {"assignee": assignee, "checker": checker}
    record = record and naming.record(record)
    place = {"project": project and work.project_id(project), "merge": merge, "record": record}
    added = calls.call("tasks.request", title=title, text=text, **people, **place)
    if wait:
        wait_(added["id"])
    else:
        output.answer(added, added["id"])


def _line(entry: JsonObject) -> str:
    who, to = (entry["author"] or {"name": "Vyre"})["name"], entry.get("to", {}).get("name")
    said = [entry[name] for name in ("text", "summary", "reason") if name in entry]
    said += [f"Evidence: {one['what']}" for one in entry.get("evidence", ())]
    what = entry["type"].replace("_", " ") + (f" ({to})" if to else "")
    return "\n  ".join([f"{output.when(entry['time'])}  {who}: {what}", *said])


def _show(task: JsonObject) -> None:
    attempts = [
        f"{run['lease']}. @{run['agent']['name']}: {run['outcome'] or run['state']}"
        for run in task["attempts"]
    ]
    fields = {"Title": task["title"], "State": work.state(task), "For": task["assignee"]["name"]}
    fields |= {"Checker": (task["checker"] or {}).get("name"), "Text": task["text"]}
    fields |= {"Attempts": "\n".join(attempts), "History": "\n".join(map(_line, task["history"]))}
    output.details(task, fields)


@app.command()
def show(task: Task) -> None:
    """Show a task, with its attempts and its history."""
    _show(calls.call("tasks.get", id=task))


@app.command("wait")
def wait_(task: Task) -> None:
    """Wait until a task is done, stuck or cancelled. Exits 1 unless it is done."""
    ended = work.follow("tasks", task, lambda now: now["state"] in ("done", "stuck", "cancelled"))
    _show(ended)
    if ended["state"] != "done":
        raise typer.Exit(1)


@app.command()
def comment(task: Task, text: str) -> None:
    """Comment on a task. An agent that works on it is told."""
    calls.act("tasks.comment", "Added.", id=task, text=text)


@app.command()
def assign(
    task: Task,
    to: To,
    checker: Annotated[
        str | None, typer.Option(help="The person or agent that checks the work.")
    ] = None,
    note: Note = None,
) -> None:
    """Give a task to somebody else. An agent that is working on it stops."""
    calls.act("tasks.assign", f"Assigned to {to}.", id=task, to=to, checker=checker, note=note)


@app.command("hand-on")
def hand_on(task: Task, to: To, note: Note = None) -> None:
    """Pass on a task of your own."""
    calls.act("tasks.hand_on", f"Handed on to {to}.", id=task, to=to, note=note)


@app.command()
def finish(
    task: Task, summary: Annotated[str | None, typer.Argument()] = None, evidence: Evidence = None
) -> None:
    """Say that a task of your own is done."""
    shown = [{"what": what} for what in evidence or ()]
    calls.act("tasks.finish", "Finished.", id=task, summary=summary, evidence=shown)


@app.command()
def stuck(task: Task, reason: str) -> None:
    """Say that you cannot go on."""
    calls.act("tasks.stuck", "Marked stuck.", id=task, reason=reason)


@app.command()
def accept(task: Task, note: Note = None) -> None:
    """As its checker, accept a task."""
    calls.act("tasks.accept", "Accepted.", id=task, note=note)


@app.command("send-back")
def send_back(task: Task, reason: str) -> None:
    """As its checker, give a task back to its doer."""
    calls.act("tasks.send_back", "Sent back.", id=task, reason=reason)


@app.command()
def cancel(task: Task, reason: Annotated[str | None, typer.Argument()] = None) -> None:
    """Cancel a task and its sub-tasks."""
    calls.act("tasks.cancel", "Cancelled.", id=task, reason=reason)


@app.command()
def reopen(task: Task, note: Note = None) -> None:
    """Give a stuck, done or cancelled task to its assignee again."""
    calls.act("tasks.reopen", "Reopened.", id=task, note=note)
