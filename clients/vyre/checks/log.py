"""The log has only grown since this CLI last looked."""

from collections.abc import Iterator

from vyre.checks import Finding, Scene
from vyre.shell.witness import observe


def check(scene: Scene) -> Iterator[Finding]:
    if scene.status is not None:
        size = observe(scene.client)[1].size
        yield Finding("ok", f"Its checkpoint over {size:,} events holds.")
