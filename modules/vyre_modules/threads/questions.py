"""An agent's questions. In a chat its provider waits for the answer, and in a job nothing does."""

from typing import Annotated

from pydantic import Field

from vyre_adapters.sessions.interface import Answer
from vyre_kernel.contract import (
    After,
    Args,
    Call,
    Conflict,
    Event,
    Id,
    Identity,
    Invalid,
    JsonObject,
    Kind,
    ModuleWork,
    filtered,
    from_json,
    iso_time,
)
from vyre_modules.threads import access, journal, reading
from vyre_modules.threads.access import OneThread, the_thread
from vyre_modules.threads.manifest import module
from vyre_modules.threads.rooms import Rooms

Reply = Annotated[str, Field(max_length=20_000)]


class Answering(OneThread):
    question: Id
    allow: bool = True
    """False refuses a permission, or declines to answer."""
    chosen: dict[str, Reply | Annotated[list[Reply], Field(max_length=50)]] = {}
    """For each prompt, by its place from "1": the id of a choice, or of several."""
    written: Annotated[dict[str, Reply], access.Unlogged] = {}
    """Your own words for a prompt, likewise."""

    def reply(self, place: str) -> list[str]:
        chosen = self.chosen.get(place, [])
        given = [*([chosen] if isinstance(chosen, str) else chosen), self.written.get(place, "")]
        if not (kept := [words for words in given if words.strip()]):
            raise Invalid(f"written.{place}: choose an answer, or write your own.")
        return kept


@module.tool(kind=Kind.READ, resource="threads", needs=filtered, person_only=True)
async def questions(call: Call, args: Args) -> JsonObject:
    """List the questions that wait for an answer in your chats, oldest first."""
    mine = access.mine(call, writing=True)
    rows = await call.db.rows(
        f"""SELECT threads.id, threads.title, body, thread_questions.created, name
            FROM thread_questions JOIN threads ON threads.id = thread_questions.thread
            JOIN thread_seats ON thread_seats.id = seat
            WHERE answer IS NULL AND {mine.sql} ORDER BY 4""",
        *mine.parameters,
    )
    waiting = [
        {
            **from_json(body),
            "thread": thread,
            "chat": title or reading.UNTITLED,
            "agent": agent,
            "created": iso_time(created),
        }
        for thread, title, body, created, agent in rows
    ]
    return {"questions": waiting}


@module.tool(kind=Kind.WRITE, resource="threads", needs=the_thread, person_only=True)
async def answer(call: Call, args: Answering) -> After | JsonObject:
    """Answer an agent's question, or allow or refuse what it asks to do in its sandbox."""
    find = "SELECT * FROM thread_questions WHERE thread = ? AND id = ? AND answer IS NULL"
    if (question := await call.db.row(find, args.id, args.question)) is None:
        raise Conflict("That question has been answered, or no longer waits.")
    asked = from_json(question["body"])
    prompts = enumerate(asked["prompts"] if args.allow else (), 1)
    replies = call.scrubber.value({one["id"]: args.reply(str(place)) for place, one in prompts})
    if question["deferred"]:
        await _keep_answer(call, args, _in_words(call, asked, replies))
        return {}

    async def deliver() -> JsonObject:
        room = call.use(Rooms).wake(args.id)
        await room.attached.wait()
        if (live := room.lives.get(question["seat"])) is None or live.ended.is_set():
            raise Conflict("The agent that asked has stopped. Send it a message.")
        await live.session.answer(Answer(args.question, args.allow, replies))
        return {}

    return After(deliver)


def _in_words(call: Call, asked: JsonObject, replies: dict[str, list[str]]) -> str:
    name = call.use(Identity).principals[call.chain.person].name
    if not replies:
        return f"{name} declined to answer “{asked['title']}”."
    return "\n".join(
        f"{name} answered “{prompt['text']}”: {', '.join(replies[prompt['id']])}"
        for prompt in asked["prompts"]
    )


async def _keep_answer(call: Call, args: Answering, words: str) -> None:
    """Whoever started the job chooses when it takes the turn in which it hears this."""
    keep = "UPDATE thread_questions SET answer = ? WHERE thread = ? AND id = ?"
    await call.db.execute(keep, words, args.id, args.question)
    _close(call, args.id, args.question, "answered" if args.allow else "denied")


def _close(work: ModuleWork, thread: str, question: str, outcome: str) -> None:
    journal.append(work, thread, [{"type": "question_end", "id": question, "outcome": outcome}])
    journal.changed(work, thread)
    facts = {"question": question, "outcome": outcome, "deferred": True}
    work.emit("question.ended", f"threads/{thread}", **facts)


async def take_answers(call: Call, thread: str) -> list[str]:
    take = "DELETE FROM thread_questions WHERE thread = ? AND answer NOT NULL RETURNING answer"
    return [words for (words,) in await call.db.execute(take, thread)]


@module.on("session.revoked")
async def withdraw_deferred(work: ModuleWork, event: Event) -> None:
    session = work.use(Identity).principals[event.resource.removeprefix("principals/")]
    thread, seat = session.details.get("thread"), session.details.get("seat")
    withdraw = """DELETE FROM thread_questions
                  WHERE thread = ? AND seat = ? AND deferred AND answer IS NULL RETURNING id"""
    for (question,) in await work.db.execute(withdraw, thread, seat):
        _close(work, str(thread), question, "withdrawn")
