"""Model accounts, what they have used, and the providers' programs."""

from starlette.responses import Response

from vyre_web.area import Area, Nav, Section
from vyre_web.visit import Visit

area = Area(
    nav=[Nav("Models", "/models", Section.AGENTS, 40, "spark", "providers.add")],
    cards=dict.fromkeys(("providers.add", "providers.update"), "models/card.html"),
)


@area.page("/models")
async def models(visit: Visit) -> Response:
    listing, usage = await visit.call("providers.list"), await visit.call("providers.usage")
    return await visit.page("models/accounts.html", **listing, **usage)
