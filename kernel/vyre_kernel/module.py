"""What a module declares: its tools, its tables, the tools it calls and the services it uses."""

import inspect
from collections.abc import AsyncIterator, Callable, Collection, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from typing import TYPE_CHECKING, TypedDict, TypeVar, Unpack

from vyre_kernel.kinds import Kind
from vyre_kernel.tools import FindNeeds, Handler, ModelInput, Prepare, Tool, second_parameter

if TYPE_CHECKING:
    from vyre_kernel.call import ModuleWork

H = TypeVar("H", bound=Handler)
Life = Callable[["ModuleWork"], AsyncIterator[object]]


class ToolOptions(TypedDict, total=False):
    needs: FindNeeds
    prepare: Prepare
    card: str
    person_only: bool
    default: bool
    conditions: dict[str, str | int]
    local: bool
    most_bytes: int


class Module:
    def __init__(
        self,
        name: str,
        *,
        migrations: Sequence[str] = (),
        services: Collection[type] = (),
        calls: Collection[str] = (),
    ) -> None:
        self.name, self.link = name, f"module:{name}"
        self.migrations, self.services, self.calls = migrations, services, calls
        self.tools: list[Tool] = []
        self.lives: list[Callable[[ModuleWork], AbstractAsyncContextManager[object]]] = []

    def tool(
        self, *, kind: Kind, resource: str, name: str = "", **options: Unpack[ToolOptions]
    ) -> Callable[[H], H]:
        """Declares a tool. Its schema and description come from the function."""

        def declare(handler: H) -> H:
            declared = Tool(
                name=name or f"{self.name}.{handler.__name__.rstrip('_')}",
                module=self.name,
                kind=kind,
                resource=resource,
                description=inspect.getdoc(handler) or "",
                input=ModelInput(second_parameter(options.get("prepare", handler))),
                handler=handler,
                **options,
            )
            self.tools.append(declared)
            return handler

        return declare

    def lifespan(self, life: Life) -> Life:
        """Declares state that lives as long as the daemon. Tools get what it yields by its type."""
        self.lives.append(asynccontextmanager(life))
        return life
