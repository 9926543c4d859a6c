"""Secrets, by name. A value is shown only after a signature, by a script, and once."""

from starlette.responses import Response

from vyre_web.area import Area, Nav, Section
from vyre_web.visit import Visit

area = Area(
    nav=[Nav("Vault", "/vault", Section.SPACE, 20, "lock", "vault.list")],
    cards={"reveal": "vault/reveal_card.html", "env": "vault/env_card.html"},
)


@area.page("/vault")
async def secrets(visit: Visit) -> Response:
    return await visit.page("vault/secrets.html", **await visit.call("vault.list"))


@area.page("/vault/{name}")
async def secret(visit: Visit) -> Response:
    versions = await visit.call("vault.versions", name=visit.path["name"])
    listed = {one["name"]: one for one in (await visit.call("vault.list"))["secrets"]}
    return await visit.page("vault/secret.html", secret=listed[visit.path["name"]], **versions)
