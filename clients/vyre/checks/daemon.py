"""The daemon answers, has an owner, accepts this CLI, and is the version that is installed."""

from collections.abc import Iterator
from importlib.metadata import version

from vyre.checks import Finding, Scene


def check(scene: Scene) -> Iterator[Finding]:
    yield Finding("ok", f"It answers, as {scene.client.transport.health()['url']}")
    if scene.home and scene.running and (setup := scene.home.setup_url(scene.running)):
        yield Finding("warn", f"It has no owner yet. Make a passkey at {setup}")
    elif scene.status is None:
        scene.client.call("system.tools")
    elif scene.home and (runs := scene.status["version"]) != version("vyre"):
        yield Finding("warn", f"It runs {runs}, not {version('vyre')}. Restart it: `vyre down`.")
