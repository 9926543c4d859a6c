"""What the metrics say of chats."""

from vyre_kernel.contract import Figure, ModuleWork
from vyre_modules.threads.manifest import module
from vyre_modules.threads.rooms import Rooms


@module.measure
async def _figures(work: ModuleWork) -> list[Figure]:
    ((chats,),) = await work.db.rows("SELECT count(*) FROM threads WHERE NOT archived")
    awake = len(work.use(Rooms).open)
    return [
        Figure("chats", "Chats that are not archived.", chats),
        Figure("chats_awake", "Chats that have a turn or a provider running.", awake),
    ]
