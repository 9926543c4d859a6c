"""A session's hold shows as a card in its chat, and the decision comes back as a turn.

A job's decision goes to whoever started the job, who chooses when it takes its next turn.
"""

from vyre_kernel.contract import Chain, Event, Gateway, Holds, Identity, ModuleWork, from_json
from vyre_modules.threads import access, journal, talk
from vyre_modules.threads.manifest import module

_TOLD = {
    "hold.done": "was approved, and is done.",
    "hold.settled_done": "is done: a person has confirmed that it happened.",
    "hold.rejected": "was rejected. Do not ask again unless you are told to.",
    "hold.expired": "expired with no decision.",
    "hold.returned": "was approved, but did not happen. It waits for a new approval.",
    "hold.doubted": "was approved, and may or may not have happened. Do not ask again.",
}


@module.on("hold.prepared", "hold.withdrawn", "hold.settled_held", *_TOLD)
async def tell_the_chat(work: ModuleWork, event: Event) -> None:
    reading, hold_id = work.use(Gateway).work(writable=False), event.resource.partition("/")[2]
    hold = await work.use(Holds).get(reading, hold_id)  # Most holds are no chat's.
    chain = Chain(tuple(from_json(hold["chain"])))
    session = work.use(Identity).principals.get(chain.last("session") or "")
    if session is None or "thread" not in session.details:
        return
    thread, facts = session.details["thread"], event.data or {}
    title = from_json(hold["content"])["title"]
    card = {"type": "hold", "id": hold_id, "title": title, "state": facts.get("state", "held")}
    journal.append(work, thread, [card])
    if event.type not in _TOLD:
        return
    seats = await work.db.rows("SELECT * FROM thread_seats WHERE id = ?", session.details["seat"])
    text = f"Your request “{title}” ({hold_id}) {_TOLD[event.type]}"
    if hold["revised_by"]:
        text += " A person changed it first."
    if note := facts.get("note"):
        text += f" Their note: {note}\n"
    # What an outside service answered is no message from Vyre, so it comes as a tool's result.
    text += " gate_get gives its exact content, and its result or error."
    if not seats:
        return
    if (await access.row_of(work, thread))["purpose"]:
        settled = event.type not in ("hold.returned", "hold.doubted")
        work.emit("job.decided", event.resource, thread=thread, text=text, settled=settled)
    else:
        asker = [link for link in chain.lasting.links if link != session.id]
        await talk.enqueue(
            work, thread, seats, asker, {"author": talk.VYRE, "text": text, "hold": card}
        )
