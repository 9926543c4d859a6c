"""Connections, and the cards of what goes out through them."""

from typing import NamedTuple

from starlette.responses import Response

from vyre_kernel.errors import NotFound
from vyre_kernel.values import JsonObject
from vyre_web.area import Area, Item, Nav, Section
from vyre_web.visit import Visit
from vyre_web.wording import secret_title

area = Area(
    nav=[Nav("Connections", "/connections", Section.AGENTS, 45, "plug", "connections.list")],
    cards={
        "mail": "connections/mail_card.html",
        "request": "connections/request_card.html",
        "connections.add": "connections/addition_card.html",
        "connections.share": "connections/sharing_card.html",
        "connections.link": "connections/link_card.html",
    },
)


class Type(NamedTuple):
    title: str
    icon: str
    about: str


# Each has its form in `form_TYPE.html`.
TYPES = {
    "smtp": Type("Mail account", "mail", "Send mail over SMTP, and read it over IMAP."),
    "http": Type("HTTP API", "code", "Name its operations, or import an OpenAPI file."),
    "mcp": Type("MCP server", "plug", "By address, as a sandboxed command, or from an mcp.json."),
    "mailbox": Type("Practice mailbox", "inbox", "Another sender for the built-in mailbox."),
}


async def _presets(visit: Visit) -> dict[str, JsonObject]:
    return {one["name"]: one for one in (await visit.call("connections.presets"))["presets"]}


async def _connection(visit: Visit) -> JsonObject:
    for connection in (await visit.call("connections.list"))["connections"]:
        if connection["name"] == visit.path["name"]:
            return dict(connection)
    raise NotFound("no such connection")


async def _people(visit: Visit) -> dict[str, str]:
    """Whom a connection can be shared with."""
    if not await visit.may("connections.share"):
        return {}
    names = (await visit.call("team.directory"))["names"]
    others = {one["id"]: one["name"] for one in names if one["kind"] in ("person", "group")}
    others.pop(visit.chain.person if visit.chain else "", None)
    return {"role:member": "All members", **others}


@area.page("/connections")
async def connections(visit: Visit) -> Response:
    listed, presets = await visit.call("connections.list"), await _presets(visit)
    return await visit.page("connections/list.html", types=TYPES, presets=presets, **listed)


@area.page("/connections/new/{type}")
async def new(visit: Visit) -> Response:
    return await _form(visit, visit.path["type"], {})


@area.page("/connections/presets/{preset}")
async def from_preset(visit: Visit) -> Response:
    preset = (await _presets(visit)).get(visit.path["preset"])
    if preset is None or not await visit.may("connections.add"):
        raise NotFound("no such preset")
    return await visit.page("connections/preset.html", preset=preset, people=await _people(visit))


@area.page("/connections/{name}")
async def one(visit: Visit) -> Response:
    connection, tools = await _connection(visit), await visit.tools()
    return await visit.page(
        "connections/one.html",
        connection=connection,
        type=TYPES.get(connection["type"]),
        preset=(await _presets(visit)).get(connection.get("preset", "")),
        people=await _people(visit),
        tools=[tools[name] for name in connection["tools"] if name in tools],
    )


@area.page("/connections/{name}/change")
async def change(visit: Visit) -> Response:
    connection = await _connection(visit)
    return await _form(visit, connection["type"], connection.get("settings", {}))


@area.page("/connections/{name}/callback")
async def back_from_signing_in(visit: Visit) -> Response:
    return await visit.page("connections/callback.html", name=(await _connection(visit))["name"])


@area.waiting(tool="connections.unfinished")
async def sign_ins(visit: Visit) -> list[Item]:
    names = (await visit.call("connections.unfinished"))["names"]
    return [Item(f"sign-in-{name}", "", "connections/unfinished.html", name) for name in names]


async def _form(visit: Visit, kind: str, settings: JsonObject) -> Response:
    if kind not in TYPES or not await visit.may("connections.add"):
        raise NotFound("no such form")
    keys = await visit.listed("keys.list", "keys")
    secrets = await visit.listed("vault.list", "secrets")
    return await visit.page(
        f"connections/form_{kind}.html",
        type=kind,
        about=TYPES[kind],
        settings=settings,
        people=await _people(visit),
        agents=[key["agent"] for key in keys],
        secrets={s["placeholder"]: f"{secret_title(s['name'])}, in the vault" for s in secrets},
    )
