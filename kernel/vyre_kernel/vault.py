"""Sealed values. Only egress and the scrubber ever see them."""

import re
from collections.abc import Iterable
from functools import partial
from typing import NamedTuple

from cryptography.exceptions import InvalidTag

from vyre_kernel.errors import CannotStart, Conflict, Invalid, NotFound, Refused
from vyre_kernel.scrub import Scrubber
from vyre_kernel.seal import Seal
from vyre_kernel.store import Row, Store
from vyre_kernel.transaction import Work
from vyre_kernel.values import from_json, to_json

SECRET_NAME = r"[A-Za-z0-9][A-Za-z0-9_.-]{0,63}"
PLACEHOLDER = re.compile(r"\{\{vault:(" + SECRET_NAME + r")\}\}")


class SecretInfo(NamedTuple):
    name: str
    version: int
    hosts: list[str]
    created: int


class Vault:
    def __init__(self, seal: Seal, scrubber: Scrubber) -> None:
        self._seal, self._scrubber = seal, scrubber
        self.current: dict[str, SecretInfo] = {}
        self._values: dict[tuple[str, int], str] = {}  # Earlier versions too: they may still work.

    async def load(self, store: Store) -> None:
        rows = await store.read("SELECT * FROM secrets WHERE sealed NOT NULL ORDER BY version")
        try:
            self._remember(rows)
        except InvalidTag:
            raise CannotStart(
                "A secret does not open with keys/seal.key. Put back a matching data/ and keys/."
            ) from None

    async def put(
        self, work: Work, name: str, value: str, hosts: list[str], replaces: int | None
    ) -> int:
        """`replaces` is the version that the approver was told would be replaced."""
        versions = "SELECT max(version), max(iif(sealed NOT NULL, version, NULL)) FROM secrets"
        ((last, current),) = await work.db.rows(f"{versions} WHERE name = ?", name)
        if current != replaces:
            raise Conflict(f"The secret {name} has changed. Revise the request to replace it.")
        version, listed = int(last or 0) + 1, to_json(hosts).decode()
        sealed = self._seal.close(value.encode(), _place(name, version, listed))
        rows = await work.db.execute(
            "INSERT INTO secrets VALUES (?, ?, ?, ?, ?) RETURNING *",
            *(name, version, listed, sealed, work.now),
        )
        work.emit("secret.stored", f"vault/{name}", version=version, hosts=hosts)
        work.db.on_commit(partial(self._remember, rows))
        return version

    async def remove(self, work: Work, name: str) -> None:
        # The rows stay, so that a later secret of this name never repeats a version.
        erase = "UPDATE secrets SET sealed = NULL WHERE name = ? AND sealed NOT NULL RETURNING 1"
        if not await work.db.execute(erase, name):
            raise NotFound(f"no secret {name}")
        work.emit("secret.removed", f"vault/{name}")
        work.db.on_commit(partial(self.current.pop, name, None))

    def versions(self, names: Iterable[str], host: str) -> dict[str, int]:
        """The current version of each secret, all of which must be allowed to go to `host`."""
        found = {}
        for name in names:
            if (secret := self.current.get(name)) is None:
                raise Invalid(f"There is no secret {name}. Add it with `vyre vault put {name}`.")
            if host not in secret.hosts:
                allowed = ", ".join(secret.hosts) or "no host"
                raise Invalid(f"The secret {name} may go to {allowed}, and not to {host}.")
            found[name] = secret.version
        return found

    def release(self, name: str, version: int | None, host: str) -> str:
        """The value, for egress alone. `version` is the one that was signed, if one was."""
        secret = self.current.get(name)
        if secret is None or host not in secret.hosts:
            raise Refused(f"The vault has no secret {name} that may go to {host}.")
        if version not in (None, secret.version):
            raise Refused(f"The secret {name} has changed. Revise the request to use the new one.")
        return self._values[name, secret.version]

    def _remember(self, rows: list[Row]) -> None:
        for name, version, hosts, sealed, created in rows:
            value = self._seal.open(sealed, _place(name, version, hosts))
            self._values[name, version] = value.decode()
            self.current[name] = SecretInfo(name, version, from_json(hosts), created)
        self._scrubber.learn((name, value) for (name, _), value in self._values.items())


def _place(name: str, version: int, hosts: str) -> str:
    return f"secret {name} {version} {hosts}"
