"""The TLS settings of outgoing connections. Certificates are always checked."""

import ssl
from functools import lru_cache


@lru_cache(maxsize=64)  # Loading the system's authorities takes tens of milliseconds.
def context(authority: str | None) -> ssl.SSLContext:
    return ssl.create_default_context(cadata=authority)
