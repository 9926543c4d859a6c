"""A public URL leads, with a good certificate, to this very daemon."""

from collections.abc import Iterator
from contextlib import closing

from vyre.checks import Finding, Scene
from vyre.endpoints import Remote
from vyre.errors import VyreError
from vyre.transport import Transport


def check(scene: Scene) -> Iterator[Finding]:
    running = scene.running
    if running is None or not running.url.startswith("https://"):
        return
    mend = f"Have your reverse proxy pass it to http://127.0.0.1:{running.port}"
    try:
        with closing(Transport(Remote(running.url))) as outside:
            shown = outside.health()
    except VyreError as error:
        why = error.__cause__ or str(error).partition(" Run ")[0].rstrip(".")
        yield Finding("fail", f"{running.url} does not work from here ({why}). {mend}")
        return
    if shown.get("space") == scene.client.transport.health()["space"]:
        yield Finding("ok", f"{running.url} leads here.")
    else:
        yield Finding("fail", f"{running.url} leads to another server. {mend}")
