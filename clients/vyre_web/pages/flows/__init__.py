"""Flows: drawn, edited, compared, and followed run by run."""

from starlette.responses import Response

from vyre_kernel.errors import Invalid, NotFound
from vyre_web.area import Area, Item, Nav, Section
from vyre_web.visit import Visit

area = Area(
    nav=[Nav("Flows", "/flows", Section.WORK, 60, "flow", "flows.list")],
    cards={"flow": "flows/card.html", "flow_removal": "flows/removal_card.html"},
)

_BLANK = """name: my-flow
description: Say what it is for.

steps:
  - id: greeting
    call: system.echo
    with:
      text: Hello
"""


def _number(visit: Visit, name: str) -> int | None:
    given = visit.query(name)
    if given and not (given.isdecimal() and len(given) < 10):
        raise Invalid(f"{name}: give a version's number")
    return int(given) if given else None


@area.page("/flows")
async def flows(visit: Visit) -> Response:
    found, examples = await visit.call("flows.list"), []
    if await visit.may("flows.reference") and not any(one["yours"] for one in found["flows"]):
        examples = (await visit.call("flows.reference"))["examples"]
    return await visit.page("flows/list.html", examples=examples, **found)


@area.page("/flows/new")
async def new(visit: Visit) -> Response:
    reference = await visit.call("flows.reference")
    texts = {example["name"]: example["text"] for example in reference["examples"]}
    text = texts.get(visit.query("example"), _BLANK)
    return await visit.page("flows/edit.html", flow=None, text=text, events=reference["events"])


@area.page("/flows/{flow}/edit")
async def edit(visit: Visit) -> Response:
    flow = await visit.call("flows.get", flow=visit.path["flow"], version=_number(visit, "version"))
    if not flow["yours"]:
        raise NotFound("only its own person edits a Flow")
    events = (await visit.call("flows.reference"))["events"]
    return await visit.page("flows/edit.html", flow=flow, text=flow["text"], events=events)


@area.page("/flows/{flow}")
async def one(visit: Visit) -> Response:
    flow = await visit.call("flows.get", flow=visit.path["flow"], version=_number(visit, "version"))
    return await visit.page("flows/flow.html", flow=flow)


@area.page("/flows/{flow}/versions")
async def versions(visit: Visit) -> Response:
    flow = await visit.call("flows.get", flow=visit.path["flow"])
    chosen = {name: _number(visit, name) for name in ("version", "against")}
    compared = await visit.call("flows.diff", flow=flow["id"], **chosen)
    found = await visit.call("flows.versions", flow=flow["id"])
    return await visit.page("flows/versions.html", flow=flow, compared=compared, **found)


@area.page("/flows/{flow}/runs")
async def runs(visit: Visit) -> Response:
    flow = await visit.call("flows.get", flow=visit.path["flow"])
    chosen = {name: visit.query(name) for name in ("state", "cursor")}
    found = await visit.call("flows.runs", flow=flow["id"], **chosen)
    return await visit.page("flows/runs.html", flow=flow, **found)


@area.page("/runs/{id}")
async def run(visit: Visit) -> Response:
    chosen = {name: visit.query(name) for name in ("path", "cursor")}
    found = await visit.call("flows.run", id=visit.path["id"], **chosen)
    return await visit.page("flows/run.html", run=found)


@area.waiting(tool="flows.waiting", stream="flows.watch")
async def waiting(visit: Visit) -> list[Item]:
    found = await visit.call("flows.waiting")
    return [
        *(Item(one["id"], one["asked"], "flows/question.html", one) for one in found["questions"]),
        *(
            Item(one["flow"], f"{one['failed']} {one['ended']}", "flows/failure.html", one)
            for one in found["failures"]
        ),
    ]
