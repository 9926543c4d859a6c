"""What whoever writes a Flow learns from: its schema, the events, and examples."""

import asyncio
from functools import cache
from pathlib import Path

from starlette.requests import Request
from starlette.responses import JSONResponse, Response

from vyre_kernel.contract import (
    Args,
    Call,
    FlowDefinition,
    Flows,
    Gateway,
    JsonObject,
    Kind,
    plan_from,
)
from vyre_modules.flows.manifest import (
    OWN,
    module,
)


@module.tool(kind=Kind.READ, resource=OWN)
async def reference(call: Call, args: Args) -> JsonObject:
    """Learn to write a Flow: its JSON Schema, the events that it can follow, and examples."""
    events = {name: event.description for name, event in call.use(Flows).events().items()}
    return {
        "schema": flow_schema(),
        "events": events,
        "examples": await asyncio.to_thread(_examples),
    }


def _examples() -> list[JsonObject]:
    found = []
    for path in sorted(Path(__file__).with_name("examples").glob("*.yaml")):
        flow = plan_from({"text": (text := path.read_text()), "flows": {}}).definition
        found.append({"name": flow.name, "description": flow.description, "text": text})
    return found


@cache
def flow_schema() -> JsonObject:
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    return dialect | FlowDefinition.model_json_schema() | {"title": "Vyre Flow"}


@module.route("/v1/flow.schema.json", "GET")
async def published_schema(gateway: Gateway, request: Request) -> Response:
    return JSONResponse(flow_schema())
