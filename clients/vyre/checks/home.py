"""Only one OS user can read the home, and that user is not an agent's."""

import os
import shlex
from collections.abc import Iterator

from vyre.checks import Finding, Scene


def check(scene: Scene) -> Iterator[Finding]:
    if scene.home is None:
        return
    path = scene.home.path
    if path.stat().st_mode & 0o077:
        mend = f"chmod 700 {shlex.quote(str(path))}"
        yield Finding("fail", f"Other OS users can look into {path}. Run `{mend}`.")
    else:
        yield Finding("ok", f"{path} is private.")
    if path.stat().st_uid in (os.geteuid(), int(os.environ.get("SUDO_UID", -1))):
        yield Finding(
            "warn",
            "Vyre runs as your OS user, so an agent with a shell here can read its keys."
            " Give it a user of its own with `sudo vyre service install`.",
        )
