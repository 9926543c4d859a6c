"""Connections, and the cards of what goes out through them."""

from typing import NamedTuple

from starlette.responses import Response

from vyre_kernel.errors import NotFound
from vyre_kernel.values import JsonObject
from vyre_web.area import Area, Nav, Section
from vyre_web.visit import Visit

area = Area(
    nav=[Nav("Connections", "/connections", Section.SPACE, 10, "plug", "connections.list")],
    cards={
        "mail": "connections/mail_card.html",
        "request": "connections/request_card.html",
        "connections.add": "connections/addition_card.html",
    },
)


class Type(NamedTuple):
    title: str
    icon: str
    about: str


# Each has its form in `form_TYPE.html`.
TYPES = {
    "smtp": Type("Mail account", "mail", "Send mail from your own address, over SMTP."),
    "http": Type("HTTP API", "code", "Turn the operations that you name into tools."),
    "mailbox": Type("Practice mailbox", "inbox", "Another sender for the built-in mailbox."),
}


@area.page("/connections")
async def connections(visit: Visit) -> Response:
    listed = await visit.call("connections.list")
    return await visit.page("connections/list.html", types=TYPES, **listed)


@area.page("/connections/new/{type}")
async def new(visit: Visit) -> Response:
    return await _form(visit, visit.path["type"], {})


@area.page("/connections/{name}")
async def change(visit: Visit) -> Response:
    for connection in (await visit.call("connections.list"))["connections"]:
        if connection["name"] == visit.path["name"] and "settings" in connection:
            return await _form(visit, connection["type"], connection["settings"])
    raise NotFound("no such connection")


async def _form(visit: Visit, kind: str, settings: JsonObject) -> Response:
    if kind not in TYPES or not await visit.may("connections.add"):
        raise NotFound("no such form")
    keys = (await visit.call("keys.list"))["keys"] if await visit.may("keys.list") else []
    secrets = (await visit.call("vault.list"))["secrets"] if await visit.may("vault.list") else []
    return await visit.page(
        f"connections/form_{kind}.html",
        type=kind,
        about=TYPES[kind],
        settings=settings,
        agents=[key["agent"] for key in keys],
        secrets={secret["placeholder"]: f"{secret['name']}, in the vault" for secret in secrets},
    )
