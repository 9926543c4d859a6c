"""What a module declares: its tools, its tables, the tools it calls and the services it uses."""

import inspect
from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Iterable, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from typing import TYPE_CHECKING, Any, NamedTuple, TypedDict, TypeVar, Unpack

from vyre_kernel import limits
from vyre_kernel.grants import Grant, Need, Scalar
from vyre_kernel.kinds import Kind
from vyre_kernel.tools import FindNeeds, Handler, ModelInput, Prepare, Tool, second_parameter

if TYPE_CHECKING:
    from starlette.requests import Request
    from starlette.responses import Response
    from starlette.types import ASGIApp

    from vyre_kernel.call import ModuleWork
    from vyre_kernel.gateway import Gateway
    from vyre_kernel.subscriptions import Event, OnEvent
    from vyre_kernel.transaction import Work
    from vyre_kernel.vitals import Figure

H = TypeVar("H", bound=Handler)
Life = Callable[["ModuleWork"], AsyncIterator[object]]
Endpoint = Callable[["Gateway", "Request"], Awaitable["Response"]]
FindSite = Callable[["Gateway", str], "ASGIApp | None"]
Measure = Callable[["ModuleWork"], Awaitable[list["Figure"]]]
EventNeed = Callable[["Work", "Event"], Awaitable[Need]]


class Announced(NamedTuple):
    resource: str  # What such events lie under.
    description: str
    need: EventNeed | None = None


class HttpRoute(NamedTuple):
    path: str
    methods: list[str]
    handler: Endpoint
    most_bytes: int


class ToolOptions(TypedDict, total=False):
    needs: FindNeeds
    prepare: Prepare
    title: Callable[[Any], str]
    card: str
    person_only: bool
    internal: bool
    upload: bool
    also: Sequence[tuple[Kind, str]]
    default: bool
    named_only: bool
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
        wording: dict[str, str] | None = None,
    ) -> None:
        self.name, self.link = name, f"module:{name}"
        self.migrations, self.services, self.calls = migrations, services, calls
        self.wording = wording or {}  # How each type of event reads in the log.
        self.tools: list[Tool] = []
        self.grants: list[Grant] = []
        self.events: dict[str, Announced] = {}
        self.routes: list[HttpRoute] = []
        self.sites: list[FindSite] = []
        self.measures: list[Measure] = []
        self.subscriptions: list[tuple[OnEvent, Sequence[str]]] = []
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

    def allow(
        self, roles: Iterable[str], kinds: Iterable[Kind], resource: str, **conditions: Scalar
    ) -> None:
        """Declares what these roles may do. Owners and admins may do everything."""
        actions = frozenset(kind.value for kind in kinds)
        for role in roles:
            name = f"{role}:{self.name}:{len(self.grants)}"
            self.grants.append(Grant(name, role, actions, resource, conditions=conditions))

    def announce(
        self, event: str, resource: str, description: str, need: EventNeed | None = None
    ) -> None:
        """Declares an event that Flows may follow.

        Whoever may read all of its resource sees its data, or else whoever has what `need` gives.
        """
        self.events[event] = Announced(resource, description, need)

    def route(
        self, path: str, *methods: str, most_bytes: int = limits.ARGUMENT_BYTES
    ) -> Callable[[Endpoint], Endpoint]:
        """Declares an HTTP route. It turns its own credential into a chain, and calls a tool."""

        def declare(handler: Endpoint) -> Endpoint:
            self.routes.append(HttpRoute(path, list(methods), handler, most_bytes))
            return handler

        return declare

    def site(self, find: FindSite) -> FindSite:
        """Declares what, if anything, answers under a host name that is not the app's."""
        self.sites.append(find)
        return find

    def measure(self, figures: Measure) -> Measure:
        """Declares figures for the metrics. They name no person and no thing."""
        self.measures.append(figures)
        return figures

    def on(self, *types: str) -> Callable[["OnEvent"], "OnEvent"]:
        """Subscribes to events. What the handler changes commits together with the delivery."""

        def declare(handler: "OnEvent") -> "OnEvent":
            self.subscriptions.append((handler, types))
            return handler

        return declare

    def lifespan(self, life: Life) -> Life:
        """Declares state that lives as long as the daemon. Tools get what it yields by its type."""
        self.lives.append(asynccontextmanager(life))
        return life
