"""The `ask` step: a question that waits in one person's Needs you."""

from collections.abc import AsyncIterator, Sequence
from functools import partial
from typing import Annotated

from pydantic import Field

from vyre_kernel.contract import (
    Args,
    Call,
    Errand,
    Flows,
    Id,
    Identity,
    Invalid,
    JsonObject,
    Kind,
    Limit,
    Line,
    ModuleWork,
    Need,
    NotFound,
    Principal,
    Row,
    Work,
    filtered,
    from_json,
    iso_time,
    new_id,
    roles,
    to_json,
)
from vyre_modules.flows.manifest import OWN, QUESTIONS, module, name_of
from vyre_modules.flows.runs import failures

ERRAND = Errand(
    "flows.ask", QUESTIONS, ("question.answered",), ("question.withdrawn",), "flows.withdraw"
)
MOST_OPEN = 500  # From one person's Flows to one person.
_SHOWN = 50

Words = Annotated[str, Field(max_length=10_000, pattern=r"\S")]


@module.lifespan
async def lend(work: ModuleWork) -> AsyncIterator[None]:
    work.use(Flows).errands["ask"] = ERRAND
    work.use(Identity).on_revoke.append(partial(_withdraw_all, work.use(Flows)))
    yield


async def _withdraw_all(flows: Flows, work: Work, link: str) -> None:
    if link.startswith(("person:", "flow:")):
        theirs = "SELECT * FROM flow_questions WHERE ? IN (person, version)"
        for row in await work.db.rows(theirs, link):
            await _close(flows, work, row, "withdrawn", reason="Its person or Flow was removed.")


async def _close(flows: Flows, work: Work, row: Row, how: str, **data: object) -> None:
    await work.db.execute("DELETE FROM flow_questions WHERE id = ?", row["id"])
    work.emit(f"question.{how}", f"{QUESTIONS}/{row['id']}", **data)
    flows.announce(work, row["person"])


def addressee(call: Call, name: str) -> Principal:
    people = call.use(Identity).live("person")
    found = [one for one in people if one.answers_to(name)]
    if len(found) != 1:
        why = "several people have that name. Give an id" if found else "nobody has that name"
        raise Invalid(f"to: {why}. See `vyre team list`.")
    if roles.AUDITOR in found[0].roles:
        raise Invalid("to: an auditor only reads, and cannot answer.")
    return found[0]


class Question(Args):
    question: Words
    choices: Annotated[
        list[Annotated[Line, Field(max_length=200, pattern=r"^\S(.*\S)?$")]], Field(max_length=20)
    ] = []
    """With none, the answer is free text."""
    to: Annotated[str, Field(max_length=200)] | None = None
    """A person's name or id. By default the Flow's person."""


@module.tool(kind=Kind.WRITE, resource=OWN)
async def ask(call: Call, args: Question) -> JsonObject:
    """Put a Flow's question to a person. Only an `ask` step calls this."""
    flows, asker = call.use(Flows), call.chain.person
    if (version := flows.versions.by_link.get(call.chain.last("flow") or "")) is None:
        raise Invalid("Only a Flow asks this way, with an `ask` step.")
    person, question = addressee(call, args.to or asker).id, new_id("q_")
    counting = "SELECT count(*) FROM flow_questions WHERE person = ? AND asker = ?"
    if (await call.db.rows(counting, person, asker))[0][0] >= MOST_OPEN:
        raise Limit(f"{MOST_OPEN} questions to this person are open, which is the limit.")
    await call.db.execute(
        "INSERT INTO flow_questions VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
        *(question, version.flow, version.link, asker, person, call.now),
        *(call.scrubber.text(args.question), to_json(call.scrubber.value(args.choices))),
    )
    call.emit("attention.needed", f"{QUESTIONS}/{question}", people=[person])
    flows.announce(call, person)
    return {"id": question}


class OneQuestion(Args):
    id: Id


async def _open(call: Call, args: OneQuestion, party: str) -> Row:
    theirs = f"SELECT * FROM flow_questions WHERE id = ? AND {party} = ?"
    if (row := await call.db.row(theirs, args.id, call.chain.person)) is None:
        raise NotFound("no such open question")
    return row


async def _mine(call: Call, args: OneQuestion) -> Sequence[Need]:
    return [Need(Kind.WRITE, f"{QUESTIONS}/{args.id}", {"person": call.chain.person})]


class Answer(OneQuestion):
    answer: Words
    """One of its choices, if it has any."""


@module.tool(kind=Kind.WRITE, resource=QUESTIONS, needs=_mine, person_only=True)
async def answer(call: Call, args: Answer) -> JsonObject:
    """Answer a question that a Flow has put to you."""
    row = await _open(call, args, "person")
    if (choices := from_json(row["choices"])) and args.answer not in choices:
        raise Invalid(f"answer: give one of {', '.join(choices)}")
    by = name_of(call, row["person"])
    await _close(call.use(Flows), call, row, "answered", answer=args.answer, by=by)
    return {}


@module.tool(kind=Kind.WRITE, resource=QUESTIONS, needs=_mine, person_only=True)
async def withdraw(call: Call, args: OneQuestion) -> JsonObject:
    """Take back a question that one of your Flows has asked. Its step fails."""
    await _close(call.use(Flows), call, await _open(call, args, "asker"), "withdrawn")
    return {}


@module.tool(kind=Kind.READ, resource=QUESTIONS, needs=filtered, person_only=True)
async def waiting(call: Call, args: Args) -> JsonObject:
    """List what Flows need of you: the 50 oldest questions, and your Flows that have failed."""
    oldest = "SELECT * FROM flow_questions WHERE person = ? ORDER BY asked LIMIT ?"
    questions = [
        {
            "id": row["id"],
            "question": row["question"],
            "choices": from_json(row["choices"]),
            "flow": name_of(call, row["version"]),
            "asker": name_of(call, row["asker"]),
            "asked": iso_time(row["asked"]),
        }
        for row in await call.db.rows(oldest, call.chain.person, _SHOWN)
    ]
    return {"questions": questions, "failures": await failures(call)}
