"""One request for a page: its data, which comes through the door, and its rendering."""

import asyncio
from collections.abc import Awaitable
from functools import cached_property
from typing import TYPE_CHECKING, TypeVar

from starlette.requests import Request
from starlette.responses import HTMLResponse

from vyre_kernel.chain import Chain
from vyre_kernel.errors import Conflict, Limit, NotFound, Unauthenticated
from vyre_kernel.values import JsonObject
from vyre_web.area import Item, Nav, Section

if TYPE_CHECKING:
    from vyre_web.site import Site

T = TypeVar("T")


class Visit:
    def __init__(self, site: "Site", request: Request) -> None:
        self.site, self.request = site, request
        self.chain: Chain | None = request.scope["chain"]
        self.path: dict[str, str] = request.path_params

    def query(self, name: str) -> str | None:
        return self.request.query_params.get(name) or None

    async def tools(self) -> dict[str, JsonObject]:
        """What `system.tools` says of each tool that the person may call, by name."""
        return await self._tools

    async def may(self, tool: str) -> bool:
        return tool in await self.tools()

    async def call(self, tool: str, /, **arguments: object) -> JsonObject:
        """Calls a read as the signed-in person. An argument that is None is left out."""
        if (known := (await self.tools()).get(tool)) is None:
            raise NotFound("not on the person's list")
        if known["kind"] != "read":
            raise RuntimeError(f"{tool} is not a read, and no GET changes anything")
        return await self._call(tool, {k: v for k, v in arguments.items() if v is not None})

    async def unless_ruled_out(self, reading: Awaitable[T]) -> T | None:
        """For a page's side matter, so that no rule shuts people out of the page itself."""
        try:
            return await reading
        except (NotFound, Conflict, Limit):
            return None

    async def listed(self, tool: str, field: str, /, **arguments: object) -> list[JsonObject]:
        """A list that is side matter, such as a form's choices. It is empty if it is ruled out."""
        found = await self.unless_ruled_out(self.call(tool, **arguments))
        return found[field] if found else []

    async def items(self) -> list[Item]:
        """What waits for the person, besides holds."""
        return await self._items

    async def waiting(self) -> int:
        """How many things wait for the person."""
        count = len(await self.items())
        if await self.may("gate.count"):
            holds = await self.call("gate.count", mine=True)
            count += holds["held"] + holds["unknown"]
        return count

    async def page(self, template: str, /, status: int = 200, **values: object) -> HTMLResponse:
        """Renders a template that extends `layout.html`."""
        me, waiting = await asyncio.gather(self._call("system.status", {}), self.waiting())
        tools = await self.tools()
        entries = [entry for entry in self.site.nav if entry.tool in tools]
        nav = {section: [e for e in entries if e.section is section] for section in Section}
        frame = {"me": me, "waiting": waiting, "nav": nav, "here": self._here(entries)}
        return await self.fragment(template, status, **{**frame, **values})

    async def fragment(self, template: str, /, status: int = 200, **values: object) -> HTMLResponse:
        """Renders a part of a page, or a template that extends `plain.html`."""
        tools = await self.tools() if self.chain else {}
        common = {
            "url": self.request.url,
            "origin": self.site.door.space.about.url,
            "address": self.request.scope["address"],
            "query": self.request.query_params,
            "may": tools.__contains__,
            "person": self.chain and self.chain.person,
            "shared_scripts": self.site.assets.shared_scripts,
        }

        def render() -> str:
            return self.site.templates.get_template(template).render({**common, **values})

        return HTMLResponse(await asyncio.to_thread(render), status)

    def _here(self, entries: list[Nav]) -> Nav | None:
        path = self.request.url.path + "/"
        above = (entry for entry in entries if path.startswith(entry.path + "/"))
        return max(above, key=lambda entry: len(entry.path), default=None)

    async def _call(self, tool: str, arguments: JsonObject) -> JsonObject:
        if self.chain is None:
            raise Unauthenticated("Sign in first.")
        reply = await self.site.door.call(self.chain, tool, arguments)
        if reply.result is None:
            raise Conflict(f"{tool} needs approval, so this page cannot show what it gives.")
        return reply.result

    @cached_property
    def _tools(self) -> asyncio.Task[dict[str, JsonObject]]:
        async def find() -> dict[str, JsonObject]:
            listed = await self._call("system.tools", {"inputs": False})
            return {tool["name"]: tool for tool in listed["tools"]}

        return asyncio.create_task(find())

    @cached_property
    def _items(self) -> asyncio.Task[list[Item]]:
        async def find() -> list[Item]:
            tools = await self.tools()
            sources = (source for source in self.site.sources if source.tool in tools)
            finding = (self.unless_ruled_out(source.find(self)) for source in sources)
            return [item for found in await asyncio.gather(*finding) for item in found or ()]

        return asyncio.create_task(find())
