"""The daemon answers, has an owner, accepts this CLI, and is the version that is installed.

One that is not running is asked whether it could start.
"""

from collections.abc import Iterator
from importlib.metadata import version

from vyre.checks import Finding, Scene
from vyre.errors import VyreError
from vyre.shell import daemon


def check(scene: Scene) -> Iterator[Finding]:
    if scene.home and not scene.home.is_device and not scene.home.locked():
        try:
            daemon.launch(scene.home, "--check").wait()
        except VyreError as refusal:
            yield Finding("fail", f"It cannot start. {refusal}")
            return
    yield Finding("ok", f"It answers, as {scene.client.transport.health()['url']}")
    if scene.home and scene.running and (setup := scene.home.setup_url(scene.running)):
        yield Finding("warn", f"It has no owner yet. Make a passkey at {setup}")
    elif scene.status is None:
        scene.client.call("system.tools")
    elif scene.home and (runs := scene.status["version"]) != version("vyre"):
        yield Finding("warn", f"It runs {runs}, not {version('vyre')}. Restart it: `vyre down`.")
