"""The one way to approve: a passkey's signature over a list of holds and their digests."""

import asyncio
from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

from vyre_kernel.errors import BadProof, Invalid, NotFound
from vyre_kernel.front import host_of
from vyre_kernel.holds import quorums_of
from vyre_kernel.passkeys import Claim
from vyre_kernel.store import Row
from vyre_kernel.transaction import Work
from vyre_kernel.values import JsonObject, from_json
from vyre_proof import digests

if TYPE_CHECKING:
    from vyre_kernel.space import Space

Listed = Sequence[tuple[str, str]]  # (hold id, digest)


class Approvals:
    def __init__(self, space: "Space") -> None:
        self._space = space

    async def challenge(self, work: Work, listed: Listed) -> JsonObject:
        claim = self._claim(work, await self._waiting(work, listed))
        space = self._space
        device = space.identity.principals.get(work.chain.last("device") or "")
        host = device.details.get("host", "") if device else ""
        if host not in [host_of(url) for url in space.front.addresses]:
            host = space.passkeys.host
        return await space.passkeys.request_options(work, claim, work.chain.person, host)

    async def sign(self, work: Work, listed: Listed, credential: JsonObject) -> asyncio.Event:
        """Records the proof. The event is set once the acts that it completes have run."""
        space, person = self._space, work.chain.person
        holds = await self._waiting(work, listed)
        proof = await space.passkeys.verify(work, self._claim(work, holds), credential, person)
        work.emit("proof.accepted", f"principals/{person}", **proof.evidence)
        ready = []
        for hold in holds:
            if not await work.db.execute(
                "INSERT OR IGNORE INTO signatures VALUES (?, ?, ?, ?, ?, ?) RETURNING 1",
                *(hold["id"], hold["round"], person, hold["digest"], work.decision),
                work.chain.last("device"),
            ):
                raise BadProof("You have signed this already. It waits for someone else.")
            shown = "UPDATE holds SET signers = json_insert(signers, '$[#]', ?) WHERE id = ?"
            await work.db.execute(shown, person, hold["id"])
            work.emit("hold.signed", f"holds/{hold['id']}", digest=hold["digest"])
            if await is_signed(work, hold):
                await space.holds.move(work, hold, "approved")
                ready.append(hold["id"])
            else:
                space.holds.announce(work, hold, "signed")
        finished = asyncio.Event()
        work.db.on_commit(partial(space.worker.run, ready, finished))
        return finished

    async def _waiting(self, work: Work, listed: Listed) -> list[Row]:
        if work.chain.delegated:
            raise NotFound("only a person approves")
        if len({hold for hold, _ in listed}) != len(listed):
            raise Invalid("holds: a request is listed twice")
        holds = [await self._space.holds.current(work, hold, digest) for hold, digest in listed]
        if any(work.chain.person not in from_json(hold["approvers"]) for hold in holds):
            raise BadProof("This request is for someone else to approve.")
        return holds

    def _claim(self, work: Work, holds: list[Row]) -> Claim:
        listed = [(hold["id"], hold["digest"]) for hold in holds]
        words = digests.approval(self._space.keyring.space, work.chain.person, listed)
        # With the rounds in it, a proof made before a refusal cannot be kept for the next try.
        return Claim(words, str(sorted((hold["id"], hold["round"]) for hold in holds)))


async def is_signed(work: Work, hold: Row) -> bool:
    """Whether enough of its approvers have signed the content that is stored, in this round."""
    signers = await work.db.rows(
        """SELECT signatures.person FROM signatures JOIN principals ON id = signatures.person
           WHERE hold = ? AND round = ? AND digest = ? AND revoked IS NULL""",
        *(hold["id"], hold["round"], digests.digest(hold["content"])),
    )
    signed = {row[0] for row in signers}
    return bool(signed) and all(
        len(signed.intersection(people)) >= max(needed, 1) for people, needed in quorums_of(hold)
    )
