"""The app on a phone: adding one, installing it there, and its notifications."""

from pathlib import Path

from starlette.responses import JSONResponse, RedirectResponse, Response

from vyre_web.area import Area, Nav, Section
from vyre_web.visit import Visit

area = Area(nav=[Nav("Phone", "/phone", Section.SPACE, 85, "phone", "team.expect_phone")])

_WORKER = Path(__file__).with_name("worker.js").read_text()


@area.page("/phone")
async def phone(visit: Visit) -> Response:
    public = (await visit.call("expose.mine"))["url"] or visit.site.door.space.about.url
    notices = await visit.call("notices.list") if await visit.may("notices.list") else {}
    return await visit.page(
        "phone/phone.html",
        public=public if public.startswith("https:") else None,
        push_key=notices.get("push_key"),
    )


@area.page("/phone/join", public=True)
async def join(visit: Visit) -> Response:
    return await visit.fragment("phone/join.html")


@area.page("/next")
async def waiting_card(visit: Visit) -> Response:
    """Where a notification leads: to the request, if just one thing waits."""
    if await visit.may("gate.list") and await visit.waiting() == 1:
        for hold in (await visit.call("gate.list", state=["held", "unknown"], mine=True))["holds"]:
            return RedirectResponse(f"/holds/{hold['id']}", 303)
    return RedirectResponse("/", 303)


@area.page("/manifest.webmanifest", public=True)
async def manifest(visit: Visit) -> Response:
    icons = [
        {
            "src": visit.site.assets.url(f"phone/icon-{size}.png"),
            "sizes": f"{size}x{size}",
            "type": "image/png",
            "purpose": "any maskable",
        }
        for size in (192, 512)
    ]
    described = {"name": "Vyre", "id": "/", "start_url": "/", "display": "standalone"}
    looks = {"theme_color": "#4f55d2", "background_color": "#4f55d2", "icons": icons}
    return JSONResponse(described | looks, media_type="application/manifest+json")


@area.page("/service-worker.js", public=True)
async def worker(visit: Visit) -> Response:
    """A service worker reaches only what lies beneath its own path."""
    return Response(_WORKER, media_type="text/javascript")
