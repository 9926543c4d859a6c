"""How the daemon is doing, for owners and admins."""

from starlette.responses import Response

from vyre_kernel.blobs import FREE_BYTES
from vyre_kernel.values import iso_time
from vyre_web.area import Area, Nav, Section
from vyre_web.visit import Visit

area = Area(nav=[Nav("Health", "/health", Section.SPACE, 82, "chart", "metrics.read")])


@area.page("/health")
async def health(visit: Visit) -> Response:
    read = await visit.call("metrics.read")
    dates = {
        name.removesuffix("_timestamp_seconds"): iso_time(int(seconds * 1000))
        for name, seconds in read["figures"].items()
        if name.endswith("_timestamp_seconds") and seconds
    }
    return await visit.page("health/health.html", **read, dates=dates, reserve=FREE_BYTES)
