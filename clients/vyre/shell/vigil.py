"""Checks the log in ordinary use, after a command, once the kept checkpoint is a minute old.

Until then it costs one look at a file's time, and imports no cryptography.
"""

import os
import time
from contextlib import suppress
from hashlib import sha256
from pathlib import Path

from platformdirs import user_state_path

from vyre.client import Client
from vyre.endpoints import Endpoint, Local
from vyre.errors import VyreError
from vyre.shell import output

_FRESH_SECONDS = 60


def checkpoint_file(endpoint: Endpoint) -> Path:
    if isinstance(endpoint, Local):
        if endpoint.home.is_device:  # Its daemon keeps checkpoints there too.
            return endpoint.home.path / "keys" / "checkpoint"
        place = f"{endpoint.home.path.resolve()} {endpoint.home.read('keys/log.pub')}"
    else:
        place = endpoint.url
    name = sha256(place.encode(errors="replace")).hexdigest()[:32]
    return user_state_path("vyre") / "checkpoints" / name


def keep(client: Client) -> None:
    """An alarm leaves the checkpoint as it was, so every later command raises it again."""
    if "VYRE_KEY" in os.environ:  # An agent's key may not ask, and each refusal would be logged.
        return
    with suppress(VyreError, OSError):
        file = checkpoint_file(client.transport.endpoint)
        if file.exists() and 0 <= time.time() - file.stat().st_mtime < _FRESH_SECONDS:
            return
        from vyre.shell import witness

        try:
            witness.observe(client)
        except witness.Alarm as alarm:
            output.note(str(alarm))
