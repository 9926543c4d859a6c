"""The daemon's figures, for Prometheus and the Health page. Only owners and admins read them."""

from vyre_adapters.content import once
from vyre_kernel.contract import (
    About,
    Args,
    Call,
    Download,
    JsonObject,
    Kind,
    Module,
    Vitals,
    iso_time,
)
from vyre_modules.metrics.figures import gather

module = Module("metrics", services={About, Vitals})


@module.tool(kind=Kind.READ, resource="metrics", named_only=True)
async def export(call: Call, args: Args) -> Download:
    """Give the daemon's figures in Prometheus's text format. `GET /metrics` calls this."""
    from vyre_modules.metrics import prometheus

    text = prometheus.render(await gather(call), call.use(Vitals).tally)
    return Download("metrics.txt", prometheus.MEDIA_TYPE, once(text))


@module.tool(kind=Kind.READ, resource="metrics", person_only=True)
async def read(call: Call, args: Args) -> JsonObject:
    """Read the daemon's figures by name, and the time on its clock."""
    figures = await gather(call)
    return {"time": iso_time(call.now), "figures": {one.name: one.value for one in figures}}
