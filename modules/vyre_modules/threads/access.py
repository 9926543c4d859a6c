"""Who takes part in a chat, as the facts that grants are checked against."""

from collections.abc import Sequence
from typing import Annotated

from pydantic import Field, PlainSerializer

from vyre_kernel.contract import Args, Call, Id, Kind, ModuleWork, Need, NotFound, Row, Rows, Where

MESSAGE_CHARACTERS = 500_000

# The log says that something was said, and how much. The words stay in the chat, and go with it.
Unlogged = PlainSerializer(lambda words: f"({len(words)} long)", return_type=str)
Words = Annotated[str, Field(max_length=MESSAGE_CHARACTERS), Unlogged]

_READER = "? IN (SELECT person FROM thread_people WHERE thread = threads.id)"
ROWS = Rows("threads", "'threads/' || threads.id", {"reader": _READER})


class OneThread(Args):
    id: Id
    """The chat."""


async def row_of(work: ModuleWork, thread: str) -> Row:
    if not (found := await work.db.few("SELECT * FROM threads WHERE id = ?", thread)):
        raise NotFound("no such chat")
    return found[0]


async def need_of(work: ModuleWork, action: str, thread: str, *, owning: bool = False) -> Need:
    rows = await work.db.few(
        """SELECT owner, person, writes FROM threads JOIN thread_people ON thread = id
           WHERE id = ?""",
        thread,
    )
    if not rows:
        raise NotFound("no such chat")
    owner = rows[0]["owner"]
    writers = [owner] if owning else [row["person"] for row in rows if row["writes"]]
    facts = {"owner": owner, "reader": [row["person"] for row in rows], "writer": writers}
    return Need(action, f"threads/{thread}", facts)


def mine(call: Call, *, writing: bool = False) -> Where:
    """An admin may open any chat, but lists and searches only those that they take part in."""
    sql, parameters = call.readable(ROWS)
    taking_part = (
        "threads.id IN (SELECT thread FROM thread_people WHERE person = ? AND writes >= ?)"
    )
    return Where(f"{taking_part} AND {sql}", (call.chain.person, writing, *parameters))


async def the_thread(call: Call, args: OneThread) -> Sequence[Need]:
    return [await need_of(call, call.tool.kind, args.id)]


async def own_thread(call: Call, args: OneThread) -> Sequence[Need]:
    return [await need_of(call, call.tool.kind, args.id, owning=True)]


async def writable_thread(call: Call, args: OneThread) -> Sequence[Need]:
    return [await need_of(call, Kind.WRITE, args.id)]
