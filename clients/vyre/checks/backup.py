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
    last = next(iter(found["backups"]), None)
    good = next((one for one in found["backups"] if not one["error"]), None)
    if found["trouble"]:
        yield Finding("fail", found["trouble"])
    elif last and last["error"]:
        yield Finding(
            "fail", f"The last backup failed. {last['error']} Mend that, and run `{mend}`."
        )
    elif not found["newest"]:
        yield Finding("warn", f"There is none. Run `{mend}`.")
    elif (days := (datetime.now(UTC) - datetime.fromisoformat(found["newest"])).days) >= _OLD_DAYS:
        yield Finding("warn", f"The newest is {days} days old. Run `{mend}`.")
    elif good and good["skipped"]:
        lacking = f"The newest lacks files ({good['skipped']:,}), such as {good['examples'][0]}."
        yield Finding("warn", f"{lacking} Put them back or erase them, and run `{mend}`.")
    else:
        yield Finding("ok", f"The newest is of {found['newest'][:10]}.")
