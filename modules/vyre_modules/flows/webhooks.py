"""Deliveries from outside. Each enters the door as its Flow's webhook, under the Flow's person."""

from collections.abc import Mapping
from hashlib import sha256

from starlette.requests import Request
from starlette.responses import JSONResponse, Response

from vyre_adapters.untrusted_json import parse_untrusted
from vyre_kernel.contract import (
    About,
    Access,
    Args,
    Call,
    Chain,
    Flows,
    FlowVersion,
    Gateway,
    Identity,
    JsonObject,
    Kind,
    NotFound,
    Principal,
    Row,
    limits,
)
from vyre_modules.flows.manifest import FLOWS, module

BODY_BYTES = limits.MIB
_PATH = "/v1/webhooks/{flow}"


def _link(flow: str) -> str:
    return f"webhook:{flow}"


def _url(call: Call, flow: str) -> str:
    return call.use(About).url + _PATH.format(flow=flow)


def view(call: Call, version: FlowVersion) -> JsonObject:
    return {"url": _url(call, version.flow), "refused": version.refused}


async def open_for(call: Call, flow: Row) -> str:
    """Gives the address, which is the same for every version."""
    identity, link = call.use(Identity), _link(flow["id"])
    if link not in identity.principals:
        name, resource = f"Webhook of {flow['name']}", f"{FLOWS}/{flow['id']}/deliveries"
        await identity.save(call, Principal(link, name, flow["person"], (), {}, call.now))
        await call.use(Access).give(call, link, [Kind.WRITE], resource)
    return _url(call, flow["id"])


async def close_for(call: Call, flow: str) -> None:
    await call.use(Identity).revoke(call, _link(flow))


class Delivery(Args):
    flow: str
    key: str
    body: object


@module.tool(
    kind=Kind.WRITE, resource="flows/{flow}/deliveries", internal=True, most_bytes=2 * BODY_BYTES
)
async def deliver(call: Call, args: Delivery) -> JsonObject:
    """Start a run with a delivery whose signature has been checked."""
    engine = call.use(Flows)
    version = await engine.versions.current(call, args.flow)
    if version is None or version.trigger.webhook is None:
        raise NotFound("the webhook was turned off meanwhile")
    await engine.runs.start(call, version, "webhook", {"body": args.body}, f"webhook {args.key}")
    return {}


@module.route(_PATH, "POST", most_bytes=BODY_BYTES)
async def receive(gateway: Gateway, request: Request) -> Response:
    """A bad signature is answered as an unknown address is, and reaches neither door nor log."""
    engine, flow = gateway.use(Flows), request.path_params["flow"]
    raw = await request.body()
    version = engine.versions.live.get(flow)
    hook = version and version.trigger.webhook
    if not (version and hook and engine.is_signed(version, request.headers, raw)):
        raise NotFound("no such webhook, or a bad signature")
    body = parse_untrusted(raw)
    key = sha256(_identity(hook.style, request.headers, body) or raw).hexdigest()
    chain = Chain((version.person, _link(flow)))
    await gateway.call(chain, "flows.deliver", {"flow": flow, "key": key, "body": body})
    return JSONResponse({"received": True})


def _identity(style: str, headers: Mapping[str, str], body: object) -> bytes | None:
    """What a sender's retries share, and the signature covers. GitHub signs only the body."""
    if style == "standard":
        return headers["webhook-id"].encode()
    if style == "stripe" and isinstance(body, dict) and isinstance(body.get("id"), str):
        return str(body["id"]).encode()
    return None
