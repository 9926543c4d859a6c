"""What a tool is handed."""

from collections.abc import AsyncGenerator, AsyncIterable, Awaitable, Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol, TypeVar, cast

from vyre_kernel.authorize import Effect, Verdict, authorize
from vyre_kernel.chain import Chain
from vyre_kernel.errors import Invalid, Limit, NotFound
from vyre_kernel.grants import Need
from vyre_kernel.kinds import Kind
from vyre_kernel.shapes import Route
from vyre_kernel.tools import Download, Tool
from vyre_kernel.transaction import Transaction, Work
from vyre_kernel.values import JsonObject, new_decision
from vyre_kernel.visibility import Rows, Where, readable

if TYPE_CHECKING:
    from vyre_kernel.blobs import Staged
    from vyre_kernel.space import Space

S = TypeVar("S")


@dataclass(slots=True)
class Reply:
    """One of `result`, `held`, `stream` and `download` is set. `json` encodes the first two."""

    decision: str
    json: bytes = b""
    result: JsonObject | None = None
    held: JsonObject | None = None
    stream: AsyncGenerator[bytes, None] | None = None
    download: Download | None = None


# A caller's own changes, made in the transaction of a call that succeeds or is held.
Along = Callable[[Work, Reply], Awaitable[None]]


class TheDoor(Protocol):
    """What the daemon hands down to the kernel, which cannot import it."""

    async def open(self) -> None:
        """Runs once, when the modules are up and before any call."""

    async def call(
        self,
        chain: Chain,
        name: str,
        arguments: bytes | JsonObject,
        *,
        key: str | None = None,
        body: AsyncIterable[bytes] | None = None,
        along: Along | None = None,
        parent: "Call | None" = None,
    ) -> Reply: ...


class Turn(Protocol):
    """A place among the few calls of one agent that are worked on at once."""

    def end(self) -> None: ...


class ModuleWork(Work):
    """Work done by a module, which can reach the services that it declared."""

    def __init__(
        self, space: "Space", module: str, db: Transaction, chain: Chain, decision: str = ""
    ) -> None:
        super().__init__(db, space.scrubber, chain, decision, space.clock())
        self._space, self.module = space, module

    def use(self, service: type[S]) -> S:
        try:
            return cast(S, self._space.services[self.module][service])
        except KeyError:
            raise RuntimeError(f"{self.module} does not declare {service.__name__}") from None


class Call(ModuleWork):
    hold: str | None = None  # The id of the hold that is running, if one is.
    route: Route | None = None  # That hold's signed route, until its permit is taken.
    body: AsyncIterable[bytes] | None = None  # What is being uploaded, if the tool takes that.
    along: Along | None = None
    recorded: JsonObject = {}  # The arguments, as the log and the rules see them.
    turn: Turn | None = None
    preparing = False
    reached_out = False
    ended = False

    def __init__(
        self, space: "Space", tool: Tool, db: Transaction, chain: Chain, decision: str = ""
    ) -> None:
        super().__init__(space, tool.module, db, chain, decision or new_decision())
        self.tool = tool
        self.attached: list[Staged] = []

    def step_aside(self) -> None:
        """Lets the caller's next call begin. A tool does this before it waits for long."""
        if turn := self.turn:
            self.turn = None
            turn.end()

    def judge(self, *needs: Need, arguments: JsonObject | None = None) -> Verdict:
        """Authorizes this tool's kind over `needs`, and raises unless it is allow or ask.

        Given the call's `arguments`, it applies the rules too.
        """
        space = self._space
        if not needs and self.chain.by_module and self.tool.kind is Kind.READ:
            verdict = Verdict(Effect.ALLOW)  # A module's call to a list, which filters.
        else:
            verdict = authorize(space.policy, self.chain, self.tool.kind, needs, self.now)
        return self.apply_rules(verdict, arguments)

    def apply_rules(self, verdict: Verdict, arguments: JsonObject | None) -> Verdict:
        """The second half of `judge`."""
        if arguments is not None and verdict.effect is not Effect.DENY:
            verdict = self._space.rules.tighten(verdict, self.chain, self.tool, arguments, self.now)
        if verdict.exhausted:
            raise Limit("A rate or budget that applies to this call is used up.")
        if verdict.effect is Effect.DENY:
            raise NotFound(verdict.reason)
        return verdict

    def may(self, need: Need) -> bool:
        """Whether the chain is allowed `need` at this moment, without asking."""
        space = self._space
        verdict = authorize(space.policy, self.chain, Kind.READ, (need,), space.clock())
        return verdict.effect is Effect.ALLOW

    def readable(self, rows: Rows, field: str | None = None) -> Where:
        return readable(self._space.policy, self.chain, rows, self.now, field)

    def tools(self) -> list[Tool]:
        """Those of the chain's caller, whichever modules it has passed through."""
        links = tuple(link for link in self.chain.links if not link.startswith("module:"))
        return self._space.tools_for(Chain(links))

    async def call(self, tool: str, arguments: JsonObject) -> JsonObject:
        """Calls a tool that the module declared, as this chain and in this transaction."""
        return (await self.nest(tool, arguments)).result or {}

    async def nest(
        self, tool: str, arguments: JsonObject, body: AsyncIterable[bytes] | None = None
    ) -> Reply:
        """The same, for a tool that takes an upload or gives a download."""
        chain = self._space.through(self.module, self.chain, tool)
        return await self._space.door.call(chain, tool, arguments, body=body, parent=self)

    async def attach(self, content: bytes | AsyncIterable[bytes]) -> "Staged":
        """While preparing: seals bytes that the content refers to. They belong to the hold."""
        staged = await self._space.blobs.stage(self, content)
        self.attached.append(staged)
        return staged

    async def attachment(self, blob: str) -> bytes:
        """While running: bytes that were attached to this hold."""
        return await self._space.blobs.read(self, blob, f"holds/{self.hold}")

    def refuse_secrets(self, raw: bytes, place: str) -> None:
        if name := self.scrubber.find(raw):
            raise Invalid(f"{place}: holds the value of the secret {name}, which cannot be sent.")
