"""The key that joined computers know the server by is whole. A start checks the others."""

import ssl
from collections.abc import Iterator

from vyre.checks import Finding, Scene


def check(scene: Scene) -> Iterator[Finding]:
    if scene.home is None or not (pem := scene.home.path / "keys/devices.pem").exists():
        return
    key = pem.with_suffix(".key")
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(pem, key)
    except OSError:
        advice = "Put both back from a copy, or delete both and join each computer again."
        yield Finding("fail", f"{key} or {pem.name} is missing or damaged. {advice}")
