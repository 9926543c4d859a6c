"""Freezes a call into a hold, and prepares it again when a person revises it."""

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from vyre_kernel import limits
from vyre_kernel.call import Call
from vyre_kernel.errors import Conflict, Invalid, Limit, TooLarge
from vyre_kernel.grants import Need
from vyre_kernel.holds import approval_columns, chain_of
from vyre_kernel.kinds import Kind
from vyre_kernel.shapes import Content
from vyre_kernel.states import OPEN
from vyre_kernel.store import Row
from vyre_kernel.tools import Tool
from vyre_kernel.transaction import Work
from vyre_kernel.values import JsonObject, from_json, new_id, to_json
from vyre_proof import digests

if TYPE_CHECKING:
    from vyre_kernel.space import Space

_OPEN = ",".join(f"'{state}'" for state in sorted(OPEN))


class PlainCall(Content):
    """The content of a tool that has no `prepare`, when a grant makes it ask."""

    arguments: JsonObject


class Asking:
    def __init__(self, space: "Space") -> None:
        self._space = space
        self._rate = limits.RateLimit(limits.NEW_HOLDS_PER_MINUTE, "new requests")

    async def unfinished(self, work: Work, fingerprint: bytes) -> Row | None:
        same = f"SELECT * FROM holds WHERE fingerprint = ? AND state IN ({_OPEN}) ORDER BY number"
        return await work.db.row(same, fingerprint)

    async def freeze(
        self,
        call: Call,
        arguments: JsonObject,
        parsed: Any,
        needs: Sequence[Need],
        fingerprint: bytes,
    ) -> Row:
        """Leaves `call` with the new hold in its open transaction."""
        tool, chain = call.tool, call.chain
        self._rate.take(chain.asker, call.now)
        content = await self._prepare(call, parsed)
        waiting = f"SELECT count(*) FROM holds WHERE asker = ? AND state IN ({_OPEN})"
        if (await call.db.rows(waiting, chain.asker))[0][0] >= limits.OPEN_HOLDS:
            raise Limit(
                f"{limits.OPEN_HOLDS} of your requests are open, which is the limit."
                " Wait for decisions, or withdraw some."
            )
        # Preparing takes time, and a revocation does not wait for it.
        verdict = call.judge(*needs, arguments=tool.input.record(parsed))
        (hold,) = await call.db.execute(
            """INSERT INTO holds (id, state, tool, kind, card, atomic, chain, asker, decision,
                   needs, quorums, approvers, fingerprint, digest, created, updated,
                   expires, content)
               VALUES (?, 'held', ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?) RETURNING *""",
            *(new_id("h_"), tool.name, tool.kind, tool.card, tool.atomic),
            *(to_json(chain.links).decode(), chain.asker, call.decision, _pack(needs)),
            *approval_columns(chain, verdict),
            *(fingerprint, digests.digest(content), call.now, call.now),
            *(call.now + limits.HOLD_LIFE, content),
        )
        await self._keep(call, call, hold, arguments)
        self._space.holds.announce(call, hold, "prepared")
        return hold

    async def revise(self, reviser: Call, hold_id: str, digest: str, changes: JsonObject) -> Row:
        """Call it before the first statement of `reviser`: preparing may be slow."""
        space = self._space
        db = reviser.db
        db.writable = False
        hold = await space.holds.current(reviser, hold_id, digest)
        if (tool := space.tools.by_name.get(hold["tool"])) is None or (tool.internal and changes):
            raise Conflict("This request cannot be changed.")
        if tool.kind is Kind.ADMIN and reviser.chain.person != chain_of(hold).person:
            # Or an admin could put a key of their own into what an owner is about to sign.
            raise Conflict("Only whoever asked can change an admin request.")
        arguments = await self.arguments(reviser, hold_id) | changes
        if len(to_json(arguments)) > tool.most_bytes:
            raise TooLarge(f"{tool.name} takes at most {tool.most_bytes:,} bytes of arguments.")

        parsed = tool.input.parse(arguments)
        asker = Call(space, tool, db, chain_of(hold), reviser.decision)
        needs = [*tool.entry(asker.chain), *await tool.find_needs(asker, parsed)]
        verdict = asker.judge(*needs, arguments=tool.input.record(parsed))
        Call(space, tool, db, reviser.chain).judge(*needs, arguments=tool.input.record(parsed))
        content = await self._prepare(asker, parsed)

        await space.holds.current(reviser, hold_id, digest)
        (hold,) = await reviser.db.execute(
            """UPDATE holds SET content = ?, digest = ?, needs = ?, revised_by = ?, quorums = ?,
               approvers = ? WHERE id = ? RETURNING *""",
            *(content, digests.digest(content), _pack(needs), reviser.chain.person),
            *(*approval_columns(asker.chain, verdict), hold_id),
        )
        await space.blobs.erase(reviser, f"holds/{hold_id}")
        await self._keep(reviser, asker, hold, arguments)
        return await space.holds.move(reviser, hold, "revised")

    async def arguments(self, work: Work, hold: str) -> JsonObject:
        """What an open hold was prepared from."""
        sealed = await work.db.row("SELECT sealed FROM hold_arguments WHERE hold = ?", hold)
        if sealed is None:
            raise Conflict("This request is no longer open.")
        arguments: JsonObject = from_json(self._space.keyring.seal.open(sealed[0], hold))
        return arguments

    async def _prepare(self, call: Call, parsed: Any) -> bytes:
        """The canonical content. Preparing only reads; afterwards the transaction is writable."""
        tool = call.tool
        call.preparing, call.db.writable = True, False
        if tool.prepare:
            prepared = await tool.prepare(call, parsed)
        else:
            title = tool.title(parsed) if tool.title else f"Use {tool.name}"
            prepared = PlainCall(title=title, arguments=tool.input.record(parsed))
            if not _survives(tool, prepared.arguments, parsed):
                raise Conflict(f"{tool.name} takes what a card cannot show, so it cannot be held.")
        call.preparing, call.db.writable = False, True
        # A null is left out only where leaving it out means null, or a default would run unsigned.
        nullable = [name for name, f in type(prepared).model_fields.items() if f.default is None]
        absent = {name for name in nullable if getattr(prepared, name) is None}
        content = prepared.model_dump(mode="json", exclude=absent)
        for name, value in content.items():
            call.refuse_secrets(to_json(value), name)
        try:
            return digests.canonical({**content, "tool": tool.name, "salt": os.urandom(16).hex()})
        except ValueError:
            raise Invalid("A number is too large to be signed exactly. Give it as text.") from None

    async def _keep(self, work: Work, prepared: Call, hold: Row, arguments: JsonObject) -> None:
        resource = f"holds/{hold['id']}"
        sealed = self._space.keyring.seal.close(to_json(arguments), hold["id"])
        await work.db.execute("REPLACE INTO hold_arguments VALUES (?, ?)", hold["id"], sealed)
        for staged in prepared.attached:
            await self._space.blobs.keep(work, staged, resource)
        content = from_json(hold["content"])
        work.emit("hold.prepared", resource, digest=hold["digest"], content=content)


def _survives(tool: Tool, recorded: JsonObject, parsed: Any) -> bool:
    """Whether arguments can be run from their record, in which a secret or a file is masked."""
    try:
        return bool(tool.input.parse(recorded) == parsed)
    except Invalid:
        return False


def _pack(needs: Sequence[Need]) -> bytes:
    return to_json([need._replace(attributes=dict(need.attributes)) for need in needs])


def needs_of(hold: Row) -> list[Need]:
    return [Need(*need) for need in from_json(hold["needs"])]
