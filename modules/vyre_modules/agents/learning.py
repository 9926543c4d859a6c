"""What an agent does to itself: it reads its skills, keeps notes, and proposes instructions."""

from collections.abc import Sequence
from typing import Annotated

from pydantic import Field

from vyre_kernel.contract import (
    Args,
    Call,
    Id,
    Identity,
    Invalid,
    JsonObject,
    Kind,
    Limit,
    Line,
    Need,
    NotFound,
    Row,
    filtered,
    iso_time,
    new_id,
)
from vyre_modules.agents import manage, roster
from vyre_modules.agents.configuring import Configuration, Wishes, configure
from vyre_modules.agents.manifest import ITSELF, module
from vyre_modules.agents.roster import Agent, OneAgent

NOTE_CHARACTERS = 20_000  # In all, for each person. Every job is told them: about 5,000 tokens.
NOTES = 100
Topic = Annotated[Line, Field(min_length=1, max_length=100)]


async def _itself(call: Call) -> Agent:
    if not (found := await roster.everyone(call, call.chain.last("agent") or "nobody:")):
        raise Invalid("Only a named agent calls this, about itself.")
    return found[0]


class OneSkill(Args):
    name: roster.Handle


@module.tool(kind=Kind.READ, resource=ITSELF, named_only=True)
async def skill(call: Call, args: OneSkill) -> JsonObject:
    """Read one of your own skills in full."""
    agent, _ = await roster.as_signed(call, await _itself(call), call.chain.links)
    skills = {one.name: one.text for one in agent.settings.skills}
    if args.name not in skills:
        raise Invalid(f"name: your skills are {', '.join(skills) or 'none'}.")
    return {"text": skills[args.name]}


class Note(Args):
    topic: Topic
    """A note on the same topic is replaced."""
    text: Annotated[str, Field(max_length=NOTE_CHARACTERS)]
    """Empty text takes the note away."""


@module.tool(kind=Kind.WRITE, resource=ITSELF)
async def remember(call: Call, args: Note) -> JsonObject:
    """Keep a note for your later jobs for the same person."""
    agent = await _itself(call)
    if not agent.has_notes_for(call.chain.links):
        raise Invalid("You work for several people here, so you keep no notes.")
    key = (agent.id, call.chain.person, call.scrubber.text(args.topic))
    await call.db.execute("DELETE FROM agent_notes WHERE (agent, person, topic) = (?, ?, ?)", *key)
    if text := call.scrubber.text(args.text.strip()):
        await call.db.execute(
            "INSERT INTO agent_notes VALUES (?, ?, ?, ?, ?)", *key, text, call.now
        )
    ((count, size),) = await call.db.rows(
        "SELECT count(*), total(length(text)) FROM agent_notes WHERE agent = ? AND person = ?",
        *key[:2],
    )
    if count > NOTES or size > NOTE_CHARACTERS:
        raise Limit(
            f"You keep at most {NOTES} notes and {NOTE_CHARACTERS:,} characters. Shorten or empty"
            " another note first."
        )
    call.emit("agent.noted", agent.resource)
    return {"characters_left": NOTE_CHARACTERS - int(size)}


class Forgetting(OneAgent):
    topic: Topic | None = None
    """The default is every note."""
    person: Id | None = None
    """Only those from this person's work."""


async def _sees_the_agent(call: Call, args: OneAgent) -> Sequence[Need]:
    return [(await roster.find(call, args.agent)).need(Kind.READ)]


@module.tool(kind=Kind.WRITE, resource="agents", needs=_sees_the_agent, person_only=True)
async def forget(call: Call, args: Forgetting) -> JsonObject:
    """Clear an agent's notes. Of another person's agent, only those from your own work."""
    agent = await roster.find(call, args.agent)
    person = args.person if call.may(agent.need(Kind.WRITE)) else call.chain.person
    gone = await call.db.execute(
        """DELETE FROM agent_notes WHERE agent = ? AND person = coalesce(?, person)
           AND topic = coalesce(?, topic) RETURNING 1""",
        *(agent.id, person, args.topic),
    )
    call.emit("agent.forgot", agent.resource, name=agent.name)
    return {"cleared": len(gone)}


class Proposal(Args):
    instructions: roster.Markdown
    """The whole of your new AGENTS.md."""
    why: Annotated[str, Field(min_length=1, max_length=2000)]


@module.tool(kind=Kind.WRITE, resource=ITSELF)
async def propose(call: Call, args: Proposal) -> JsonObject:
    """Propose new instructions for yourself. Nothing changes until your person signs them."""
    agent, proposal = await _itself(call), new_id("ap_")
    if args.instructions == agent.settings.instructions:
        raise Invalid("instructions: these are your present ones.")
    await call.db.execute(
        "REPLACE INTO agent_proposals VALUES (?, ?, ?, ?, ?, ?)",
        *(proposal, agent.id, call.chain.person),
        *(call.scrubber.text(args.instructions), call.scrubber.text(args.why), call.now),
    )
    call.emit("agent.proposed", agent.resource, name=agent.name)
    call.emit("attention.needed", agent.resource, people=[agent.owner])
    return {"id": proposal}


async def proposals_of(call: Call, agent: Agent) -> list[JsonObject]:
    rows = await call.db.rows("SELECT * FROM agent_proposals WHERE agent = ?", agent.id)
    return [
        {
            "id": row["id"],
            "agent": {"id": agent.id, "name": agent.name},
            "while_working_for": call.use(Identity).principals[row["person"]].name,
            "why": row["why"],
            "files": roster.changed_file(
                "AGENTS.md", agent.settings.instructions, row["instructions"]
            ),
            "created": iso_time(row["created"]),
        }
        for row in rows
    ]


@module.tool(kind=Kind.READ, resource="agents", needs=filtered, person_only=True)
async def proposals(call: Call, args: Args) -> JsonObject:
    """List the changes that your agents propose to their own instructions."""
    proposing = await call.db.rows(
        "SELECT DISTINCT agent FROM agent_proposals JOIN agents ON agent = agents.id AND owner = ?",
        call.chain.person,
    )
    agents = [agent for (link,) in proposing for agent in await roster.everyone(call, link)]
    return {"proposals": [one for agent in agents for one in await proposals_of(call, agent)]}


class OneProposal(Args):
    proposal: Id


async def _find(call: Call, args: OneProposal) -> tuple[Row, Agent]:
    row = await call.db.row("SELECT * FROM agent_proposals WHERE id = ?", args.proposal)
    if row is None:
        raise NotFound("no such proposal")
    return row, await roster.find(call, row["agent"])


async def _its_agent(call: Call, args: OneProposal) -> Sequence[Need]:
    return [(await _find(call, args))[1].need(call.tool.kind)]


async def _prepare_accept(call: Call, args: OneProposal) -> Configuration:
    row, agent = await _find(call, args)
    wishes = Wishes(instructions=row["instructions"])
    title = f"Accept the instructions that @{agent.name} proposes for itself"
    content = await configure(call, wishes, agent.name, agent)
    return content.model_copy(update={"title": title, "proposal": row["id"], "why": row["why"]})


@module.tool(
    kind=Kind.ADMIN, resource="agents", needs=_its_agent, prepare=_prepare_accept, card="agent"
)
async def accept(call: Call, content: Configuration) -> JsonObject:
    """Make the instructions that an agent proposed its next version."""
    return await manage.save(call, content)


@module.tool(kind=Kind.WRITE, resource="agents", needs=_its_agent, person_only=True)
async def decline(call: Call, args: OneProposal) -> JsonObject:
    """Drop what an agent proposed."""
    _, agent = await _find(call, args)
    await call.db.execute("DELETE FROM agent_proposals WHERE id = ?", args.proposal)
    call.emit("agent.declined", agent.resource, name=agent.name)
    return {}
