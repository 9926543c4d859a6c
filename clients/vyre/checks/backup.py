"""There is a recent backup."""

from collections.abc import Iterator
from datetime import UTC, datetime

from vyre.checks import Finding, Scene

_OLD_DAYS = 8


def check(scene: Scene) -> Iterator[Finding]:
    if scene.status is None or scene.status["role"] not in ("owner", "admin"):
        return
    found = scene.client.call("backup.status").result
    mend = "vyre backup run" if found["configured"] else "vyre backup setup"
    if found["trouble"]:
        yield Finding("fail", found["trouble"])
    elif not found["newest"]:
        yield Finding("warn", f"There is none. Run `{mend}`.")
    elif (days := (datetime.now(UTC) - datetime.fromisoformat(found["newest"])).days) >= _OLD_DAYS:
        yield Finding("warn", f"The newest is {days} days old. Run `{mend}`.")
    else:
        yield Finding("ok", f"The newest is of {found['newest'][:10]}.")
