"""What a model can call. A tool is a function of its arguments, which a pydantic model checks."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from inspect import cleandoc
from typing import Literal, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError
from pydantic_ai.messages import BinaryContent
from pydantic_ai.tools import ToolDefinition

from vyre_engine import limits
from vyre_engine.connection import Json

Kind = Literal["execute", "read", "edit", "search", "vyre", "question", "agent"]
Result = str | BinaryContent


class Failed(Exception):
    """The call did not work. Its words are for the model, and the turn goes on."""


class Arguments(BaseModel):
    """A subclass's docstring describes its tool."""

    model_config = ConfigDict(extra="forbid")


@dataclass(frozen=True)
class Tool:
    definition: ToolDefinition
    kind: Kind
    run: Callable[[Json], Awaitable[Result]]


_A = TypeVar("_A", bound=Arguments)


def tool(name: str, kind: Kind, shape: type[_A], run: Callable[[_A], Awaitable[Result]]) -> Tool:
    async def checked(input: Json) -> Result:
        try:
            arguments = shape.model_validate(input)
        except ValidationError as error:
            faults = (f"{'.'.join(map(str, e['loc']))}: {e['msg']}" for e in error.errors())
            raise Failed("\n".join(faults)) from None
        return await run(arguments)

    schema = shape.model_json_schema()
    description = cleandoc(schema.pop("description"))
    return Tool(define(name, description, schema), kind, checked)


def define(name: str, description: str, schema: Json) -> ToolDefinition:
    return ToolDefinition(
        name=name, description=description, parameters_json_schema=schema, strict=False
    )


class Output:
    """Keeps the beginning and the end of however much it is given."""

    def __init__(self, data: bytes = b"") -> None:
        self._kept, self._left_out = bytearray(), 0
        self.add(data)

    def add(self, data: bytes) -> None:
        self._kept += data
        if (excess := len(self._kept) - limits.OUTPUT_BYTES) > 0:
            middle = limits.OUTPUT_BYTES // 2
            del self._kept[middle : middle + excess]
            self._left_out += excess

    def __str__(self) -> str:
        middle = limits.OUTPUT_BYTES // 2
        gap = f"\n[{self._left_out:,} bytes left out]\n" if self._left_out else ""
        return (self._kept[:middle] + gap.encode() + self._kept[middle:]).decode(errors="replace")
