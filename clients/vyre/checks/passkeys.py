"""The caller has a passkey that works at the daemon's address."""

from collections.abc import Iterator

from vyre.checks import Finding, Scene
from vyre.shell.passkeys import stranded, usable


def check(scene: Scene) -> Iterator[Finding]:
    if scene.status is None:
        return
    if trouble := stranded(scene.status):
        yield Finding("fail", trouble)
    else:
        yield Finding("ok", f"You have a passkey for {' and '.join(usable(scene.status))}")
