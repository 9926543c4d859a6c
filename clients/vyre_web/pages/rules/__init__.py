"""The rules, the switch that pauses every agent, and the explanation of a decision."""

from starlette.responses import Response

from vyre_web.area import Area, Item, Nav, Section
from vyre_web.visit import Visit
from vyre_web.wording import by_id

area = Area(
    nav=[Nav("Rules", "/rules", Section.SPACE, 15, "shield", "rules.list")],
    cards={"rule": "rules/card.html"},
)


@area.page("/rules")
async def rules(visit: Visit) -> Response:
    names = by_id(await visit.listed("team.directory", "names"))
    return await visit.page("rules/list.html", names=names, **await visit.call("rules.list"))


@area.page("/why/{decision}")
async def why(visit: Visit) -> Response:
    told = await visit.call("rules.why", decision=visit.path["decision"])
    return await visit.page("rules/why.html", told=told)


@area.waiting(tool="rules.list")
async def endings(visit: Visit) -> list[Item]:
    return [
        Item(rule["id"], rule["ends"], "rules/ending.html", rule)
        for rule in (await visit.call("rules.list"))["rules"]
        if rule["ends"]
    ]
