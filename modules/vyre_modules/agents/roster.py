"""An agent's settings, and finding an agent by its name."""

from collections.abc import Sequence
from typing import Annotated, NamedTuple

from pydantic import AfterValidator, Field

from vyre_adapters import differences
from vyre_kernel.contract import (
    Args,
    Call,
    Id,
    Identity,
    JsonObject,
    Line,
    ModuleWork,
    Need,
    NotFound,
    Principal,
    from_json,
    roles,
)

Handle = Annotated[str, Field(pattern=r"^[A-Za-z][A-Za-z0-9_-]{0,29}$"), AfterValidator(str.lower)]
# A browser and Windows end lines with CRLF, which would show every line as changed.
Markdown = Annotated[
    str, Field(max_length=50_000), AfterValidator(lambda text: text.replace("\r\n", "\n").strip())
]
About = Annotated[Line, Field(max_length=300)]
Budget = Annotated[int, Field(ge=1, le=10**12)]
Minutes = Annotated[int, Field(ge=1, le=24 * 60)]
Projects = Annotated[list[Id], Field(max_length=100)]


class Skill(Args):
    name: Handle
    description: Annotated[Line, Field(min_length=1, max_length=1024)]
    """When to use it. The agent always sees this, and reads `text` when it needs to."""
    text: Markdown


SKILLS = 50
Skills = Annotated[list[Skill], Field(max_length=SKILLS)]


class Settings(Args):
    about: str = ""
    instructions: str = ""
    skills: list[Skill] = []
    provider: str = ""
    account: str = ""
    model: str = ""
    projects: list[str] = []
    budget: int = 5_000_000
    minutes: int = 60
    shared: bool = False


class Agent(NamedTuple):
    id: str
    name: str
    owner: str
    version: int
    settings: Settings

    @property
    def resource(self) -> str:
        return f"agents/{self.id}"

    def need(self, action: str) -> Need:
        return Need(action, self.resource, {"owner": self.owner, "shared": self.settings.shared})

    def works_for(self, person: Principal) -> bool:
        """Not even an admin sets another person's own agent to work."""
        outsider = roles.GUEST in person.roles or roles.AUDITOR in person.roles
        return not outsider and (self.settings.shared or self.owner == person.id)

    def has_notes_for(self, links: Sequence[str]) -> bool:
        """Whether none of these people but the first, and its own person, could read or sway it."""
        people = [link for link in links if link.startswith("person:")]
        return set(people) <= {people[0], self.owner}


class OneAgent(Args):
    agent: Id
    """Its name or id."""


async def everyone(work: ModuleWork, given: str | None = None) -> list[Agent]:
    """Those that are not revoked, the person's own first. `given` is a name or an id."""
    rows = await work.db.rows(
        """SELECT id, name, owner, version, settings FROM agents JOIN agent_versions USING (version)
           WHERE agent = id AND (?1 IS NULL OR ?1 IN (id, name)) ORDER BY owner != ?2, name""",
        *(given and given.removeprefix("@").lower(), work.chain.person),
    )
    known = work.use(Identity).principals
    return [
        Agent(id, name, owner, version, Settings(**from_json(settings)))
        for id, name, owner, version, settings in rows
        if id in known and not known[id].revoked
    ]


async def find(call: Call, given: str) -> Agent:
    for agent in await everyone(call, given):
        if given == agent.id or agent.owner == call.chain.person or agent.settings.shared:
            return agent
    raise NotFound("no such agent")


async def as_signed(
    call: Call, agent: Agent, links: Sequence[str]
) -> tuple[Agent, list[str] | None]:
    """The version, and the tools, that a Flow among these links pins. Without one, the agent now.

    What has been taken from it since, a project or being shared, stays taken.
    """
    known = call.use(Identity).principals
    flows = (known[link].details["agents"] for link in links if link.startswith("flow:"))
    if (pin := next((pins[agent.id] for pins in flows if agent.id in pins), None)) is None:
        return agent, None
    stored = "SELECT settings FROM agent_versions WHERE agent = ? AND version = ?"
    ((text,),) = await call.db.rows(stored, agent.id, pin["version"])
    then, now = Settings(**from_json(text)), agent.settings
    left = {"projects": [one for one in then.projects if one in now.projects], "shared": now.shared}
    signed = agent._replace(version=pin["version"], settings=then.model_copy(update=left))
    return signed, pin["tools"]


async def the_agent(call: Call, args: OneAgent) -> Sequence[Need]:
    return [(await find(call, args.agent)).need(call.tool.kind)]


def changed_file(path: str, before: str, after: str) -> list[JsonObject]:
    """The file with its patch, if it differs."""
    old, new = (text.split("\n") if text else [] for text in (before, after))
    patch = differences.patch(old, new, path)
    return [{"path": path, "patch": patch}] if patch else []


def changed_files(before: Settings, after: Settings) -> list[JsonObject]:
    def files(settings: Settings) -> dict[str, str]:
        skills = {f"skills/{s.name}": f"{s.description}\n\n{s.text}" for s in settings.skills}
        return {"AGENTS.md": settings.instructions, **skills}

    old, new = files(before), files(after)
    return [
        file
        for path in {**old, **new}
        for file in changed_file(path, old.get(path, ""), new.get(path, ""))
    ]
