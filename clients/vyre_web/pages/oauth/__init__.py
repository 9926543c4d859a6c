"""The consent page of OAuth, and an admin's page of which clients may ask."""

from starlette.responses import Response

from vyre_kernel.errors import Conflict, Invalid
from vyre_web.area import Area, Nav, Section
from vyre_web.visit import Visit

area = Area(
    nav=[Nav("Outside AI", "/oauth", Section.SPACE, 22, "plug", "oauth.status")],
    cards={"oauth.consent": "oauth/consent_card.html"},
)

_SIGNED = ("client_id", "redirect_uri", "scope", "code_challenge")
_CHECKED = ("response_type", "code_challenge_method", "resource", "state")


@area.page("/oauth")
async def clients(visit: Visit) -> Response:
    return await visit.page("oauth/clients.html", status_of=await visit.call("oauth.status"))


@area.page("/oauth/authorize")
async def authorize(visit: Visit) -> Response:
    # A review may fetch the client's document, so no image, frame or prefetch may cause one.
    headers = visit.request.headers
    if headers.get("sec-fetch-dest", "document") != "document" or "sec-purpose" in headers:
        raise Invalid("Open this address yourself, in a tab of its own.")
    for name in (*_SIGNED, *_CHECKED):
        if len(visit.request.query_params.getlist(name)) > 1:
            raise Invalid(f"{name}: the client gave it twice.")
    if not await visit.may("oauth.consent"):
        raise Conflict("Your role cannot connect an outside AI. Ask an owner.")
    given = {name: value for name in (*_SIGNED, *_CHECKED) if (value := visit.query(name))}
    return await visit.page(
        "oauth/consent.html",
        asked=await visit.call("oauth.review", **given),
        args={name: given[name] for name in _SIGNED if name in given},
        known=await visit.tools(),
    )
