"""What the commands for tasks and goals share."""

from collections.abc import Callable

from vyre.replies import JsonObject
from vyre.shell import calls, output

_WAITS = {"queued": "queued", "hold": "awaits approval", "question": "has a question"}


def project_id(given: str) -> str:
    projects = calls.call("projects.list")["projects"]
    return next((one["id"] for one in projects if one["name"] == given), given)


def state(task: JsonObject) -> str:
    return _WAITS.get(task["job"]) or task["state"]


def follow(noun: str, which: str, ended: Callable[[JsonObject], bool]) -> JsonObject:
    """A task or a goal, once it has `ended`."""
    now = None
    with output.progress("Waiting"):
        for change in calls.client().stream(f"{noun}.watch", {}):
            if change.get("id", which) == which:
                now = calls.call(f"{noun}.get", id=which)
                if ended(now):
                    break
    if now is None or not ended(now):
        output.fail(f"Vyre stopped. Once it is up, go on with `vyre {noun} wait {which}`.")
    return now
