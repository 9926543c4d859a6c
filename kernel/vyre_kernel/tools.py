"""Tools, and the set of them that the daemon offers."""

import inspect
import re
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple, Protocol, get_type_hints
from urllib.parse import quote

from pydantic import TypeAdapter, ValidationError

from vyre_kernel import limits
from vyre_kernel.chain import Chain
from vyre_kernel.errors import Conflict, Invalid
from vyre_kernel.grants import Need
from vyre_kernel.kinds import ALWAYS_ASK, CALL, Kind
from vyre_kernel.shapes import Args, Content, invalid
from vyre_kernel.values import JsonObject

# Each takes (call, arguments), or (call, content) for the handler of a tool with a `prepare`.
Handler = Callable[[Any, Any], Awaitable[object]]
Prepare = Callable[[Any, Any], Awaitable[Content]]
FindNeeds = Callable[[Any, Any], Awaitable[Sequence[Need]]]

_FLAT_NAME = re.compile(r"[a-z][a-z0-9_]{0,49}")


class After(NamedTuple):
    """A result that is worked out after the call's changes have committed."""

    finish: Callable[[], Awaitable[JsonObject]]


class Stream(NamedTuple):
    """A result that goes on. Each item is sent only if the caller may then have its need."""

    items: AsyncGenerator[tuple[Need | None, JsonObject], None]


class Download(NamedTuple):
    """A result that is a file."""

    name: str
    media_type: str
    chunks: AsyncIterator[bytes]


class Input(Protocol):
    """How a tool's arguments are checked, described and written to the log."""

    def parse(self, arguments: JsonObject) -> Any: ...
    def schema(self) -> JsonObject: ...
    def record(self, parsed: Any) -> JsonObject: ...


class ModelInput:
    """Arguments declared as an `Args` model, or as a tagged union of them."""

    def __init__(self, annotation: Any) -> None:
        self._annotation = annotation

    @cached_property
    def _adapter(self) -> TypeAdapter[Args]:
        return TypeAdapter(self._annotation)

    @cached_property
    def _validate(self) -> Callable[[JsonObject], Args]:
        """Pydantic's core, as in `record`. Its wrappers take longer than the work."""
        return self._adapter.validator.validate_python

    def parse(self, arguments: JsonObject) -> Args:
        try:
            return self._validate(arguments)
        except ValidationError as error:
            raise invalid(error) from None

    def schema(self) -> JsonObject:
        return {**self._adapter.json_schema(), "type": "object"}

    def record(self, parsed: Args) -> JsonObject:
        dump: Callable[..., JsonObject] = parsed.__pydantic_serializer__.to_python
        return dump(parsed, mode="json", exclude_unset=True)


@dataclass(frozen=True, kw_only=True)
class Tool:
    name: str
    module: str
    kind: Kind
    description: str
    input: Input
    handler: Handler
    resource: str  # What it touches. "{field}" stands for an argument, as one segment.
    needs: FindNeeds | None = None  # Says it more exactly. All it names lie under `resource`.
    prepare: Prepare | None = None
    title: Callable[[Any], str] | None = None  # Of its hold, where it has no `prepare`.
    card: str = "fields"  # How its holds are shown.
    person_only: bool = False
    internal: bool = False  # On nobody's list: only a module calls it.
    upload: bool = False  # Whether it takes a stream of bytes beside its arguments.
    also: Sequence[tuple[Kind, str]] = ()  # What else an agent that is given the tool may touch.
    default: bool = False  # Whether an agent's key gets it when no tools are named.
    named_only: bool = False  # Whether even a watch-only key gets it only by its name.
    conditions: dict[str, str | int] = field(default_factory=dict)  # On an agent's grant for it.
    local: bool = False  # Whether an approved act changes only the store, as admin acts do.
    blocks: bool = False  # Whether the `content` of its result is a list of MCP content blocks.
    most_bytes: int = limits.ARGUMENT_BYTES

    def __post_init__(self) -> None:
        if not isinstance(self.kind, Kind):
            raise TypeError(f"{self.name} declares no kind")
        if not self.description:
            raise TypeError(f"{self.name} has no description")
        if self.kind in ALWAYS_ASK and self.prepare is None:
            raise TypeError(f"{self.name} always asks, so it needs a `prepare`")

    @cached_property
    def flat_name(self) -> str:
        """Its name over MCP."""
        return re.sub("[.-]", "_", self.name.lower())

    @cached_property
    def listing(self) -> Need:
        """What a chain needs for this tool to be on its list."""
        return Need(CALL, "tools/" + self.name.replace(".", "/"))

    def entry(self, chain: Chain) -> tuple[Need, ...]:
        return () if chain.by_module else (self.listing,)

    @cached_property
    def fixed_needs(self) -> tuple[Need, ...]:
        """What it touches whatever its arguments. A chain that may not does not see the tool."""
        fixed = self.needs is None and self.reach == self.resource
        return (Need(self.kind, self.resource),) if fixed else ()

    @cached_property
    def for_people(self) -> bool:
        return self.person_only or self.kind is Kind.ADMIN

    @cached_property
    def writes(self) -> bool:
        """Whether its handler runs in a writable transaction."""
        return self.local or self.kind in (Kind.WRITE, Kind.ADMIN)

    @cached_property
    def atomic(self) -> bool:
        """Whether all that it does commits at once, so that a crash leaves nothing done."""
        return self.writes and self.returns is not After

    @cached_property
    def reach(self) -> str:
        """The prefix that covers all it may touch."""
        return self.resource.partition("{")[0].rstrip("/")

    @cached_property
    def returns(self) -> Any:
        return get_type_hints(self.handler)["return"]

    @cached_property
    def all_json(self) -> bool:
        """Whether JSON is all that it takes and gives. Only then can it be held, or go over MCP."""
        return self.returns not in (Stream, Download) and not self.upload

    @cached_property
    def input_schema(self) -> JsonObject:
        return self.input.schema()

    @cached_property
    def result_schema(self) -> JsonObject:
        if self.returns in (Stream, Download, After):
            return {"type": "object"}
        return TypeAdapter(self.returns).json_schema(mode="serialization")

    async def find_needs(self, call: object, arguments: Any) -> Sequence[Need]:
        if self.needs:
            return await self.needs(call, arguments)
        if self.fixed_needs:
            return self.fixed_needs
        filled = re.sub(r"\{(\w+)\}", lambda m: _segment(m[1], arguments), self.resource)
        return (Need(self.kind, filled),)


def _segment(name: str, arguments: object) -> str:
    if not (segment := quote(str(getattr(arguments, name)), safe=":")):
        raise Invalid(f"{name}: must not be empty")
    return segment


async def filtered(call: object, arguments: object) -> Sequence[Need]:
    """The `needs` of a list or stream: it touches nothing up front, and filters what it gives."""
    return ()


def second_parameter(function: Callable[..., object]) -> Any:
    name = list(inspect.signature(function).parameters)[1]
    return get_type_hints(function, include_extras=True)[name]


class Toolbox:
    """Every tool by name. A tool's group is the first part of its name."""

    def __init__(self) -> None:
        self.by_name: dict[str, Tool] = {}
        self.by_flat_name: dict[str, Tool] = {}

    def group(self, group: str) -> list[Tool]:
        return [tool for tool in self.by_name.values() if tool.name.startswith(group + ".")]

    def check(self, tools: Iterable[Tool], replacing: Iterable[Tool] = ()) -> None:
        leaving = {tool.flat_name for tool in replacing}
        taken = {flat: tool for flat, tool in self.by_flat_name.items() if flat not in leaving}
        for tool in tools:
            if not _FLAT_NAME.fullmatch(tool.flat_name):
                raise Invalid(f"The tool name {tool.name} is longer than 50 characters.")
            if other := taken.get(tool.flat_name):
                raise Conflict(f"{tool.name} and {other.name} would share one name over MCP.")
            taken[tool.flat_name] = tool

    def add(self, tools: Sequence[Tool], replacing: Sequence[Tool] = ()) -> None:
        self.check(tools, replacing)
        for tool in replacing:
            del self.by_name[tool.name], self.by_flat_name[tool.flat_name]
        for tool in tools:
            self.by_name[tool.name] = self.by_flat_name[tool.flat_name] = tool
