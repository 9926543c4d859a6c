"""Keys for outside agents. The browser makes each key, and the daemon gets only its hash."""

import json
import tomllib
from pathlib import Path

from starlette.responses import Response

from vyre_kernel.errors import NotFound
from vyre_kernel.values import JsonObject
from vyre_web.area import Area, Nav, Section
from vyre_web.visit import Visit

area = Area(
    nav=[Nav("Agents' keys", "/keys", Section.AGENTS, 50, "key", "keys.add")],
    cards=dict.fromkeys(("keys.add", "keys.update"), "keys/card.html"),
)

# Found by its path, as the daemon imports none of the CLI.
_CLIENTS_FILE = Path(__file__).parents[3] / "vyre" / "agent_clients.toml"
_CLIENTS = tomllib.loads(_CLIENTS_FILE.read_text("utf-8"))
_LABELS = {name: f"{how['do']} {how.get('file', 'this')}" for name, how in _CLIENTS.items()}


async def offered_tools(visit: Visit) -> dict[str, list[JsonObject]]:
    """The tools that an agent can have, by the first part of their names."""
    groups: dict[str, list[JsonObject]] = {}
    for name, tool in sorted((await visit.tools()).items()):
        if not tool["person_only"]:
            groups.setdefault(name.partition(".")[0], []).append(tool)
    return groups


@area.page("/keys")
async def keys(visit: Visit) -> Response:
    listed = await visit.call("keys.list")
    return await visit.page(
        "keys/list.html",
        groups=await offered_tools(visit),
        labels=_LABELS,
        clients=json.dumps(_CLIENTS),
        **listed,
    )


@area.page("/keys/{agent}")
async def tools(visit: Visit) -> Response:
    for key in (await visit.call("keys.list"))["keys"]:
        if key["agent"] == visit.path["agent"]:
            return await visit.page("keys/tools.html", groups=await offered_tools(visit), key=key)
    raise NotFound("no such agent")
