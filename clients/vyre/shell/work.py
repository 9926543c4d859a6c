"""What the commands for projects, tasks and goals share."""

from collections.abc import Callable

from vyre.replies import JsonObject
from vyre.shell import calls, naming, output

_WAITS = {"queued": "queued", "hold": "awaits approval", "question": "has a question"}


def project_id(given: str) -> str:
    known = naming.by_id(calls.call("projects.list")["projects"])
    return naming.pick(given, known, "project", "vyre projects list")


def state(task: JsonObject) -> str:
    return _WAITS.get(task["job"]) or task["state"]


def _progress(now: JsonObject) -> str:
    if "steps" not in now:
        return state(now)
    tasks = [step["task"] for step in now["steps"] if step["task"]]
    done = sum(task["state"] == "done" for task in tasks)
    waits = [_WAITS[task["job"]] for task in tasks if task["job"] in _WAITS]
    for step in now["steps"]:
        if step["assignee"] == "me" and step["task"] and step["task"]["state"] == "open":
            waits.append(f"is for a person: {step['title']}")
    count = f"{done} of {len(now['steps'])} steps done" if tasks else now["state"]
    return "; one ".join([count, *waits[:1]])


def follow(noun: str, which: str, ended: Callable[[JsonObject], bool]) -> JsonObject:
    """A task or a goal, once it has `ended`."""
    now = None
    with output.progress("Waiting") as report:
        for change in calls.client().stream(f"{noun}.watch", {}):
            if change.get("id", which) == which:
                now = calls.call(f"{noun}.get", id=which)
                if ended(now):
                    break
                report(f"({_progress(now)})")
    if now is None or not ended(now):
        output.fail(f"Vyre stopped. Once it is up, go on with `vyre {noun} wait {which}`.")
    return now
