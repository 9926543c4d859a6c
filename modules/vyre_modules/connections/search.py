"""A search engine as a connection. It has no tools of its own: `web.search` goes through it."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal
from urllib.parse import urlencode

from pydantic import AfterValidator

from vyre_adapters.http import JSON, HttpClient
from vyre_kernel.contract import Args, Call, Conflict, JsonObject, Kind, Need, Upstream
from vyre_modules.connections import oauth
from vyre_modules.connections.directory import (
    Connection,
    Directory,
    as_linked,
    permit_for,
)
from vyre_modules.connections.http_settings import base_url
from vyre_modules.connections.manifest import module
from vyre_modules.connections.web_settings import Url, WebSettings

_ADVICE = {
    401: "Check its key.",
    403: "Check its key, and that a SearXNG lists json under search.formats.",
    422: "Check its key.",
    429: "Its rate limit is reached. Wait, then search again.",
}


class SearchSettings(WebSettings):
    family = "search"

    type: Literal["search"]
    engine: Literal["brave", "searxng"]
    base_url: Annotated[Url, AfterValidator(base_url)]

    def address(self) -> str:
        return self.base_url


class Query(Args):
    query: str
    count: int


async def _ask(
    call: Call, connection: Connection, settings: SearchSettings, args: Query
) -> JsonObject:
    call.refuse_secrets(args.query.encode(), "query")
    if brave := settings.engine == "brave":
        target = "/res/v1/web/search?" + urlencode({"q": args.query, "count": args.count})
    else:
        target = "/search?" + urlencode({"q": args.query, "format": "json"})
    await oauth.ensure_login(call, connection)
    login = as_linked(call, connection, settings).login()
    permit = await permit_for(call, connection)
    reply = await call.use(HttpClient).request(
        permit, "GET", settings.base_url + target, headers={"Accept": JSON}, login=login
    )
    if (status := reply["status"]) != 200:
        raise Upstream(f"The search engine answered {status}. {_ADVICE.get(status, '')}".strip())
    return {"results": _results(reply["body"], brave)[: args.count], "html": brave}


def _results(body: Any, brave: bool) -> list[dict[str, str]]:
    """Brave leaves `web` out when it finds nothing."""
    try:
        found = body.get("web", {}).get("results", []) if brave else body["results"]
        return [
            {
                "title": str(item.get("title") or "")[:2000],
                "url": item["url"],
                "snippet": str(item.get("description" if brave else "content") or "")[:2000],
            }
            for item in found[:100]
            if isinstance(item.get("url"), str)
        ]
    except (AttributeError, KeyError, TypeError):
        raise Upstream("The search engine's answer is not in the form that it should be.") from None


async def check(call: Call, connection: Connection, settings: SearchSettings) -> None:
    await _ask(call, connection, settings, Query(query="test", count=1))


def _chosen(call: Call) -> tuple[Connection, SearchSettings]:
    """The first by name that the chain may use."""
    for _, one in sorted(call.use(Directory).by_name.items()):
        if isinstance(one.settings, SearchSettings) and call.may(Need(Kind.READ, one.resource)):
            return one, one.settings
    raise Conflict(
        "You have no search engine. An admin adds one with `vyre connections add preset brave`"
        " or `searxng`, or shares one."
    )


async def _the_engine(call: Call, args: Query) -> Sequence[Need]:
    return [Need(Kind.READ, _chosen(call)[0].resource)]


@module.tool(kind=Kind.READ, resource="connections/search", needs=_the_engine, internal=True)
async def search(call: Call, args: Query) -> JsonObject:
    """Ask a search engine. `html` says whether its titles and snippets are marked up."""
    return await _ask(call, *_chosen(call), args)
