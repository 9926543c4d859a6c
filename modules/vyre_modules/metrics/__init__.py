"""The daemon's figures, for Prometheus and the Health page. Only owners and admins read them."""

from vyre_adapters.content import once
from vyre_kernel.contract import Args, Call, Download, JsonObject, Kind, Module, Vitals, iso_time

module = Module("metrics", services={Vitals})


@module.tool(kind=Kind.READ, resource="metrics", named_only=True)
async def export(call: Call, args: Args) -> Download:
    """Give the daemon's figures in Prometheus's text format. `GET /metrics` calls this."""
    from vyre_modules.metrics import prometheus

    vitals = call.use(Vitals)
    text = prometheus.render(await vitals.figures(), vitals.commits())
    return Download("metrics.txt", prometheus.MEDIA_TYPE, once(text))


@module.tool(kind=Kind.READ, resource="metrics", person_only=True)
async def read(call: Call, args: Args) -> JsonObject:
    """Read the daemon's figures by name, and the time on its clock."""
    figures = await call.use(Vitals).figures()
    return {"time": iso_time(call.now), "figures": {one.name: one.value for one in figures}}
