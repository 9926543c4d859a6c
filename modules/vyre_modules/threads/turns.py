"""What is stored when a turn begins, and when it is over."""

from vyre_kernel.contract import (
    Chain,
    Gateway,
    Row,
    from_json,
)
from vyre_modules.threads import briefing, journal, snapshots

_ANSWER_CHARACTERS = 2000

# How many other turns wait, how many questions do, and this one's last error.
_JOB = """SELECT (SELECT count(*) FROM thread_turns WHERE thread = ?1 AND id != ?2),
          (SELECT count(*) FROM thread_questions WHERE thread = ?1 AND deferred AND answer IS NULL),
          (SELECT body FROM thread_frames WHERE thread = ?1 AND n > ?3 AND type = 'error'
           ORDER BY n DESC LIMIT 1)"""

# -1 marks a provider that lost its conversation. Its next turn brings all of it.
_SEEN = """UPDATE thread_seats SET seen = CASE WHEN seen = -1 THEN 0 WHEN NOT ?3 THEN seen ELSE
           coalesce((SELECT max(id) FROM thread_passages WHERE thread = ?1), 0) END WHERE id = ?2"""


async def begin(gateway: Gateway, turn: Row, asker: Chain) -> None:
    async with gateway.work(asker) as work:
        begun = await work.db.execute(
            """UPDATE thread_turns SET state = 'begun' WHERE id = ? AND state = 'queued'
               RETURNING shown""",
            turn["id"],
        )
        for (shown,) in begun:
            if not shown:
                journal.show_message(work, turn["thread"], from_json(turn["message"]))
            seat = await work.db.row("SELECT * FROM thread_seats WHERE id = ?", turn["seat"])
            await journal.start_turn(work, turn["thread"], turn["id"], seat)


async def finish(
    gateway: Gateway, thread: Row, turn: Row, chain: Chain, failure: str | None
) -> None:
    reading, thread_id, turn_id = gateway.work(writable=False), thread["id"], turn["id"]
    outcome = "failed" if failure else turn["outcome"] or "interrupted"
    told = [{"type": "error", "message": failure}] if failure else []
    if turn["used_tools"]:
        told += await snapshots.take(gateway, thread, "A turn in the chat")
    whole, closing = await briefing.answer_of(reading, thread_id, turn["first_frame"])
    seat = await reading.db.row("SELECT name FROM thread_seats WHERE id = ?", turn["seat"])
    async with gateway.work(chain) as work:
        end = {"type": "turn_end", "turn": turn_id, "outcome": outcome}
        journal.append(work, thread_id, [*told, end])
        if whole and seat:
            speaker, n = f"@{seat['name']}", turn["first_frame"] + 1
            journal.add_passage(work, thread_id, turn_id, speaker, whole, n)
        work.db.later(_SEEN, thread_id, turn["seat"], bool(turn["outcome"]) and outcome != "failed")
        work.db.later("DELETE FROM thread_turns WHERE id = ?", turn_id)
        work.db.later("DELETE FROM thread_questions WHERE thread = ? AND NOT deferred", thread_id)
        journal.changed(work, thread_id)
        facts = {"turn": turn_id, "outcome": outcome, "purpose": thread["purpose"]}
        if thread["purpose"]:  # Whoever started a job follows it by this event.
            job = await work.db.rows(_JOB, thread_id, turn_id, turn["first_frame"])
            ((more, asks, said),) = job
            error = failure or (said and from_json(said)["message"])
            facts |= {"answer": closing[:_ANSWER_CHARACTERS], "error": error, "more": more}
            facts["questions"] = asks
        work.emit("turn.ended", f"threads/{thread_id}", thread=thread_id, **facts)
