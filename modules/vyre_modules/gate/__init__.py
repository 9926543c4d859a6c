"""Holds, as people and agents see them: read, wait, revise, reject, approve and settle."""

from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing
from typing import Annotated

from pydantic import Field, PlainSerializer
from typing_extensions import TypedDict

from vyre_kernel.contract import (
    HOLD_ROWS,
    SELF,
    After,
    Approvals,
    Args,
    Asking,
    Blobs,
    Call,
    Download,
    Holds,
    HoldView,
    Id,
    JsonObject,
    Kind,
    Module,
    Need,
    NotFound,
    State,
    Stream,
    Where,
    filtered,
    from_json,
    limits,
    paged,
    roles,
)

module = Module("gate", services={Approvals, Asking, Blobs, Holds})
module.allow(roles.RESTRICTED, [Kind.READ, Kind.WRITE], "holds", party=SELF)
module.allow([roles.AUDITOR], [Kind.READ], "holds")

LONGEST_WAIT = 50  # MCP clients give up on a call after a minute.
_OWN: dict[str, str | int] = {"asker": SELF}

Note = Annotated[str, Field(max_length=2000)]


class OneHold(Args):
    id: Id


class Seen(OneHold):
    digest: Id
    """The digest of the content as you read it."""


class Listed(Args):
    holds: Annotated[list[Seen], Field(min_length=1, max_length=limits.HOLDS_PER_PROOF)]

    def pairs(self) -> list[tuple[str, str]]:
        return [(hold.id, hold.digest) for hold in self.holds]


async def _the_hold(call: Call, args: OneHold) -> Sequence[Need]:
    return [await call.use(Holds).need(call, call.tool.kind, args.id)]


async def _the_holds(call: Call, args: Listed) -> Sequence[Need]:
    return [await call.use(Holds).need(call, call.tool.kind, hold.id) for hold in args.holds]


class Whose(Args):
    mine: bool = False
    """Only requests that you are among the approvers of."""

    def visible(self, call: Call) -> Where:
        sql, parameters = call.readable(HOLD_ROWS)
        if not self.mine:
            return Where(sql, parameters)
        approver = "? IN (SELECT value FROM json_each(approvers))"
        return Where(f"{approver} AND {sql}", (call.chain.person, *parameters))


class Filter(Whose):
    state: State | Annotated[list[State], Field(max_length=8)] | None = None
    """Only holds in this state, or in any of these."""
    cursor: Annotated[str, Field(pattern=r"^h_[0-9a-f]{24}$")] | None = None
    """From the page before."""
    limit: Annotated[int, Field(ge=1, le=100)] = 50


class Page(TypedDict):
    holds: list[HoldView]
    cursor: str | None


@module.tool(kind=Kind.READ, resource="holds", needs=filtered, conditions=_OWN, default=True)
async def list_(call: Call, args: Filter) -> Page:
    """List requests, newest first. An agent sees only its own."""
    holds, before = call.use(Holds), None
    if args.cursor:
        if not call.may(await holds.need(call, Kind.READ, args.cursor)):
            raise NotFound("the cursor names a hidden hold")
        before = (await holds.get(call, args.cursor))["number"]
    states = [args.state] if isinstance(args.state, str) else args.state or []
    rows = await holds.page(call, args.visible(call), states, before, args.limit + 1)
    page, cursor = paged(rows, args.limit, lambda row: row["id"])
    return {"holds": [holds.view(row, call.chain) for row in page], "cursor": cursor}


@module.tool(kind=Kind.READ, resource="holds", needs=filtered, conditions=_OWN)
async def count(call: Call, args: Whose) -> dict[str, int]:
    """Count the requests in each unfinished state."""
    return await call.use(Holds).count(call, args.visible(call))


@module.tool(kind=Kind.READ, resource="holds", needs=_the_hold, conditions=_OWN, default=True)
async def get(call: Call, args: OneHold) -> HoldView:
    """Read one request: its state, its exact content, and its result or error."""
    holds = call.use(Holds)
    return holds.view(await holds.get(call, args.id), call.chain)


class Wait(OneHold):
    seconds: Annotated[float, Field(ge=0)] = LONGEST_WAIT
    """How long to wait. More than 50 counts as 50."""


@module.tool(kind=Kind.READ, resource="holds", needs=_the_hold, conditions=_OWN, default=True)
async def wait(call: Call, args: Wait) -> HoldView:
    """Wait until a request has been decided and has run, then read it.

    The person may have changed the words: `content` is what went out. If the state is still `held`,
    nobody has decided yet, or a try was refused and `error` says why.
    """
    holds = call.use(Holds)
    call.step_aside()
    hold = await holds.wait(call, args.id, min(args.seconds, LONGEST_WAIT))
    if not call.may(await holds.need(call, Kind.READ, args.id)):
        raise NotFound("revoked while waiting")
    return holds.view(hold, call.chain)


@module.tool(kind=Kind.READ, resource="holds", needs=filtered, conditions=_OWN)
async def watch(call: Call, args: Args) -> Stream:
    """Follow requests as they change: `{"ready": true}`, then `{id, state, move}` for each."""

    async def changes() -> AsyncGenerator[tuple[Need | None, JsonObject], None]:
        async with aclosing(call.use(Holds).watch()) as watched:
            async for change in watched:
                if change is None:
                    yield None, {"ready": True}
                else:
                    told = {"id": change.id, "state": change.state, "move": change.move}
                    yield change.need(Kind.READ), told

    return Stream(changes())


class Attachment(OneHold):
    index: Annotated[int, Field(ge=0)]
    """Its place among the request's attachments, from 0."""


@module.tool(kind=Kind.READ, resource="holds", needs=_the_hold, person_only=True)
async def attachment(call: Call, args: Attachment) -> Download:
    """Download a file that a request would send."""
    files = from_json((await call.use(Holds).get(call, args.id))["content"]).get("attachments", [])
    if args.index >= len(files):
        raise NotFound("no such attachment")
    file = files[args.index]
    chunks = await call.use(Blobs).open(call, file["blob"], f"holds/{args.id}")
    return Download(file["name"], "application/octet-stream", chunks)


class Revision(Seen):
    # A value may be a secret, so the log gets only the names. It gets the new content anyway.
    args: Annotated[JsonObject, PlainSerializer(lambda changes: sorted(changes))]
    """Arguments to change. The others stay as they were."""


@module.tool(
    kind=Kind.WRITE,
    resource="holds",
    needs=_the_hold,
    person_only=True,
    most_bytes=limits.BODY_BYTES,
)
async def revise(call: Call, args: Revision) -> HoldView:
    """Change a request before approving it. It gets a new digest, and earlier signatures lapse."""
    hold = await call.use(Asking).revise(call, args.id, args.digest, args.args)
    return call.use(Holds).view(hold, call.chain)


class Refusal(OneHold):
    note: Note | None = None
    """Why, for whoever asked."""


async def _move(call: Call, hold: str, move: str, note: str | None = None) -> HoldView:
    holds = call.use(Holds)
    moved = await holds.move(call, await holds.get(call, hold), move, note=note)
    call.db.anchored = True
    return holds.view(moved, call.chain)


@module.tool(kind=Kind.WRITE, resource="holds", needs=_the_hold, person_only=True)
async def reject(call: Call, args: Refusal) -> HoldView:
    """Say no to a request."""
    return await _move(call, args.id, "rejected", args.note)


@module.tool(kind=Kind.WRITE, resource="holds", needs=_the_hold, conditions=_OWN, default=True)
async def withdraw(call: Call, args: OneHold) -> HoldView:
    """Take back a request of your own that has not begun to run."""
    if (await call.use(Holds).get(call, args.id))["asker"] != call.chain.asker:
        raise NotFound("only whoever asked withdraws")
    return await _move(call, args.id, "withdrawn")


class Finding(OneHold):
    happened: bool
    """Whether you found that it did happen."""


@module.tool(kind=Kind.WRITE, resource="holds", needs=_the_hold, person_only=True)
async def settle(call: Call, args: Finding) -> HoldView:
    """Settle a request whose outcome is unknown: it is done, or it waits for approval again."""
    return await _move(call, args.id, "settled_done" if args.happened else "settled_held")


@module.tool(kind=Kind.READ, resource="holds", needs=_the_holds, person_only=True)
async def challenge(call: Call, args: Listed) -> JsonObject:
    """Get the WebAuthn options with which one touch of a passkey approves these requests."""
    return await call.use(Approvals).challenge(call, args.pairs())


class Signed(Listed):
    credential: JsonObject
    """The passkey's reply to `gate.challenge`, in the standard JSON form."""


@module.tool(kind=Kind.WRITE, resource="holds", needs=_the_holds, person_only=True)
async def approve(call: Call, args: Signed) -> After:
    """Approve requests with a passkey's signature. Answers `{holds}` after they have run."""
    holds = call.use(Holds)
    finished = await call.use(Approvals).sign(call, args.pairs(), args.credential)

    async def outcomes() -> JsonObject:
        await finished.wait()
        rows = [await holds.get(call, hold.id) for hold in args.holds]
        return {"holds": [holds.view(row, call.chain) for row in rows]}

    return After(outcomes)
