"""Finds the app's pages as a person does, by their links, and checks them against its routes."""

from html.parser import HTMLParser
from urllib.parse import parse_qsl, urlencode, urljoin, urlsplit

from starlette.routing import compile_path

from tests.web.looks import NOWHERE
from vyre_web.area import discover

ROUTES = {page.path: compile_path(page.path)[0] for area in discover() for page in area.pages}
NOT_PAGES = {
    *("/chats/{id}/changes", "/chats/{id}/files", "/chats/{id}/images/{file}", "/chats/{id}/log"),
    *("/holds/{id}/card", "/manifest.webmanifest", "/next", "/service-worker.js", "/waiting"),
}
ENTRANCES = {
    path[1:].replace("/", "-"): path
    for path in ("/sign-in", "/join", "/recover", "/setup", "/phone/join")
}
_CHOOSES_A_VIEW, _ONLY_ORDERS = ("tab", "view"), ("sort", "desc")


class _Links(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.found = []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        if tag == "a" and (target := dict(attributes).get("href")):
            self.found.append(target)


def route_of(address):
    path = urlsplit(address).path
    return next((route for route, pattern in ROUTES.items() if pattern.match(path)), None)


def kind_of(address):
    """The same name for addresses that differ only in the thing that they show."""
    route, parts = route_of(address) or "/unknown", urlsplit(address)
    words = parts.path if route == "/connections/new/{type}" else route
    query = [pair for pair in parse_qsl(parts.query) if pair[0] not in _ONLY_ORDERS]
    asked = [value if name in _CHOOSES_A_VIEW else name for name, value in query]
    names = (word.strip("{}").removesuffix(":int") for word in [*words.split("/"), *asked])
    return "-".join(filter(None, names)) or "needs-you"


def follow_links(person, *starts, of_a_kind=1):
    """The first address of each kind that links lead to, and each link that is refused."""
    pages, refused, taken = {}, [], {kind_of(start): {start} for start in starts}
    ahead = [(start, "the start") for start in ("/", *starts)]
    for address, source in ahead:
        reply = person.http.get(address, follow_redirects=True)
        if not reply.is_success:
            refused.append(f"{source} links to {address}, which answers {reply.status_code}")
            continue
        if route_of(address) not in NOT_PAGES:
            pages.setdefault(kind_of(address), address)
        for link in _Links(reply.text).found:
            target = urljoin(address, link.removeprefix(person.daemon.url)).partition("#")[0]
            if target.startswith("/") and not target.startswith("/v1/") and target != "/":
                alike = taken.setdefault(kind_of(target), set())
                if target not in alike and len(alike) < of_a_kind:
                    alike.add(target)
                    ahead.append((target, address))
    return pages, refused


def furnished_pages(space):
    """The owner's pages by name: those that links lead to, and those that nothing links to."""
    things = space.things
    fullest = [
        *(f"/chats/{things.chat}", f"/tasks/{things.task}", f"/files/{things.file}"),
        *(f"/projects/{things.project}{tab}" for tab in ("", "/files", "/settings")),
        *(f"/flows/welcome-client{tab}" for tab in ("", "/runs", "/versions", "/edit")),
        *(f"/workspaces/{things.workspace}", f"/runs/{things.run}", "/sites/opening-hours"),
        *(
            f"/records/{things.clients}",
            "/connections/shop",
            "/connections/shop/change",
            "/vault/maps-key",
        ),
        *("/connections/wiki/tools", f"/agents/{things.agent}", f"/files/{things.template}/fill"),
    ]
    unlinked = {
        "binned-record": f"/records/{things.former}",
        "connection-link": "/connections/calendar",
        "project-without-remote": f"/projects/{things.long_project}/settings",
        "rejected": f"/holds/{things.rejected}",
        "waiting-run": f"/runs/{things.waiting_run}",
        "callback": "/connections/shop/callback",
        "consent": f"/oauth/authorize?{urlencode(things.consent)}",
        "failed-run": f"/runs/{things.failed_run}",
        "files-search": "/files/search?q=offer",
        "folder": f"/files/{things.folder}",
        "move": "/move",
        "not-found": NOWHERE,
        "record": f"/records/{things.client}",
    }
    linked, refused = follow_links(space.owner, *fullest)
    assert refused == []
    cards = {f"card-{name}": f"/holds/{hold['id']}" for name, hold in things.holds.items()}
    return {"pair": f"/pair/{things.pairing}"} | linked | unlinked | cards  # A pairing soon lapses.
