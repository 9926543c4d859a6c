"""Set-up, sign-in and recovery."""

from starlette.responses import RedirectResponse, Response

from vyre_web.area import Area
from vyre_web.visit import Visit

area = Area()


@area.page("/setup", public=True)
async def set_up(visit: Visit) -> Response:
    return await visit.fragment("entrance/enrol.html", recovering=False)


@area.page("/join", public=True)
async def join(visit: Visit) -> Response:
    return await visit.fragment("entrance/enrol.html", recovering=False)


@area.page("/recover", public=True)
async def recover(visit: Visit) -> Response:
    return await visit.fragment("entrance/enrol.html", recovering=True)


@area.page("/sign-in", public=True)
async def sign_in(visit: Visit) -> Response:
    if visit.chain:
        return RedirectResponse("/", 303)
    return await visit.fragment("entrance/sign_in.html")
