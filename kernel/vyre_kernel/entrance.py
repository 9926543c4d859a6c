"""The one-time codes that enrol a passkey, and the end of sign-ins. The door redeems the codes."""

import os
import re
from base64 import b32encode

from vyre_kernel.errors import Conflict
from vyre_kernel.identity import Identity, fingerprint
from vyre_kernel.transaction import Work

SIGN_IN = "sign-in"


class Entrance:
    def __init__(self, identity: Identity) -> None:
        self._identity = identity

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
        await self.accept_code(work, code_hash(code), purpose, person, role, expires)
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

    async def end_sign_ins(self, work: Work, person: str | None = None) -> None:
        """Signs out browsers, CLIs and computers, and ends the short-lived codes that sign in."""
        links = "DELETE FROM codes WHERE expires IS NOT NULL AND person = coalesce(?, person)"
        await work.db.execute(links, person)
        for device in self._identity.live("device", person):
            if device.details["type"] in (SIGN_IN, "cli", "computer"):
                await self._identity.revoke(work, device.id)


def code_hash(code: str) -> str:
    """Codes get typed from paper, so case, spaces, dashes and look-alike digits do not matter."""
    letters = re.sub("[^A-Z0-9]", "", code.upper())
    return fingerprint(letters.translate(str.maketrans("018", "OIB")))
