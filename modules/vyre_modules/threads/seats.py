"""The agents in a chat, and the principals that their calls come back as."""

from typing import Annotated, Literal

from pydantic import Field

from vyre_kernel.contract import (
    Access,
    Args,
    Call,
    Chain,
    Conflict,
    Id,
    Identity,
    Invalid,
    JsonObject,
    Line,
    ModuleWork,
    Principal,
    Row,
    Toolbox,
    ToolLists,
    from_json,
    new_id,
    roles,
    to_json,
)
from vyre_modules.threads.access import Words
from vyre_modules.threads.manifest import LISTED_SESSION, TAKES_TURNS

SEATS = 8
CHAT_AGENT = "Chat agent"
_BESIDE_THE_DEFAULT = (
    *("workspaces.push", "web.fetch", "web.search"),
    *("records.types", "records.list", "records.get", "records.count"),
    *("files.list", "files.shared", "files.search", "files.read", "files.to_workspace"),
)

Handle = Annotated[str, Field(pattern=r"^[A-Za-z][A-Za-z0-9_-]{0,29}$")]


class Engine(Args):
    provider: Id | None = None
    """claude, codex, copilot, opencode, or a program that was added. See `providers.list`."""
    account: Id | None = None
    """The model account that pays. The default is your own, or else a shared one."""
    model: Annotated[Line, Field(min_length=1, max_length=200)] | None = None

    async def settle(self, call: Call) -> JsonObject:
        wish = {"provider": self.provider, "account": self.account, "model": self.model}
        return await call.call("providers.choose", wish)


class NewSeat(Engine):
    name: Handle | None = None
    """What to call it, as in @name. The default is the provider's name."""
    instructions: Words = ""
    """How it should work, beside the project's AGENTS.md."""


async def of(work: ModuleWork, thread: str) -> list[Row]:
    return await work.db.few("SELECT * FROM thread_seats WHERE thread = ? ORDER BY number", thread)


async def named(work: ModuleWork, thread: str, name: str | None) -> Row:
    seats = await of(work, thread)
    for seat in seats:
        if name is None or seat["name"] == name.lower():
            return seat
    raise Invalid(f"name: this chat has no @{name}, only {', '.join(s['name'] for s in seats)}.")


def view(seat: Row) -> JsonObject:
    fields = ("name", "provider", "title", "account", "model", "instructions")
    return {field: seat[field] for field in fields}


async def add(
    call: Call,
    thread: Row,
    wanted: NewSeat,
    engine: JsonObject,
    agent: Chain | None = None,
    tools: list[str] | None = None,
) -> Row:
    """`agent` is [its person, it], for any other than the owner's own chat agent."""
    name = (wanted.name or engine["provider"]).lower()
    taken = [seat["name"] for seat in await of(call, thread["id"])]
    if name in taken:
        raise Conflict(f"name: this chat has an @{name} already. Give another name.")
    if len(taken) >= SEATS:
        raise Conflict(f"A chat has at most {SEATS} agents.")
    seat = new_id("seat_")
    session = await open_session(call, thread, seat, engine["title"], tools)
    (row,) = await call.db.execute(
        """INSERT INTO thread_seats
           (id, thread, name, session, provider, title, account, model, instructions, agent)
           VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?) RETURNING *""",
        *(seat, thread["id"], name, session),
        *(engine[field] for field in ("provider", "title", "account", "model")),
        *(call.scrubber.text(wanted.instructions), agent and to_json(agent.links)),
    )
    return row


async def open_session(
    call: Call, thread: Row, seat: str, title: str, tools: list[str] | None = None
) -> str:
    session = new_id("s_")
    role = roles.SESSION if tools is None else LISTED_SESSION
    place = {"thread": thread["id"], "seat": seat}
    principal = Principal(link_of(session), title, thread["owner"], (role,), place, call.now)
    await call.use(Identity).save(call, principal)
    for tool in call.use(ToolLists).resolve(tools or ()):
        await call.use(Access).give(
            call, principal.id, [tool.listing.action], tool.listing.resource
        )
    return session


async def let_take_turns(call: Call, agent: Principal) -> None:
    if TAKES_TURNS not in agent.roles:
        await call.use(Identity).save(call, agent._replace(roles=(*agent.roles, TAKES_TURNS)))


def link_of(session: str) -> str:
    return f"session:{session}"


def sessions_in(work: ModuleWork, place: Literal["thread", "seat"], which: str) -> list[str]:
    """Their links, with those of providers that were switched away from."""
    sessions = work.use(Identity).live("session")
    return [session.id for session in sessions if session.details.get(place) == which]


def _chat_agent(work: ModuleWork, person: str) -> Principal | None:
    agents = work.use(Identity).live("agent", person)
    return next((agent for agent in agents if agent.details.get("chats")), None)


async def ensure_chat_agent(call: Call, person: str) -> None:
    """One agent stands for all of a person's chats. It has no key, and the default tools."""
    if _chat_agent(call, person) or call.use(Identity).principals[person].revoked:
        return
    # Memory lags behind a commit that is under way, so the id follows from what memory has.
    earlier = [p for p in call.use(Identity).principals.values() if p.person == person]
    count = sum(bool(principal.details.get("chats")) for principal in earlier)
    link = f"agent:chats-{person.partition(':')[2]}-{count}"
    details = {"chats": True, "offer_new_connections": True}
    agent = Principal(link, CHAT_AGENT, person, (TAKES_TURNS,), details, call.now)
    lists = call.use(ToolLists)
    extra = [name for name in _BESIDE_THE_DEFAULT if name in call.use(Toolbox).by_name]
    await call.use(Identity).save(call, agent)
    await lists.replace(call, link, lists.resolve([*lists.default(), *extra]))


def chain_for(work: ModuleWork, thread: Row, seat: Row, asker: list[str]) -> Chain:
    """[whoever asked, the agent's person, the agent, the session], with no link twice."""
    if seat["agent"]:
        agent = from_json(seat["agent"])
    else:
        found = _chat_agent(work, thread["owner"])
        agent = [thread["owner"], found.id if found else "agent:revoked"]
    return Chain(tuple(dict.fromkeys([*asker, *agent, link_of(seat["session"])])))


async def people_of_workspace(work: ModuleWork, thread: Row) -> JsonObject:
    """The arguments of `workspaces.share` that open a chat's files to just those in the chat."""
    people = await work.db.rows("SELECT * FROM thread_people WHERE thread = ?", thread["id"])
    return {
        "workspace": thread["workspace"],
        "readers": [row["person"] for row in people if not row["writes"]],
        "writers": [row["person"] for row in people if row["writes"]],
    }
