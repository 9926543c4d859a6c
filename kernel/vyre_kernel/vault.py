"""Sealed values. Only egress and the scrubber see them, unless a person signs to reveal one.

A name such as `ACCOUNT/token` is an account's own. Nobody can type it, since a name has no slash:
only a module puts it in a route, where it answers to `{{vault:token}}`.

Every value is scrubbed everywhere. A personal one, which any member can choose, must therefore be
longer than a word, is known to be that person's, and is forgotten as soon as it is erased.
"""

import hmac
import re
from base64 import b64decode
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from cryptography.exceptions import InvalidTag

from vyre_kernel.errors import CannotStart, Conflict, Invalid, NotFound, Outdated, Refused
from vyre_kernel.kinds import Kind
from vyre_kernel.limits import MINUTE, PERSONAL_SECRET_MIN_LENGTH
from vyre_kernel.scrub import Scrubber
from vyre_kernel.seal import Seal
from vyre_kernel.store import Row, Store
from vyre_kernel.transaction import Work
from vyre_kernel.values import from_json, to_json

if TYPE_CHECKING:
    from vyre_kernel.call import Call

SECRET_NAME = r"[A-Za-z0-9][A-Za-z0-9_.-]{0,63}"
PLACEHOLDER = re.compile(r"\{\{vault:(" + SECRET_NAME + r")\}\}")
ISSUED = "issued."  # Begins the name of an account's secret whose value a service chose.
VERSIONS_KEPT = 20
_USED = "UPDATE secrets SET used = ? WHERE name = ? AND version = ?"


class SecretInfo(NamedTuple):
    name: str
    version: int
    hosts: list[str]
    created: int
    person: str | None  # Who chose it, if it is personal.


class NewVersion(NamedTuple):
    name: str
    value: str
    hosts: list[str]
    replaces: int | None  # The version that the approver was told would be replaced.


class Vault:
    _store: Store

    def __init__(self, seal: Seal, scrubber: Scrubber) -> None:
        self._seal, self._scrubber = seal, scrubber
        self.current: dict[str, SecretInfo] = {}
        self.used: dict[str, int] = {}  # When each was last sent, to the minute.
        self._values: dict[tuple[str, int], str] = {}  # Earlier versions too: they may still work.

    async def load(self, store: Store) -> None:
        self._store = store
        rows = await store.read("SELECT * FROM secrets WHERE sealed NOT NULL ORDER BY version")
        try:
            self._remember(rows)
        except InvalidTag:
            raise CannotStart(
                "A secret does not open with keys/seal.key. Put back a matching data/ and keys/."
            ) from None

    def check(self, name: str, value: str, field: str) -> None:
        """Refuses a value that may not be stored under this name. Call it while preparing."""
        if _is_personal(name) and len(value.strip()) < PERSONAL_SECRET_MIN_LENGTH:
            raise Invalid(
                f"{field}: a secret of your own needs {PERSONAL_SECRET_MIN_LENGTH} characters, as"
                " it is hidden from everyone's text. Use an app password or a token."
            )

    async def put(
        self, work: Work, name: str, value: str, hosts: list[str], replaces: int | None
    ) -> int:
        (version,) = await self.put_all(work, [NewVersion(name, value, hosts, replaces)])
        return version

    async def put_all(
        self, work: Work, secrets: Sequence[NewVersion], kept: int = VERSIONS_KEPT
    ) -> list[int]:
        """Stores them, and erases all but the `kept` newest versions of each."""
        versions = "SELECT max(version), max(iif(sealed NOT NULL, version, NULL)) FROM secrets"
        stored: list[Row] = []
        for name, value, hosts, replaces in secrets:
            self.check(name, value, name)
            ((last, current),) = await work.db.rows(f"{versions} WHERE name = ?", name)
            if current != replaces:
                raise Conflict(f"The secret {name} has changed. Revise the request to replace it.")
            version, listed = int(last or 0) + 1, to_json(hosts).decode()
            sealed = self._seal.close(value.encode(), _place(name, version, listed))
            stored += await work.db.execute(
                "INSERT INTO secrets VALUES (?, ?, ?, ?, ?, NULL, ?) RETURNING *",
                *(name, version, listed, sealed, work.now),
                work.chain.person if _is_personal(name) else None,
            )
            old = "DELETE FROM secrets WHERE name = ? AND version <= ? RETURNING version"
            for (erased,) in await work.db.execute(old, name, version - kept):
                work.db.on_commit(partial(self._values.pop, (name, erased), None))
            work.emit("secret.stored", f"vault/{name}", version=version, hosts=hosts)
        if stored:
            work.db.on_commit(partial(self._remember, stored))
        return [row["version"] for row in stored]

    async def copy(
        self, work: Work, name: str, version: int, hosts: list[str], replaces: int
    ) -> int:
        """Makes a new version with the value of an earlier one."""
        if (value := self._values.get((name, version))) is None:
            raise Conflict(f"Version {version} of the secret {name} is no longer kept.")
        return await self.put(work, name, value, hosts, replaces)

    async def history(self, work: Work, name: str) -> list[Row]:
        """`version`, `hosts`, `created` and `used` of each kept version, newest first."""
        return await work.db.rows(
            """SELECT version, hosts, created, used FROM secrets
               WHERE name = ? AND sealed NOT NULL ORDER BY version DESC""",
            name,
        )

    async def reveal(self, call: "Call", name: str, version: int) -> tuple[str, set[str]]:
        """For a running admin act: the value, and the devices on which that act was signed."""
        if call.hold is None or call.tool.kind is not Kind.ADMIN:
            raise NotFound("only a signed admin act reveals a secret")
        if name not in self.current or self.current[name].version != version:
            raise Conflict(f"The secret {name} has changed since this was asked.")
        signed_on = await call.db.rows(
            """SELECT device FROM signatures JOIN holds ON holds.id = hold
               WHERE hold = ? AND signatures.round = holds.round AND device NOT NULL""",
            call.hold,
        )
        call.emit("secret.revealed", f"vault/{name}", version=version)
        return self._values[name, version], {device for (device,) in signed_on}

    async def remove(self, work: Work, name: str) -> None:
        # The rows stay, so that a later secret of this name never repeats a version.
        erase = "UPDATE secrets SET sealed = NULL WHERE name = ? AND sealed NOT NULL RETURNING 1"
        if not await work.db.execute(erase, name):
            raise NotFound(f"no secret {name}")
        work.emit("secret.removed", f"vault/{name}")
        work.db.on_commit(partial(self._forget, name))

    async def remove_own(self, work: Work, account: str) -> None:
        """Erases all of an account's own secrets."""
        own = """SELECT DISTINCT name FROM secrets
                 WHERE name > ?1 || '/' AND name < ?1 || '0' AND sealed NOT NULL"""
        for (name,) in await work.db.rows(own, account):
            await self.remove(work, name)

    def version(self, name: str) -> int | None:
        return self.current[name].version if name in self.current else None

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

    def release(self, name: str, version: int | None, host: str, now: int) -> str:
        """The value, for egress alone. `version` is the one that was signed, if one was."""
        secret = self.current.get(name)
        if secret is None or host not in secret.hosts:
            raise Refused(f"The vault has no secret {name} that may go to {host}.")
        if version not in (None, secret.version):
            raise Outdated(f"The secret {name} has changed. Revise the request to use the new one.")
        if now - self.used.get(name, 0) >= MINUTE:
            self.used[name] = now
            self._store.append([], [], [(_USED, (now, name, secret.version))])
        return self._values[name, secret.version]

    def verifies(
        self,
        name: str,
        message: bytes,
        signatures: Iterable[str],
        spell: Callable[[bytes], str],
        base64_after: str | None = None,
    ) -> bool:
        """Whether one of them is the message's HMAC-SHA256 under the secret, as `spell` writes it.

        With `base64_after`, the key is what the secret encodes after that optional prefix.
        """
        if (secret := self.current.get(name)) is None:
            return False
        key = self._values[name, secret.version].encode()
        try:
            if base64_after is not None:
                key = b64decode(key.removeprefix(base64_after.encode()) + b"==")
        except ValueError:
            return False
        right = spell(hmac.digest(key, message, "sha256")).encode()
        return bool(key) and any(hmac.compare_digest(right, one.encode()) for one in signatures)

    def _remember(self, rows: list[Row]) -> None:
        for name, version, hosts, sealed, created, used, person in rows:
            value = self._seal.open(sealed, _place(name, version, hosts))
            self._values[name, version] = value.decode()
            self.current[name] = SecretInfo(name, version, from_json(hosts), created, person)
            if used:
                self.used[name] = used
        self._teach()

    def _forget(self, name: str) -> None:
        self.current.pop(name, None)
        self.used.pop(name, None)
        if _is_personal(name):
            self._values = {key: value for key, value in self._values.items() if key[0] != name}
            self._teach()

    def _teach(self) -> None:
        known = [(name, value) for (name, _), value in self._values.items()]
        self._scrubber.learn(
            [(name, value) for name, value in known if not _is_personal(name)],
            [(name, value) for name, value in known if _is_personal(name)],
        )


def _is_personal(name: str) -> bool:
    """Whether it is an account's own, and a person gave its value."""
    return "/" in name and f"/{ISSUED}" not in name


def _place(name: str, version: int, hosts: str) -> str:
    return f"secret {name} {version} {hosts}"
