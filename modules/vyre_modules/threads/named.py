"""Named agents in chats. One is picked, or joins when the chat's owner mentions it."""

from typing import TypeVar

from vyre_kernel.contract import Call, Chain, Id, Identity, Invalid, JsonObject, Row, Toolbox
from vyre_modules.threads import journal, seats

_LOOKED_UP = 20  # Of a message's mentions. A pasted text may have thousands.


class Choice(seats.NewSeat):
    agent: Id | None = None
    """A named agent. It brings its own name, provider, instructions and tools."""


C = TypeVar("C", bound=Choice)


async def _brief(call: Call, name: str) -> JsonObject | None:
    if "agents.brief" not in call.use(Toolbox).by_name:
        return None
    found: JsonObject | None = (await call.call("agents.brief", {"agent": name}))["agent"]
    return found


async def chosen(
    call: Call, wanted: C, project: str | None, writers: list[str]
) -> tuple[C, Chain | None]:
    """The seat as a named agent has it, and that agent with its person."""
    if not wanted.agent:
        return wanted, None
    if (agent := await _brief(call, wanted.agent)) is None:
        raise Invalid(f"agent: you may use no agent named {wanted.agent}. See `vyre agents list`.")
    name, person = agent["name"], agent["owner"]
    if person["id"] not in writers:
        raise Invalid(
            f"agent: @{name} works under {person['name']}, who is not in this chat. Share the chat"
            " with them first, or give the agent a task."
        )
    if project and project not in agent["projects"]:
        raise Invalid(f"agent: @{name} does not work in this chat's project. Add it there.")
    own = {field: agent[field] for field in ("name", "provider", "account", "model")}
    own["instructions"] = f"{agent['instructions']}\n\n{wanted.instructions}".strip()
    return wanted.model_copy(update=own), Chain((person["id"], agent["id"]))


async def seat(
    call: Call, thread: Row, wanted: Choice, engine: JsonObject, agent: Chain | None
) -> Row:
    if agent:
        await seats.let_take_turns(call, call.use(Identity).principals[agent.asker])
    return await seats.add(call, thread, wanted, engine, agent)


async def join(call: Call, thread: Row, wanted: Choice) -> None:
    writers = (await seats.people_of_workspace(call, thread))["writers"]
    wanted, agent = await chosen(call, wanted, thread["project"], writers)
    taken = await seat(call, thread, wanted, await wanted.settle(call), agent)
    joined = f"@{taken['name']} joined: {taken['title']}, {taken['model']}."
    journal.note(call, thread["id"], "notice", joined)


async def call_in(call: Call, thread: Row, mentioned: list[str]) -> None:
    if not mentioned or thread["purpose"] or thread["owner"] != call.chain.person:
        return
    seated = {one["name"] for one in await seats.of(call, thread["id"])}
    for name in [name for name in mentioned if name not in seated][:_LOOKED_UP]:
        if len(name) <= 30 and await _brief(call, name):
            await join(call, thread, Choice(agent=name))
