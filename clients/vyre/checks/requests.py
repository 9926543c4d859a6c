"""No work is stuck: agents are not paused, and no outcome is left unknown."""

from collections.abc import Iterator

from vyre.checks import Finding, Scene


def check(scene: Scene) -> Iterator[Finding]:
    if scene.status is None:
        return
    if scene.status["paused"]:
        yield Finding("warn", "Agents are paused. Let them work again with `vyre resume`.")
    if unknown := scene.client.call("gate.count").result.get("unknown"):
        advice = "See `vyre gate list --state unknown`, then `vyre gate settle`."
        yield Finding("warn", f"Requests that may or may not have happened: {unknown}. {advice}")
    else:
        yield Finding("ok", "No outcome is unknown.")
