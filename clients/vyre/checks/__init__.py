"""What `vyre doctor` looks at. Each file here defines `check(scene) -> Iterator[Finding]`.

A check yields nothing where it does not apply. An error that it raises counts as its failure.
"""

from contextlib import suppress
from functools import cached_property
from typing import Literal, NamedTuple

from vyre.client import Client
from vyre.endpoints import Local
from vyre.errors import VyreError
from vyre.home import Home, Running
from vyre.replies import JsonObject

_SIGNS_OF_USE = ("keys/log.pub", "settings.json")


class Finding(NamedTuple):
    level: Literal["ok", "warn", "fail"]
    message: str  # Unless it is ok, this says what to do.


class Scene:
    """Each part is None where it cannot be had. The `daemon` check says why."""

    def __init__(self, client: Client) -> None:
        self.client = client

    @cached_property
    def home(self) -> Home | None:
        """The home, if it is on this machine and this user can read it."""
        endpoint = self.client.transport.endpoint
        with suppress(VyreError):
            if isinstance(endpoint, Local) and any(map(endpoint.home.read, _SIGNS_OF_USE)):
                return endpoint.home
        return None

    @cached_property
    def running(self) -> Running | None:
        return self.home.running() if self.home else None

    @cached_property
    def status(self) -> JsonObject | None:
        """`system.status`, if the daemon answers and this CLI is a person's."""
        with suppress(VyreError):
            return self.client.call("system.status").result
        return None
