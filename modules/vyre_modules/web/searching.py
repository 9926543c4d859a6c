"""Searches the web through a connection, and vouches for the addresses that come back."""

from typing import Annotated

from pydantic import Field

from vyre_kernel.contract import Args, Call, JsonObject, Kind, Line
from vyre_modules.web import settings
from vyre_modules.web.manifest import PAGES, module
from vyre_modules.web.reading import read_html
from vyre_modules.web.vouching import Vouched, readable


class Query(Args):
    query: Annotated[Line, Field(min_length=1, max_length=400)]
    """What to search for. It goes to the search engine."""
    count: Annotated[int, Field(ge=1, le=20)] = 10


@module.tool(kind=Kind.READ, resource=PAGES, also=[(Kind.READ, "connections/search")])
async def search(call: Call, args: Query) -> JsonObject:
    """Search the web. Each result's address can then be read with web.fetch."""
    settings.current(call)
    found = await call.call("connections.search", args.model_dump())
    for result in found["results"]:
        for field in ("title", "snippet"):
            text = result[field]
            result[field] = (read_html(text, "").text if found["html"] else text).strip()
    call.use(Vouched).add(call.chain, readable(result["url"] for result in found["results"]))
    return {"results": found["results"]}
