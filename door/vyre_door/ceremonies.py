"""How a person gets in: a one-time code enrols a passkey, and a passkey signs in."""

import secrets
from typing import NamedTuple

from vyre_door import set_up
from vyre_kernel import limits
from vyre_kernel.chain import Chain
from vyre_kernel.entrance import SIGN_IN, code_hash
from vyre_kernel.errors import Conflict, Unauthenticated
from vyre_kernel.identity import Principal, fingerprint
from vyre_kernel.passkeys import Claim
from vyre_kernel.roles import DEVICE, OWNER
from vyre_kernel.space import Space
from vyre_kernel.store import Row
from vyre_kernel.transaction import Work
from vyre_kernel.values import JsonObject, new_id

_OWNERS_ONLY = (
    "Vyre was restored from an older copy, so only an owner can sign in. Everybody else can once"
    " an owner has checked who is in the team, and signed `vyre resume`."
)


class SignIn(NamedTuple):
    token: str
    person: str
    recovery_code: str | None = None


class Browser(NamedTuple):
    name: str
    host: str  # Where it has the app open.


class Ceremonies:
    def __init__(self, space: Space) -> None:
        self._space, self._entrance = space, space.entrance
        self._identity, self._passkeys = space.identity, space.passkeys

    async def enrol_options(self, code: str, name: str, host: str) -> JsonObject:
        async with self._space.work(writable=False) as work:
            person = (await self._code(work, code))["person"]
        if known := self._identity.principals.get(person):
            name = known.name
        return self._passkeys.creation_options(
            self._enrol(person, name), person, name, work.now, host
        )

    async def enrol(self, code: str, credential: JsonObject, browser: Browser) -> SignIn:
        async with self._space.work() as work:
            row = await self._code(work, code)
            person, name = row["person"], self._passkeys.name_in(credential)
            work.chain = Chain((person,))
            await work.db.execute("DELETE FROM codes WHERE sha256 = ?", row["sha256"])
            work.emit("code.used", f"principals/{person}", purpose=row["purpose"])
            if row["role"]:
                newcomer = Principal(person, name, None, (row["role"],), {}, work.now)
                await self._identity.save(work, newcomer)
            claim = self._enrol(person, name)
            await self._passkeys.register(work, claim, person, credential, browser.name)
            if row["purpose"] == "setup":
                await set_up.pair_home_cli(self._space, work, person)
            elif row["purpose"] in ("recovery", "rescue", "restore"):
                await self._entrance.end_sign_ins(work, person)
            recovery_code = None
            if row["purpose"] != "passkey":  # One more passkey leaves the code on paper good.
                await self._entrance.withdraw_codes(work, "recovery", person)
                recovery_code = await self._entrance.issue_code(work, "recovery", person)
            return SignIn(await self._sign_in(work, person, browser), person, recovery_code)

    async def login_options(self, host: str) -> JsonObject:
        async with self._space.work(writable=False) as work:
            return await self._passkeys.request_options(work, self._login(), None, host)

    async def login(self, credential: JsonObject, browser: Browser) -> SignIn:
        async with self._space.work() as work:
            person = (await self._passkeys.verify(work, self._login(), credential, None)).person
            work.chain = Chain((person,))
            return SignIn(await self._sign_in(work, person, browser), person)

    async def _code(self, work: Work, code: str) -> Row:
        row = await work.db.row(
            """SELECT codes.* FROM codes LEFT JOIN principals ON principals.id = codes.person
               WHERE sha256 = ? AND (expires IS NULL OR expires > ?) AND revoked IS NULL""",
            *(code_hash(code), work.now),
        )
        if row is None:
            raise Unauthenticated(
                "code: that code is wrong, used, expired or not approved yet. Ask whoever gave it."
            )
        return row

    async def _sign_in(self, work: Work, person: str, browser: Browser) -> str:
        """Lost history may have removed this person or passkey, so an owner looks first."""
        if self._space.access.recovered and OWNER not in self._identity.principals[person].roles:
            raise Conflict(_OWNERS_ONLY)
        token, expires = secrets.token_urlsafe(32), work.now + limits.SIGN_IN_LIFE
        details = {"type": SIGN_IN, "expires": expires, "host": browser.host}
        device = Principal(new_id("device:"), browser.name, person, (DEVICE,), details, work.now)
        await self._identity.save(work, device)
        await self._identity.add_credential(work, device.id, fingerprint(token), "cookie", expires)
        return token

    def _enrol(self, person: str, name: str) -> Claim:
        space = self._space.keyring.space
        return Claim({"purpose": "vyre.enrol.v1", "space": space, "person": person, "name": name})

    def _login(self) -> Claim:
        return Claim({"purpose": "vyre.login.v1", "space": self._space.keyring.space})
