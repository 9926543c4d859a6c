"""Keeps a Python process on loopback, and writes each try to leave into the file `$STRAYS`.

Python loads it by itself when this folder is on PYTHONPATH. A forked process imports it.
"""

import os
import sys
from pathlib import Path

_HERE = (None, "localhost", "127.0.0.1", "::1", "0.0.0.0", "::")


def _watch(event, arguments):
    if event in ("socket.getaddrinfo", "socket.gethostbyname", "socket.gethostbyaddr"):
        host = arguments[0]
    elif event in ("socket.connect", "socket.sendto") and isinstance(arguments[1], tuple):
        host = arguments[1][0]
    else:
        return
    if host not in _HERE:
        with _STRAYS.open("a") as file:
            file.write(f"{host}\n")
        raise OSError(f"{host} is not on loopback")


if "STRAYS" in os.environ:
    _STRAYS = Path(os.environ["STRAYS"])
    sys.addaudithook(_watch)
