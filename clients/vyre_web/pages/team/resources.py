"""The names of the things that can be shared."""

from vyre_web.visit import Visit


async def shareable(visit: Visit) -> dict[str, str]:
    """By resource, those that the person can see."""
    known = {}
    for project in await visit.listed("projects.list", "projects"):
        known[f"projects/{project['id']}"] = project["name"]
    for kind in await visit.listed("records.types", "types"):
        known[f"records/{kind['id']}"] = f"Records: {kind['name']}"
    for folder in await visit.listed("files.folders", "folders", limit=1000):
        known[folder["resource"]] = folder["path"]
    for site in await visit.listed("publish.list", "sites"):
        known[site["resource"]] = f"Site: {site['name']}"
    for flow in await visit.listed("flows.list", "flows"):
        known[f"flows/{flow['id']}"] = f"Flow: {flow['name']}"
    return known
