"""Chats that another module starts for an agent's job. It follows them by `turn.ended`."""

from typing import Annotated

from pydantic import Field

from vyre_kernel.contract import (
    Call,
    Chain,
    Id,
    Identity,
    Invalid,
    JsonObject,
    Kind,
    NotFound,
    limits,
)
from vyre_modules.threads import access, chats, questions, seats, sharing, talk
from vyre_modules.threads.access import OneThread, Words, the_thread
from vyre_modules.threads.manifest import module

Links = Annotated[list[Id], Field(min_length=1, max_length=30)]


class Job(chats.Setting):
    agent: Id
    """The agent that does the job."""
    purpose: Id
    """Yours to name, such as a task's id. Each `turn.ended` carries it."""
    text: Words
    asker: Links | None = None
    """The whole chain that asked, if it is longer than the caller's. It can only narrow."""
    tools: Annotated[list[Id], Field(max_length=1000)] | None = None
    """Narrows the agent's own tool list, for this job."""
    workspace: Id | None = None
    """One of the caller's that is ready for the job, in place of a new clone."""


class More(OneThread):
    text: Words
    asker: Links | None = None


async def _asker(call: Call, thread: str, given: list[str] | None, *others: str) -> list[str]:
    """Lets each link take turns in the chat. What else each may do is up to its own grants."""
    own, identity = list(call.chain.lasting.links), call.use(Identity)
    if given and given[: len(own)] != own:
        raise Invalid("asker: must begin with the calling chain.")
    for link in dict.fromkeys([*(given or own), *others]):
        if (found := identity.principals.get(link)) is None or found.revoked:
            continue
        if found.kind == "person":
            await sharing.let_in(call, thread, link, writes=True)
        elif found.kind != "session":
            await seats.let_take_turns(call, found)
    return given or own


@module.tool(kind=Kind.WRITE, resource="threads/new", internal=True, most_bytes=2 * limits.MIB)
async def start_job(call: Call, args: Job) -> JsonObject:
    """Start a chat in which an agent works as [asker, its person, it, a new session]."""
    agent = call.use(Identity).principals.get(args.agent)
    if agent is None or agent.kind != "agent" or agent.revoked:
        raise NotFound("no such agent")
    thread, engine = await chats.open_thread(call, args, args.purpose, args.workspace)
    asker = await _asker(call, thread["id"], args.asker, *agent.chain.links)
    seat = await seats.add(call, thread, args, engine, Chain(agent.chain.links), args.tools)
    (turn,) = await talk.say(call, thread, args.text, asker=asker)
    session = seats.link_of(seat["session"])
    return {"id": thread["id"], "workspace": thread["workspace"], "turn": turn, "session": session}


@module.tool(
    kind=Kind.WRITE, resource="threads", needs=the_thread, internal=True, most_bytes=2 * limits.MIB
)
async def continue_job(call: Call, args: More) -> JsonObject:
    """Queue another turn for a job's agent. It also brings the answers to its questions."""
    thread, asker = await access.row_of(call, args.id), await _asker(call, args.id, args.asker)
    text = "\n".join([args.text.strip(), *await questions.take_answers(call, args.id)])
    (turn,) = await talk.say(call, thread, text, asker=asker)
    return {"turn": turn}


@module.tool(kind=Kind.WRITE, resource="threads", needs=the_thread, internal=True)
async def stop_job(call: Call, args: OneThread) -> JsonObject:
    """Stop the turn that is under way, and drop those that wait. Dropped turns give no event."""
    dropped = await talk.drop_queued(call, args.id, None)
    return {"stopped": await talk.halt(call, args.id), "dropped": dropped}


class OneTurn(OneThread):
    turn: Id


@module.tool(kind=Kind.READ, resource="threads", needs=the_thread, internal=True)
async def job_answer(call: Call, args: OneTurn) -> JsonObject:
    """Give all that an agent said in a turn that has ended, and the tokens of its whole chat."""
    said = "SELECT text FROM thread_passages WHERE thread = ? AND source = ?"
    row = await call.db.row(said, args.id, args.turn)
    usage = await call.call("providers.spent", {"purpose": args.id})
    return {"text": row[0] if row else "", "usage": usage}
