"""Types of record: their table, board, fields, shares and imports, and each record's own page."""

from starlette.responses import Response

from vyre_kernel.errors import Invalid
from vyre_kernel.values import JsonObject
from vyre_web.area import Area, Nav, Section
from vyre_web.visit import Visit

area = Area(
    nav=[Nav("Records", "/records", Section.WORK, 40, "table", "records.types")],
    cards={"records.share": "records/share_card.html", "records.erase": "records/erase_card.html"},
)

_LANE, _LANES = 20, 20


async def _type(visit: Visit, named: str | None = None) -> JsonObject:
    found = await visit.call("records.types", type=named or visit.path["type"])
    return dict(found["types"][0])


async def _types(visit: Visit) -> dict[str, str]:
    return {kind["id"]: kind["name"] for kind in (await visit.call("records.types"))["types"]}


def _selection(visit: Visit) -> JsonObject:
    field, op = visit.query("field"), visit.query("op") or "eq"
    return {
        "type": visit.path["type"],
        "search": visit.query("q") or "",
        "where": [{"field": field, "op": op, "value": visit.query("value")}] if field else [],
        "binned": bool(visit.query("bin")),
    }


@area.page("/records")
async def types(visit: Visit) -> Response:
    return await visit.page("records/types.html", **await visit.call("records.types"))


@area.page("/records/import")
async def import_(visit: Visit) -> Response:
    named = visit.query("type")
    return await visit.page("records/import.html", kind=named and await _type(visit, named))


@area.page("/records/{type}")
async def table(visit: Visit) -> Response:
    if visit.path["type"].startswith("r_"):
        return await _record(visit, visit.path["type"])
    order = {"sort": visit.query("sort"), "descending": bool(visit.query("desc"))}
    kind, asked = await _type(visit), _selection(visit) | order
    try:
        page = await visit.call("records.list", **asked, cursor=visit.query("cursor"))
        fault = None
    except Invalid as error:
        page, fault = {"records": [], "cursor": None}, str(error).partition(": ")[2]
    return await visit.page("records/table.html", kind=kind, asked=asked, fault=fault, **page)


async def _record(visit: Visit, named: str) -> Response:
    record = await visit.call("records.get", id=named)
    before = visit.query("cursor") or ""
    past = await visit.call(
        "records.history", id=named, before=int(before) if before.isdecimal() else None
    )
    kind = await _type(visit, record["type_id"])
    return await visit.page("records/record.html", kind=kind, record=record, **past)


@area.page("/records/{type}/board")
async def board(visit: Visit) -> Response:
    kind, lanes = await _type(visit), []
    choices = {field["key"]: field for field in kind["fields"] if field["kind"] == "choice"}
    by = choices.get(visit.query("by") or "") or next(iter(choices.values()), None)
    if by:
        groups = (await visit.call("records.count", type=kind["id"], by=by["key"]))["groups"]
        counts = {group["value"]: group["count"] for group in groups}
        for value in [*by["choices"][:_LANES], *([None] if None in counts else [])]:
            where = [{"field": by["key"], "op": "eq" if value else "empty", "value": value}]
            page = await visit.call("records.list", type=kind["id"], where=where, limit=_LANE)
            lanes.append({"value": value, "count": counts.get(value, 0), **page})
    return await visit.page("records/board.html", kind=kind, by=by, choices=choices, lanes=lanes)


@area.page("/records/{type}/fields")
async def fields(visit: Visit) -> Response:
    return await visit.page(
        "records/fields.html", kind=await _type(visit), names=await _types(visit)
    )


@area.page("/records/{type}/sharing")
async def sharing(visit: Visit) -> Response:
    kind = await _type(visit)
    found = await visit.call("records.shares", type=kind["id"])
    return await visit.page("records/sharing.html", kind=kind, **found)
