"""Turns each operation of an HTTP connection into a tool."""

from typing import Any

from vyre_adapters.http import FORM, JSON, HttpClient
from vyre_kernel.contract import (
    ALWAYS_ASK,
    Call,
    Content,
    Egress,
    Invalid,
    JsonObject,
    Kind,
    Permit,
    Refused,
    Tool,
    Upstream,
    limits,
    new_id,
    to_json,
)
from vyre_modules.connections import oauth, sealed
from vyre_modules.connections.cards import Summary, field_of, summarize
from vyre_modules.connections.directory import (
    Connection,
    Directory,
    Version,
    as_linked,
    permit_for,
    route_to,
)
from vyre_modules.connections.http_settings import HttpSettings, Success
from vyre_modules.connections.manifest import module
from vyre_modules.connections.operation_input import OperationInput, Placed, form
from vyre_modules.connections.sealed import Pinned
from vyre_modules.connections.settings import UNREAD_BYTES


class Request(Content):
    connection: Version
    operation: str
    summary: Summary | None = None
    method: str
    url: str
    headers: dict[str, str]
    username: str | None = None
    idempotency_key: str | None = None
    body: Any = None
    sealed: list[Pinned] | None = None


def tools(connection: Connection, settings: HttpSettings) -> list[Tool]:
    return [_Operation(connection, settings, name).tool() for name in settings.operations]


async def check(call: Call, connection: Connection, settings: HttpSettings) -> None:
    if settings.test is None:
        raise Invalid(
            f"name: {settings.name} names no read as its test. Name one in its settings,"
            f" or call one of `vyre tools {settings.name}`."
        )
    operation = _Operation(connection, settings, settings.test)
    reply = await operation.fetch(call, operation.input.parse({}))
    operation.judge(reply)


class _Operation:
    def __init__(self, connection: Connection, settings: HttpSettings, name: str) -> None:
        self._connection, self._settings, self._name = connection, settings, name
        self._declared = settings.operations[name]
        self.input = OperationInput(self._declared)

    def tool(self) -> Tool:
        declared, connection = self._declared, self._connection
        kind = Kind(declared.kind)
        held = kind in ALWAYS_ASK
        return Tool(
            name=f"{self._settings.name}.{self._name}",
            module=module.name,
            kind=kind,
            description=declared.description
            or f"{declared.method} {declared.path} at {self._settings.name}.",
            input=self.input,
            resource=f"{connection.resource}/{self._name}",
            handler=self.act if held else self.fetch,
            prepare=self.prepare if held else None,
            card="request" if held else "fields",
            default=connection.offered,
            most_bytes=UNREAD_BYTES.get(kind, limits.ARGUMENT_BYTES),
        )

    async def fetch(self, call: Call, placed: Placed) -> JsonObject:
        call.refuse_secrets(to_json(placed.arguments), "arguments")
        reply = await self._fetch_once(call, placed)
        if reply["status"] == 401 and self._settings.oauth:  # It did nothing, so it may go again.
            reply = await self._fetch_once(call, placed)
        if (success := self._declared.success) is not None:
            reply["ok"] = 200 <= reply["status"] < 300 and _succeeded(success, reply["body"])
        return reply

    async def _fetch_once(self, call: Call, placed: Placed) -> JsonObject:
        token = await oauth.ensure_login(call, self._connection)
        permit = await permit_for(call, self._connection)
        url = self._settings.base_url + placed.target
        return await self._send(call, permit, token, url, placed.body, self._new_key())

    async def prepare(self, call: Call, placed: Placed) -> Request:
        card, settings = self._declared.card, as_linked(call, self._connection, self._settings)
        title = (card and card.title) or self._name.replace("_", " ").capitalize()
        return Request(
            title=f"{title} at {settings.name}",
            route=route_to(call, self._connection),
            connection=self._connection.pinned(),
            operation=self._name,
            summary=summarize(card, placed.arguments) if card else None,
            method=self._declared.method,
            url=settings.base_url + placed.target,
            headers=dict(settings.login().headers),
            username=settings.basic.username if settings.basic else None,
            idempotency_key=self._new_key(),
            body=placed.body,
            sealed=await sealed.pin(call, list(sealed.references_in(placed.body))) or None,
        )

    async def act(self, call: Call, request: Request) -> JsonObject:
        token = await oauth.ensure_login(call, self._connection)
        call.use(Directory).unchanged(request.connection)
        permit = call.use(Egress).for_act(call)
        key = request.idempotency_key
        async with sealed.opened(call, request.sealed) as values:
            body = values.in_body(request.body)
            reply = await self._send(call, permit, token, request.url, body, key)
        reply |= {name: values.conceal(part) for name, part in reply.items() if name != "status"}
        self.judge(reply)
        return reply

    def judge(self, reply: JsonObject) -> None:
        """Raises `Refused` for a definite no, and `Upstream` for anything but a definite yes."""
        name, status, success = self._settings.name, reply["status"], self._declared.success
        if 400 <= status < 500:
            raise Refused(f"{name} refused it, with status {status}{_reason(reply['body'])}", reply)
        if not 200 <= status < 300:  # A redirect can follow success as well as failure.
            raise Upstream(f"{name} answered {status}, so it may have happened.", reply)
        if success is None or _succeeded(success, reply["body"]):
            return
        error = field_of(reply["body"], success.error) if success.error else None
        said = field_of(reply["body"], success.field)
        if type(said) is not type(success.equals) or error in success.unknown:
            raise Upstream(f"{name} gave no clear yes or no, so it may have happened.", reply)
        reason = f": {error!s:.300}" if error else "."
        raise Refused(f"{name} refused it{reason}", reply)

    async def _send(
        self, call: Call, permit: Permit, token: int | None, url: str, body: object, key: str | None
    ) -> JsonObject:
        declared, headers, content = self._declared, {}, None
        if body is not None:
            as_json = declared.encoding == "json"
            headers["Content-Type"] = JSON if as_json else FORM
            content = to_json(body) if as_json else form(body, declared).encode()
        if key and declared.idempotency_header:
            headers[declared.idempotency_header] = key
        login = as_linked(call, self._connection, self._settings).login()
        reply = await call.use(HttpClient).request(
            permit, declared.method, url, headers=headers, body=content, login=login
        )
        if reply["status"] == 401:
            oauth.distrust(call, self._connection, token)
        return reply

    def _new_key(self) -> str | None:
        return new_id("vyre-") if self._declared.idempotency_header else None


def _succeeded(success: Success, body: object) -> bool:
    said = field_of(body, success.field)
    return type(said) is type(success.equals) and said == success.equals


def _reason(body: object) -> str:
    """The words of a refusal, from where most services put them."""
    found = (field_of(body, path) for path in ("error.message", "message", "error"))
    return next((f": {words[:300]}" for words in found if isinstance(words, str)), ".")
