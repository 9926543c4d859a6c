"""Searches the web through the engine that an admin chose."""

from typing import Annotated, Any
from urllib.parse import urlencode

from pydantic import Field

from vyre_adapters.http import JSON, HttpClient, Login
from vyre_kernel.contract import Args, Call, Conflict, Egress, JsonObject, Kind, Line, Upstream
from vyre_modules.web import settings
from vyre_modules.web.manifest import PAGES, module
from vyre_modules.web.reading import read_html
from vyre_modules.web.vouching import Vouched, readable

_ADVICE = {
    401: "Check its key.",
    403: "Check its key, and that a SearXNG lists json under search.formats.",
    422: "Check its key.",
    429: "Its rate limit is reached. Wait, then search again.",
}


class Query(Args):
    query: Annotated[Line, Field(min_length=1, max_length=400)]
    """What to search for. It goes to the search engine."""
    count: Annotated[int, Field(ge=1, le=20)] = 10


@module.tool(kind=Kind.READ, resource=PAGES)
async def search(call: Call, args: Query) -> JsonObject:
    """Search the web. Each result's address can then be read with web.fetch."""
    current = settings.current(call)
    if (engine := current.search) is None:
        raise Conflict("No search engine is set. An admin sets one with `vyre web enable`.")
    call.refuse_secrets(args.query.encode(), "query")
    brave = engine.engine == "brave"
    if brave:
        target = "/res/v1/web/search?" + urlencode({"q": args.query, "count": args.count})
        headers = {"X-Subscription-Token": engine.key or ""}
    else:
        target = "/search?" + urlencode({"q": args.query, "format": "json"})
        headers = {"Authorization": f"Bearer {engine.key}"} if engine.key else {}
    permit = await call.use(Egress).for_channel(call, settings.SEARCH)
    login = Login(headers=headers, authority=current.ca if permit.private else None)
    reply = await call.use(HttpClient).request(
        permit, "GET", engine.base + target, headers={"Accept": JSON}, login=login
    )
    if (status := reply["status"]) != 200:
        raise Upstream(f"The search engine answered {status}. {_ADVICE.get(status, '')}".strip())
    results = _results(reply["body"], brave)[: args.count]
    call.use(Vouched).add(call.chain, readable(result["url"] for result in results))
    return {"results": results}


def _results(body: Any, brave: bool) -> list[dict[str, str]]:
    """Brave leaves `web` out when it finds nothing, and marks matches up in HTML."""
    try:
        found = body.get("web", {}).get("results", []) if brave else body["results"]
        results = [
            {
                "title": _plain(item.get("title") or "", brave),
                "url": item["url"],
                "snippet": _plain(item.get("description" if brave else "content") or "", brave),
            }
            for item in found[:100]
            if isinstance(item.get("url"), str)
        ]
    except (AttributeError, KeyError, TypeError):
        raise Upstream("The search engine's answer is not in the form that it should be.") from None
    return results


def _plain(text: str, is_html: bool) -> str:
    return (read_html(text[:2000], "").text if is_html else text[:2000]).strip()
