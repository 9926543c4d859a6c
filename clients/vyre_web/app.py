"""The web app's entry point. It serves only GET: the browser acts through `/v1`."""

from collections.abc import Awaitable, Callable

from starlette.applications import Starlette
from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from vyre_door.door import Door
from vyre_kernel.errors import NotFound, VyreError
from vyre_kernel.faults import StoreFault
from vyre_web.area import Page
from vyre_web.site import Site
from vyre_web.visit import Visit

_HEADERS = {
    "content-security-policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' blob:;"
        " connect-src 'self'; frame-src 'self'; manifest-src 'self'; form-action 'self';"
        " base-uri 'none'; frame-ancestors 'none'"
    ),
    "cache-control": "no-store",
    "cross-origin-opener-policy": "same-origin",
    "cross-origin-resource-policy": "same-origin",
    "referrer-policy": "same-origin",
    "x-content-type-options": "nosniff",
}


def create_app(door: Door) -> ASGIApp:
    site = Site(door)

    async def missing(request: Request, error: Exception) -> Response:
        return await _explain(Visit(site, request), NotFound("no such page"))

    routes = [Route(page.path, _endpoint(site, page)) for a in site.areas for page in a.pages]
    routes.append(Route("/static/{version}/{name:path}", site.assets.serve))
    app = Starlette(routes=routes, exception_handlers={404: missing})
    app.router.redirect_slashes = False  # Behind a proxy, it would redirect to the wrong address.

    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in _HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        await app(scope, receive, send_with_headers)

    return guarded


def _endpoint(site: Site, page: Page) -> Callable[[Request], Awaitable[Response]]:
    async def serve(request: Request) -> Response:
        visit = Visit(site, request)
        if visit.chain is None and not page.public:
            # In place, so that the visitor ends up at the address they came for.
            return await visit.fragment("entrance/sign_in.html", 401)
        try:
            return await page.handler(visit)
        except VyreError as error:
            return await _explain(visit, error)

    return serve


async def _explain(visit: Visit, error: VyreError) -> Response:
    if isinstance(error, StoreFault):  # The frame is made of calls, which would fail too.
        visit.chain = None
    if visit.chain is None:
        return await visit.fragment("error.html", error.status, error=error, frame="plain.html")
    return await visit.page("error.html", error.status, error=error, frame="layout.html")
