"""Records what a turn changes in the workspace. A turn that only talks costs no snapshot."""

import asyncio

from vyre_kernel.contract import Chain, Gateway, JsonObject, NotFound, Row, VyreError


async def take(gateway: Gateway, thread: Row, label: str | None) -> list[JsonObject]:
    """The frames that tell what has changed since the last snapshot."""
    owner, arguments = Chain((thread["owner"],)), {"workspace": thread["workspace"]}
    if label:
        arguments["label"] = label
    try:
        taken = (await gateway.call(owner, "workspaces.snapshot", arguments)).result or {}
    except NotFound:
        return []
    except VyreError as error:
        return [{"type": "notice", "message": f"The changes were not recorded. {error}"}]
    return [{"type": "changes", **taken}] if taken["snapshot"] else []


class Baseline:
    """Before a turn's first tool runs, sets aside the edits that people have made by hand."""

    def __init__(self, gateway: Gateway, thread: Row, turn: str) -> None:
        self._gateway, self._thread, self._turn = gateway, thread, turn
        self._taking: asyncio.Task[None] | None = None

    async def __call__(self) -> None:
        self._taking = self._taking or self._gateway.start(self._take())
        await asyncio.shield(self._taking)

    async def _take(self) -> None:
        await take(self._gateway, self._thread, None)
        async with self._gateway.work() as work:
            work.db.later("UPDATE thread_turns SET used_tools = 1 WHERE id = ?", self._turn)
