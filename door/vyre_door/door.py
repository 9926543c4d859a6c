"""`Door.call`: the one path by which any tool runs."""

from collections.abc import AsyncIterable, Awaitable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, cast

import structlog

from vyre_adapters.untrusted_json import parse_untrusted
from vyre_door import set_up, streams
from vyre_door.repeats import Repeats
from vyre_door.turns import Turn, Turns
from vyre_kernel import limits
from vyre_kernel.authorize import Effect, Verdict, authorize
from vyre_kernel.call import Along, Call, Reply
from vyre_kernel.chain import Chain
from vyre_kernel.errors import Broken, Conflict, Invalid, NotFound, TooLarge, Unavailable, VyreError
from vyre_kernel.faults import StoreFault
from vyre_kernel.grants import Need
from vyre_kernel.kinds import Kind
from vyre_kernel.space import Space
from vyre_kernel.store import Row
from vyre_kernel.tools import After, Download, Stream
from vyre_kernel.values import JsonObject, from_json, new_decision, to_json


@dataclass(slots=True)
class _Asked:
    """What is known of a call so far, for its record."""

    tool: str
    arguments: JsonObject | None = None  # Only once validated, when secrets among them are masked.
    resource: str = "tools"


class Door:
    def __init__(self, space: Space) -> None:
        self.space = space
        self._repeats = Repeats(space.keyring.seal)
        self._denials = limits.RateLimit(limits.DENIALS_PER_MINUTE, "refused calls")
        self._turns = Turns()
        space.door = self

    async def open(self) -> None:
        await set_up.offer(self.space)

    async def call(
        self,
        chain: Chain,
        name: str,
        arguments: bytes | JsonObject,
        *,
        key: str | None = None,
        body: AsyncIterable[bytes] | None = None,
        along: Along | None = None,
        parent: Call | None = None,
    ) -> Reply:
        """Checks, decides, runs and records one call. Raises a `VyreError` with scrubbed words."""
        space, asked, decision = self.space, _Asked(name[:100]), new_decision()
        db = parent.db if parent else space.transaction(writable=False)
        statements, call, turn = db.statements, None, None
        try:
            if not chain.delegated:
                self._turns.saw_person()
            elif parent is None and body is None:
                turn = await self._take_turn(chain, name, arguments)
            if space.policy.paused and chain.delegated:
                signer = "an owner" if space.access.recovered else "an owner or admin"
                raise Unavailable(f"Agents are paused until {signer} signs `vyre resume`.")
            if (tool := space.tools.by_name.get(name)) is None:
                raise NotFound("no such tool")
            call = Call(space, tool, db, chain, decision)
            call.turn = parent.turn if parent else turn
            call.preparing, call.body, call.along = bool(parent and parent.preparing), body, along
            return await self._serve(call, asked, arguments, key, parent is not None)
        except BaseException as failure:
            if call:
                call.step_aside()
            elif turn:
                turn.end()
            if parent is None:
                await db.rollback()
            elif db.statements != statements:
                db.spoiled = failure  # Half a nested change must not commit with its caller.
            if not isinstance(failure, Exception):
                raise
            # In a variable, the error would keep this frame and the body until a rare collection.
            nested = parent is not None
            raise await self._record_failure(chain, decision, asked, failure, nested) from None
        finally:
            if call:
                call.ended = True

    def _take_turn(
        self, chain: Chain, name: str, arguments: bytes | JsonObject
    ) -> Awaitable[Turn | None]:
        tool = self.space.tools.by_name.get(name)
        large = isinstance(arguments, bytes) and len(arguments) > limits.LARGE_CALL_BYTES
        # What a module calls for an agent has its own line, as the agent's calls may wait for it.
        line = chain.asker + chain.links[-1] if chain.by_module else chain.asker
        return self._turns.take(line, reads=bool(tool and not tool.writes), large=large)

    async def _serve(
        self, call: Call, asked: _Asked, raw: bytes | JsonObject, key: str | None, nested: bool
    ) -> Reply:
        space, tool = self.space, call.tool
        if not space.shows(call.chain, tool):
            raise NotFound("the tool is not for this chain")
        needs: Sequence[Need] = (*tool.entry(call.chain), *tool.fixed_needs)
        verdict = self._judge(call, needs) if needs else None

        if tool.upload != (call.body is not None):
            route = "upload" if tool.upload else "call"
            raise Invalid(f"Send {tool.name} to /v1/{route}/{tool.name}.")
        arguments = read_arguments(raw, tool.name, tool.most_bytes)
        parsed = tool.input.parse(arguments)
        asked.arguments = call.recorded = tool.input.record(parsed)
        touched = tool.fixed_needs
        if not touched and (touched := tuple(await self._find_needs(call, parsed))):
            needs, verdict = (*needs, *touched), None
        asked.resource = touched[0].resource if touched else tool.reach
        verdict = self._judge(call, needs, asked.arguments, verdict)

        if verdict.effect is Effect.ASK:
            if nested or not tool.all_json:
                raise NotFound(f"this call cannot be held, and {verdict.reason}")
            facts = {"tool": asked.tool, "arguments": asked.arguments, "why": verdict.reason}
            call.emit("call.asked", asked.resource, **facts)
            return await self._ask(call, arguments, parsed, needs, key)
        if nested and tool.writes and not call.db.writable:
            raise NotFound("a write inside a read")
        call.emit("call.allowed", asked.resource, tool=tool.name, arguments=asked.arguments)
        if key is None or tool.kind is Kind.READ:
            return await self._run(call, parsed, needs, verdict, nested)
        request = self._repeats.identify(call, arguments, key)
        async with self._repeats.turn(request):
            if (earlier := await self._repeats.earlier(call, request)) and earlier["result"]:
                call.emit("call.repeated", asked.resource)
                return await self._answer(call, from_json(earlier["result"]), needs)
            if earlier:
                raise Conflict(f"Idempotency-Key: this request was held, as {earlier['hold']}.")
            result = await self._handle(call, parsed, verdict, nested)
            if isinstance(result, dict):
                stored = self.space.scrubber.encode(result)[1]
                await self._repeats.remember(call, request, result=stored)
            return await self._answer(call, result, needs)

    def _judge(
        self,
        call: Call,
        needs: Sequence[Need],
        arguments: JsonObject | None = None,
        granted: Verdict | None = None,
    ) -> Verdict:
        """`granted` is what the grants have already said of these needs."""
        try:
            if granted is None:
                return call.judge(*needs, arguments=arguments)
            return call.apply_rules(granted, arguments)
        except VyreError:
            raise
        except Exception as fault:
            raise _undecided(fault) from None

    async def _find_needs(self, call: Call, parsed: Any) -> Sequence[Need]:
        try:
            return await call.tool.find_needs(call, parsed)
        except VyreError:
            raise
        except Exception as fault:
            raise _undecided(fault) from None

    async def _run(
        self, call: Call, parsed: Any, needs: Sequence[Need], verdict: Verdict, nested: bool
    ) -> Reply:
        result = await self._handle(call, parsed, verdict, nested)
        if not nested:
            return await self._answer(call, result, needs)
        if isinstance(result, Download):
            return Reply(call.decision, download=result)
        if not isinstance(result, dict):
            raise RuntimeError(f"{call.tool.name} cannot be called from another tool")
        return Reply(call.decision, result=result)

    async def _handle(self, call: Call, parsed: Any, verdict: Verdict, nested: bool) -> object:
        if verdict.metered:
            self.space.access.charge(verdict, call.now)
        if not nested:
            call.db.writable = call.tool.writes
        return await call.tool.handler(call, parsed)

    async def _answer(self, call: Call, result: object, needs: Sequence[Need]) -> Reply:
        call.step_aside()
        if isinstance(result, After):
            await call.db.commit()
            call.db.writable = False
            result = await result.finish()
        return await _conclude(call, self._reply(call, result, needs))

    def _reply(self, call: Call, result: object, needs: Sequence[Need]) -> Reply:
        space = self.space
        if isinstance(result, Download):
            return Reply(call.decision, download=result)
        if isinstance(result, Stream):
            stands = space.identity.standing(call.chain)

            def still_allowed() -> bool:
                if call.tool.name not in space.tools.by_name:
                    return False
                now = space.clock()
                verdict = authorize(space.policy, call.chain, Kind.READ, needs, now)
                if verdict.effect is Effect.ALLOW:
                    verdict = space.rules.tighten(
                        verdict, call.chain, call.tool, call.recorded, now
                    )
                return stands(now) and (verdict.effect is Effect.ALLOW or verdict.exhausted)

            return Reply(call.decision, stream=streams.guard(space, call, result, still_allowed))
        clean, encoded = space.scrubber.encode(cast(JsonObject, result))
        return Reply(call.decision, encoded, clean)

    async def _ask(
        self,
        call: Call,
        arguments: JsonObject,
        parsed: Any,
        needs: Sequence[Need],
        key: str | None,
    ) -> Reply:
        space, request = self.space, self._repeats.identify(call, arguments, key)
        async with self._repeats.turn(request):
            hold: Row | None = None
            if (earlier := await self._repeats.earlier(call, request)) and earlier["hold"]:
                hold = await space.holds.get(call, earlier["hold"])
            elif earlier:
                raise Conflict("Idempotency-Key: this request has already run.")
            elif key is None:
                hold = await space.asking.unfinished(call, request.fingerprint)
            if hold:
                call.emit("call.repeated", f"holds/{hold['id']}")
            else:
                hold = await space.asking.freeze(
                    call, arguments, parsed, needs, request.fingerprint
                )
                await self._repeats.remember(call, request, hold=hold["id"])
            held = {name: hold[name] for name in ("id", "digest", "state")}
            held["url"] = space.holds.url(hold["id"])
            call.step_aside()
            return await _conclude(call, Reply(call.decision, to_json(held), held=held))

    async def _record_failure(
        self, chain: Chain, decision: str, asked: _Asked, failure: Exception, nested: bool
    ) -> VyreError:
        space = self.space
        work = space.work(chain, decision, writable=False)
        if not isinstance(failure, VyreError):
            structlog.get_logger().error("a tool failed", decision=decision, exc_info=failure)
            failure = Broken(f"It failed inside Vyre. The daemon's log has it as {decision}.")
        failure.args = (space.scrubber.text(str(failure)),)
        facts: JsonObject = {"tool": asked.tool, "arguments": asked.arguments}
        if isinstance(failure, NotFound):
            if not nested:
                self._denials.take(chain.asker, work.now)
            work.emit("call.denied", asked.resource, **facts, why=failure.reason)
        else:
            work.emit("call.failed", asked.resource, **facts, error=failure.describe())
        if nested:  # The caller may hold the writer. Its own commit comes after this one.
            space.store.append(work.db.entries, [])
        elif isinstance(failure, StoreFault):  # Its own words say best what was and was not done.
            with suppress(StoreFault):
                await work.db.commit()
        else:
            await work.db.commit()
        return failure


async def _conclude(call: Call, reply: Reply) -> Reply:
    if call.along:
        call.db.writable = True
        await call.along(call, reply)
    await call.db.commit()
    return reply


def read_arguments(raw: bytes | JsonObject, taker: str, most_bytes: int) -> JsonObject:
    encoded = raw if isinstance(raw, bytes) else to_json(raw)
    if len(encoded) > most_bytes:
        raise TooLarge(f"{taker} takes at most {most_bytes:,} bytes of arguments.")
    arguments = parse_untrusted(encoded) if encoded else {}
    if not isinstance(arguments, dict):
        raise Invalid("The arguments must be a JSON object.")
    return arguments


def _undecided(fault: Exception) -> NotFound:
    structlog.get_logger().error("cannot decide", exc_info=fault)
    return NotFound("an error while deciding")
