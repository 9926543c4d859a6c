"""A public URL leads, with a good certificate, to this very daemon."""

import ssl
import time
from collections.abc import Iterator
from contextlib import closing
from typing import cast

from vyre.checks import Finding, Scene
from vyre.endpoints import Remote
from vyre.errors import VyreError
from vyre.transport import Transport

_SOON_SECONDS = 14 * 86_400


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
        yield from _expiry(running.url)
    else:
        yield Finding("fail", f"{running.url} leads to another server. {mend}")


def _expiry(url: str) -> Iterator[Finding]:
    """Renewal is due with a third of a certificate's life left, so at a tenth it has failed."""
    with closing(Remote(url).connect()) as connection:
        certificate = cast(dict[str, str], cast(ssl.SSLSocket, connection.sock).getpeercert())
    start, end = (ssl.cert_time_to_seconds(certificate[at]) for at in ("notBefore", "notAfter"))
    if end - time.time() < min((end - start) / 10, _SOON_SECONDS):
        ends = f"The certificate of {url} ends on {certificate['notAfter']}."
        yield Finding("warn", f"{ends} Renew it in your reverse proxy.")
