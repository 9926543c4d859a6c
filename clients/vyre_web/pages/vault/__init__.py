"""Secrets, by name. No page shows a value."""

from starlette.responses import Response

from vyre_web.area import Area, Nav, Section
from vyre_web.visit import Visit

area = Area(nav=[Nav("Vault", "/vault", Section.SPACE, 20, "lock", "vault.list")])


@area.page("/vault")
async def secrets(visit: Visit) -> Response:
    return await visit.page("vault/secrets.html", **await visit.call("vault.list"))
