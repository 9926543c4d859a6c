"""Turns each declared operation of an MCP connection into a tool."""

from functools import cached_property

from vyre_adapters.mcp_client import Declined, Failed, Unauthorized
from vyre_kernel.contract import (
    ALWAYS_ASK,
    Call,
    Conflict,
    Content,
    Egress,
    JsonObject,
    Kind,
    Permit,
    Refused,
    Tool,
    Upstream,
    limits,
    to_json,
)
from vyre_modules.connections import oauth
from vyre_modules.connections.directory import Connection, Directory, Version, permit_for, route_to
from vyre_modules.connections.manifest import module
from vyre_modules.connections.mcp_links import Link, Links, in_time
from vyre_modules.connections.mcp_settings import Definition, McpSettings
from vyre_modules.connections.settings import UNREAD_BYTES
from vyre_modules.connections.validating import Validator

_COMPOSED = {"allOf", "anyOf", "oneOf", "$ref", "if"}
_BLOCK_FIELDS = {
    "text": ("text",),
    "image": ("data", "mimeType"),
    "audio": ("data", "mimeType"),
    "resource_link": ("uri", "name"),
}


class McpInput:
    def __init__(self, pinned: Definition | None, unread: bool) -> None:
        self._schema = {**(pinned.input if pinned else {}), "type": "object"}
        if pinned and unread and _COMPOSED.isdisjoint(self._schema):
            # Nobody reads these before they leave, so they carry only what was declared.
            self._schema.setdefault("additionalProperties", False)

    def schema(self) -> JsonObject:
        """Raises `ValueError` if it is not usable."""
        self._validator  # noqa: B018
        return self._schema

    @cached_property
    def _validator(self) -> Validator:
        return Validator(self._schema, look_ahead=True)  # Servers' patterns often do.

    def parse(self, arguments: JsonObject) -> JsonObject:
        self._validator.check(arguments)
        return arguments

    def record(self, parsed: JsonObject) -> JsonObject:
        return parsed


class ToolCall(Content):
    connection: Version
    server: str
    operation: str
    definition: str | None = None  # The digest of the tool as it was pinned.
    arguments: JsonObject


def tools(connection: Connection, settings: McpSettings) -> list[Tool]:
    return [_Operation(connection, settings, name).tool() for name in settings.operations]


async def check(call: Call, connection: Connection, settings: McpSettings) -> None:
    await call.use(Links).of(call, connection).ready(call, afresh=True)


class _Operation:
    def __init__(self, connection: Connection, settings: McpSettings, name: str) -> None:
        self._connection, self._settings, self._name = connection, settings, name
        self._declared, self._tool = settings.operations[name], settings.tool_of(name)
        self._kind = Kind(self._declared.kind)

    def tool(self) -> Tool:
        declared, server, held = self._declared, self._settings.name, self._kind in ALWAYS_ASK
        theirs = declared.pinned and declared.pinned.description
        return Tool(
            name=f"{server}.{self._name}",
            module=module.name,
            kind=self._kind,
            description=declared.description or theirs or f"{self._tool} at {server}.",
            input=McpInput(declared.pinned, unread=not held),
            resource=f"{self._connection.resource}/{self._name}",
            handler=self.act if held else self.fetch,
            prepare=self.prepare if held else None,
            card="mcp" if held else "fields",
            default=self._connection.offered,
            most_bytes=UNREAD_BYTES.get(self._kind, limits.ARGUMENT_BYTES),
            blocks=True,
        )

    async def fetch(self, call: Call, arguments: JsonObject) -> JsonObject:
        call.refuse_secrets(to_json(arguments), "arguments")
        link = call.use(Links).of(call, self._connection)
        async with in_time(self._settings.name):
            await link.ready(call, afresh=False)
            try:
                result = await self._fetch_once(call, link, arguments)
            except (Declined, Failed):
                raise
            except Upstream as failure:
                if self._kind is not Kind.READ and not isinstance(failure, Refused):
                    raise
                await link.ready(call, afresh=True)
                result = await self._fetch_once(call, link, arguments)
        if result["isError"]:
            raise Upstream(_words(result))
        return result

    async def _fetch_once(self, call: Call, link: Link, arguments: JsonObject) -> JsonObject:
        pinned = self._approved(call, link, arguments)
        token = await oauth.ensure_login(call, self._connection)
        permit = await permit_for(call, self._connection)
        return await self._send(call, link, permit, token, pinned, arguments)

    async def prepare(self, call: Call, arguments: JsonObject) -> ToolCall:
        settings, pinned = self._settings, self._declared.pinned
        changed = call.use(Links).changes.get((self._connection.id, self._name))
        if changed and pinned and changed.digest != pinned.digest:
            raise self._off()
        return ToolCall(
            title=f"{self._name.replace('_', ' ').capitalize()} at {settings.name}",
            route=route_to(call, self._connection),
            connection=self._connection.pinned(),
            server=settings.url or " ".join([settings.command or "", *settings.args]),
            operation=self._tool,
            definition=pinned.digest if pinned else None,
            arguments=arguments,
        )

    async def act(self, call: Call, content: ToolCall) -> JsonObject:
        call.use(Directory).unchanged(content.connection)
        link = call.use(Links).of(call, self._connection)
        await link.ready(call, afresh=True)
        token = await oauth.ensure_login(call, self._connection)
        pinned = self._approved(call, link, content.arguments)
        if content.definition not in (None, pinned.digest):
            raise Conflict("The tool has changed since this was asked. Revise the request.")
        permit = call.use(Egress).for_act(call)
        async with in_time(self._settings.name):
            result = await self._send(call, link, permit, token, pinned, content.arguments)
        if result["isError"]:  # It ran, and nothing says how far it got.
            raise Upstream(f"It may have happened in part. The tool said: {_words(result)}", result)
        return result

    def _approved(self, call: Call, link: Link, arguments: JsonObject) -> Definition:
        """What is pinned, if the server still says just that."""
        settings = call.use(Directory).unchanged(self._connection.pinned()).settings
        assert isinstance(settings, McpSettings)
        pinned, offered = settings.operations[self._name].pinned, link.offered.get(self._tool)
        if offered is None:
            raise Conflict(f"{settings.name} does not offer the tool {self._tool} at present.")
        if isinstance(offered.definition, str):
            raise Conflict(f"The tool {self._tool} cannot be used: {offered.definition}")
        if pinned is None or pinned.digest != offered.definition.digest:
            raise self._off()
        if self._declared.pinned is None:  # It was pinned only while this call waited.
            McpInput(pinned, unread=self._kind not in ALWAYS_ASK).parse(arguments)
        return pinned

    def _off(self) -> Conflict:
        return Conflict(
            f"{self._settings.name} has changed its tool {self._tool}, which is off until a person"
            " approves the change."
        )

    async def _send(
        self,
        call: Call,
        link: Link,
        permit: Permit,
        token: int | None,
        pinned: Definition,
        arguments: JsonObject,
    ) -> JsonObject:
        try:
            return _result(await link.client.call(permit, self._tool, arguments, pinned.input))
        except Upstream as failure:
            link.looked = None
            if isinstance(failure, Unauthorized):
                oauth.distrust(call, self._connection, token)
            raise


def _result(given: JsonObject) -> JsonObject:
    content, structured = given.get("content", []), given.get("structuredContent")
    if not isinstance(content, list) or not (structured is not None or "content" in given):
        raise Failed("The server's reply is not a tool's result.")
    result = {"content": list(map(_block, content)), "isError": bool(given.get("isError"))}
    return result if structured is None else {**result, "structuredContent": structured}


def _block(block: object) -> JsonObject:
    """A block that any client can read. What is not one becomes text."""
    if isinstance(block, dict):
        kind, inner = str(block.get("type")), block.get("resource")
        if kind in _BLOCK_FIELDS and (fields := _texts(block, *_BLOCK_FIELDS[kind])):
            return {"type": kind, **fields}
        if kind == "resource" and isinstance(inner, dict):
            fields = _texts(inner, "uri", "text") or _texts(inner, "uri", "blob")
            if fields:
                return {"type": kind, "resource": fields | _texts(inner, "mimeType")}
    return {"type": "text", "text": to_json(block).decode()}


def _texts(block: JsonObject, *names: str) -> JsonObject:
    whole = all(isinstance(block.get(name), str) for name in names)
    return {name: block[name] for name in names} if whole else {}


def _words(result: JsonObject) -> str:
    said = "\n".join(block["text"] for block in result["content"] if block["type"] == "text")
    return said[:4000] or "The tool failed, and did not say why."
