"""The team, what is shared, and a person's own account. The browser makes each one-time code."""

from starlette.responses import Response

from vyre_kernel.errors import NotFound
from vyre_web.area import Area, Item, Nav, Section
from vyre_web.pages.team.resources import shareable
from vyre_web.visit import Visit

area = Area(
    nav=[
        Nav("Team", "/team", Section.SPACE, 10, "people", "team.people"),
        Nav("Your account", "/account", Section.SPACE, 90, "person", "passkeys.list"),
    ],
    cards={"team": "team/card.html"},
)


@area.page("/team")
async def people(visit: Visit) -> Response:
    found = {"invitations": [], **await visit.call("team.people")}
    if await visit.may("team.invitations"):
        found |= await visit.call("team.invitations")
    return await visit.page("team/people.html", known=await shareable(visit), **found)


@area.page("/team/groups")
async def groups(visit: Visit) -> Response:
    return await visit.page("team/groups.html", **await visit.call("team.people"))


@area.page("/team/shares")
async def shares(visit: Visit) -> Response:
    """Another area links here with `?resource=` to share one thing."""
    found = await visit.call("team.shares", resource=visit.query("resource"))
    found |= await visit.call("team.directory")
    known, asked = await shareable(visit), visit.query("resource") or ""
    if asked.startswith("files/") and asked not in known:
        reading = visit.call("files.get", id=asked.rpartition("/")[2])
        if file := await visit.unless_ruled_out(reading):
            known[file["resource"]] = file["name"]
    return await visit.page("team/shares.html", known=known, **found)


@area.page("/team/people/{id}")
async def person(visit: Visit) -> Response:
    for one in (await visit.call("team.people"))["people"]:
        if one["id"] == visit.path["id"]:
            found = await visit.call("team.devices", person=one["id"])
            found |= await visit.call("team.shares", to=one["id"])
            passkeys = visit.call("passkeys.list", person=one["id"])
            found["theirs"] = await visit.unless_ruled_out(passkeys)
            return await visit.page(
                "team/person.html", one=one, known=await shareable(visit), **found
            )
    raise NotFound("no such person")


@area.page("/account")
async def account(visit: Visit) -> Response:
    found = await visit.call("passkeys.list") | await visit.call("team.devices")
    return await visit.page("team/account.html", **found)


@area.page("/pair/{request}")
async def pair(visit: Visit) -> Response:
    request = visit.path["request"]
    offer = await visit.call("team.pairing", request=request)
    return await visit.page("team/pair.html", request=request, **offer)


@area.waiting(tool="team.recoveries")
async def recoveries(visit: Visit) -> list[Item]:
    return [
        Item(f"recovery-{one['person']}", one["opens"], "team/recovery.html", one)
        for one in (await visit.call("team.recoveries"))["recoveries"]
    ]
