"""What waits for a person, and each hold's own page."""

from starlette.responses import PlainTextResponse, Response

from vyre_web.area import Area, Nav, Section
from vyre_web.visit import Visit

area = Area(nav=[Nav("Needs you", "/", Section.INBOX, 0, "inbox", "system.status")])


@area.page("/")
async def needs_you(visit: Visit) -> Response:
    tools = await visit.tools()
    holds, cursor = [], None
    if "gate.list" in tools:
        states = ["held", "unknown"]
        page = await visit.call("gate.list", state=states, mine=True, cursor=visit.query("cursor"))
        holds, cursor = page["holds"][::-1], page["cursor"]  # New ones arrive at the end.
    streams = {"gate.watch", *(source.stream for source in visit.site.sources if source.stream)}
    return await visit.page(
        "needs_you/queue.html",
        holds=holds,
        cursor=cursor,
        items=await visit.items(),
        streams=" ".join(sorted(streams & tools.keys())),
        steps=None if holds else await visit.unless_ruled_out(_first_steps(visit)),
    )


async def _first_steps(visit: Visit) -> dict[str, bool] | None:
    """Which steps of the guide are done, or None if the person has no use for it."""
    needed = {"gate.request", "mailbox.list", "keys.list", "connections.list", "connections.add"}
    if not needed <= (await visit.tools()).keys():
        return None
    connections = (await visit.call("connections.list"))["connections"]
    steps = {
        "agent": bool((await visit.call("keys.list"))["keys"]),
        "connection": any(connection["type"] != "mailbox" for connection in connections),
    }
    if all(steps.values()):
        return None
    return {**steps, "message": bool((await visit.call("mailbox.list", limit=1))["messages"])}


@area.page("/waiting")
async def waiting(visit: Visit) -> Response:
    return PlainTextResponse(str(await visit.waiting() or ""))


@area.page("/holds/{id}")
async def hold(visit: Visit) -> Response:
    found = await visit.call("gate.get", id=visit.path["id"])
    return await visit.page("needs_you/hold.html", hold=found)


@area.page("/holds/{id}/card")
async def card(visit: Visit) -> Response:
    found = await visit.call("gate.get", id=visit.path["id"])
    return await visit.fragment("needs_you/dialog.html", hold=found)
