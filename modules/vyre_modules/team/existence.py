"""Whether a resource exists, asked of its own module, so that nobody signs a share of nothing."""

from contextlib import suppress

from vyre_kernel.contract import Call, Invalid, NotFound, Toolbox
from vyre_modules.team.manifest import GETTERS


async def check(call: Call, resource: str, field: str) -> None:
    """What lies beneath a project, a Flow or the like is its module's affair."""
    kind, *ids = resource.split("/")
    tools = call.use(Toolbox).by_name.values()
    if kind not in {tool.reach.partition("/")[0] for tool in tools}:
        raise Invalid(f"{field}: Vyre has nothing under {kind}. Give a path such as projects/ID.")
    with suppress(NotFound, Invalid):
        if not ids or await _has(call, kind, ids):
            return
    raise Invalid(f"{field}: there is no {resource}. Give a path of ids, and not of names.")


async def _has(call: Call, kind: str, ids: list[str]) -> bool:
    path = "/".join([kind, *ids])
    match kind:
        case "connections":
            found = await call.call("connections.list", {})
            known = [one.get("resource", "") for one in found["connections"]]
            operations = [tool.reach for tool in call.use(Toolbox).by_name.values()]
            return any(f"{one}/".startswith(f"{path}/") for one in (*known, *operations))
        case "files":
            found = await call.call("files.get", {"id": ids[-1]})
            return bool(found["resource"] == path)
        case "providers" if ids[0] == "accounts" and ids[1:]:
            found = await call.call("providers.list", {})
            return any(one["id"] == ids[1] for one in found["accounts"])
        case "records":
            found = await call.call("records.types", {"type": ids[0]})
            return any(one["id"] == ids[0] for one in found["types"])
        case "sites":
            found = await call.call("publish.list", {})
            return any(one["resource"] == f"sites/{ids[0]}" for one in found["sites"])
        case "vault":
            return bool(await call.call("vault.versions", {"name": ids[0]}))
        case "workspaces":
            found = await call.call("workspaces.list", {})
            return any(one["id"] == ids[0] for one in found["workspaces"])
        case _ if kind in GETTERS:
            tool, argument = GETTERS[kind]
            return bool((await call.call(tool, {argument: ids[0]}))["id"] == ids[0])
    return True
