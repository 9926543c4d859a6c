"""How a person gets in: a one-time code enrols a passkey, and a passkey signs in."""

import os
import re
import secrets
from base64 import b32encode
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from vyre_kernel import limits
from vyre_kernel.chain import Chain
from vyre_kernel.errors import Conflict, Unauthenticated
from vyre_kernel.home import Home, Keyring, write_durably
from vyre_kernel.identity import Identity, Principal, fingerprint
from vyre_kernel.passkeys import Claim, Passkeys
from vyre_kernel.roles import DEVICE, OWNER
from vyre_kernel.store import Row
from vyre_kernel.transaction import Work
from vyre_kernel.values import JsonObject, new_id

SIGN_IN = "sign-in"


class SignIn(NamedTuple):
    token: str
    person: str
    recovery_code: str | None = None


class Browser(NamedTuple):
    name: str
    host: str  # Where it has the app open.


class Entrance:
    def __init__(
        self,
        home: Home,
        keyring: Keyring,
        identity: Identity,
        passkeys: Passkeys,
        work: Callable[..., Work],
    ) -> None:
        self._home, self._keyring, self._identity = home, keyring, identity
        self._passkeys, self._work = passkeys, work

    @property
    def has_owner(self) -> bool:
        return any(OWNER in person.roles for person in self._identity.live("person"))

    async def offer_setup(self) -> None:
        """Until there is an owner, keeps one set-up code, where only this OS user can read it."""
        path = self._home.setup_code
        if self.has_owner:
            path.unlink(missing_ok=True)
            await self._follow_cli_token()
            return
        async with self._work() as work:
            known = "SELECT 1 FROM codes WHERE sha256 = ?"
            kept = path.read_text(errors="replace") if path.exists() else ""
            if not await work.db.row(known, _hash(kept)):
                await work.db.execute("DELETE FROM codes WHERE purpose = 'setup'")
                code = await self.issue_code(work, "setup", new_id("person:"), OWNER)
                write_durably(path, code.encode())

    async def issue_code(
        self,
        work: Work,
        purpose: str,
        person: str,
        role: str | None = None,
        expires: int | None = None,
    ) -> str:
        """A code that enrols one passkey: for `person` or, with a role, for a new person."""
        code = "-".join(re.findall("....", b32encode(os.urandom(20)).decode()))
        await self.accept_code(work, _hash(code), purpose, person, role, expires)
        return code

    async def accept_code(
        self,
        work: Work,
        hashed: str,
        purpose: str,
        person: str,
        role: str | None = None,
        expires: int | None = None,
    ) -> None:
        """The same, for a code that a client made and keeps."""
        accept = "INSERT OR IGNORE INTO codes VALUES (?, ?, ?, ?, ?) RETURNING 1"
        if not await work.db.execute(accept, hashed, purpose, person, role, expires):
            raise Conflict("sha256: that code is in use. Make a new one.")
        work.emit("code.issued", f"principals/{person}", purpose=purpose, role=role)

    async def withdraw_codes(self, work: Work, purpose: str, person: str) -> None:
        withdraw = "DELETE FROM codes WHERE purpose = ? AND person = ? RETURNING 1"
        if await work.db.execute(withdraw, purpose, person):
            work.emit("code.withdrawn", f"principals/{person}", purpose=purpose)
            work.db.anchored = True

    async def renew_recovery_code(self, work: Work, person: str) -> str:
        await self.withdraw_codes(work, "recovery", person)
        return await self.issue_code(work, "recovery", person)

    async def enrol_options(self, code: str, name: str, host: str) -> JsonObject:
        async with self._work(writable=False) as work:
            person = (await self._code(work, code))["person"]
        if known := self._identity.principals.get(person):
            name = known.name
        return self._passkeys.creation_options(
            self._enrol(person, name), person, name, work.now, host
        )

    async def enrol(self, code: str, credential: JsonObject, browser: Browser) -> SignIn:
        async with self._work() as work:
            row = await self._code(work, code)
            person, name = row["person"], self._passkeys.name_in(credential)
            work.chain = Chain((person,))
            await work.db.execute("DELETE FROM codes WHERE sha256 = ?", row["sha256"])
            work.emit("code.used", f"principals/{person}", purpose=row["purpose"])
            if row["role"]:
                newcomer = Principal(person, name, None, (row["role"],), {}, work.now)
                await self._identity.save(work, newcomer)
            await self._passkeys.register(work, self._enrol(person, name), person, credential)
            if row["purpose"] == "setup":
                await self._pair_home_cli(work, person)
            elif row["purpose"] in ("recovery", "rescue"):
                await self.end_sign_ins(work, person)
            recovery_code = None
            if row["purpose"] != "passkey":  # One more passkey leaves the code on paper good.
                recovery_code = await self.renew_recovery_code(work, person)
            return SignIn(await self._sign_in(work, person, browser), person, recovery_code)

    async def login_options(self, host: str) -> JsonObject:
        async with self._work(writable=False) as work:
            return await self._passkeys.request_options(work, self._login(), None, host)

    async def login(self, credential: JsonObject, browser: Browser) -> SignIn:
        async with self._work() as work:
            person = (await self._passkeys.verify(work, self._login(), credential, None)).person
            work.chain = Chain((person,))
            return SignIn(await self._sign_in(work, person, browser), person)

    async def end_sign_ins(self, work: Work, person: str | None = None) -> None:
        """Signs out browsers, CLIs and computers, and ends the short-lived codes that sign in."""
        links = "DELETE FROM codes WHERE expires IS NOT NULL AND person = coalesce(?, person)"
        await work.db.execute(links, person)
        for device in self._identity.live("device", person):
            if device.details["type"] in (SIGN_IN, "cli", "computer"):
                await self._identity.revoke(work, device.id)

    async def _code(self, work: Work, code: str) -> Row:
        row = await work.db.row(
            """SELECT codes.* FROM codes LEFT JOIN principals ON principals.id = codes.person
               WHERE sha256 = ? AND (expires IS NULL OR expires > ?) AND revoked IS NULL""",
            *(_hash(code), work.now),
        )
        if row is None:
            raise Unauthenticated(
                "code: that code is wrong, used, expired or not approved yet. Ask whoever gave it."
            )
        return row

    async def _follow_cli_token(self) -> None:
        """A token that took the place of a lost one works instead of it. A revoked CLI stays so."""
        identity, hashed = self._identity, fingerprint(self._keyring.cli_token)
        async with self._work() as work:
            if await work.db.row("SELECT 1 FROM credentials WHERE sha256 = ?", hashed):
                return
            for cli in identity.live("device"):
                if cli.details.get("type") == "home":
                    await identity.end_credentials(work, cli.id)
                    await identity.add_credential(work, cli.id, hashed, "bearer", None)
                    await identity.save(work, cli)

    async def _pair_home_cli(self, work: Work, person: str) -> None:
        details = {"type": "home"}
        cli = Principal(new_id("device:"), "Server's CLI", person, (DEVICE,), details, work.now)
        await self._identity.save(work, cli)
        hashed = fingerprint(self._keyring.cli_token)
        await self._identity.add_credential(work, cli.id, hashed, "bearer", None)
        work.db.on_commit(partial(self._home.setup_code.unlink, missing_ok=True))

    async def _sign_in(self, work: Work, person: str, browser: Browser) -> str:
        token, expires = secrets.token_urlsafe(32), work.now + limits.SIGN_IN_LIFE
        details = {"type": SIGN_IN, "expires": expires, "host": browser.host}
        device = Principal(new_id("device:"), browser.name, person, (DEVICE,), details, work.now)
        await self._identity.save(work, device)
        await self._identity.add_credential(work, device.id, fingerprint(token), "cookie", expires)
        return token

    def _enrol(self, person: str, name: str) -> Claim:
        space = self._keyring.space
        return Claim({"purpose": "vyre.enrol.v1", "space": space, "person": person, "name": name})

    def _login(self) -> Claim:
        return Claim({"purpose": "vyre.login.v1", "space": self._keyring.space})


def _hash(code: str) -> str:
    """Codes get typed from paper, so case, spaces, dashes and look-alike digits do not matter."""
    letters = re.sub("[^A-Z0-9]", "", code.upper())
    return fingerprint(letters.translate(str.maketrans("018", "OIB")))
