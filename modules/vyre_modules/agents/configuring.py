"""Turns what a person wishes of an agent into the whole version that they sign."""

from collections.abc import Sequence
from typing import Annotated

from pydantic import Field

from vyre_kernel.contract import (
    Args,
    Call,
    Content,
    Id,
    Identity,
    Invalid,
    JsonObject,
    Limit,
    Line,
    Toolbox,
    ToolLists,
)
from vyre_modules.agents import roster
from vyre_modules.agents.roster import Agent, Settings

# With these an agent does a job. Each touches only its own work.
ALWAYS = (
    *("agents.propose", "agents.remember", "agents.skill", "goals.propose", "tasks.accept"),
    *("tasks.comment", "tasks.finish", "tasks.get", "tasks.send_back", "tasks.stuck"),
)
_BESIDE_THE_DEFAULT = (
    *("agents.list", "records.get", "records.list", "records.types", "tasks.cancel"),
    *("tasks.hand_on", "tasks.list", "tasks.request", "web.fetch", "web.search"),
)


class Wishes(Args):
    about: roster.About | None = None
    """What it is for, in a line. Planners choose by it."""
    instructions: roster.Markdown | None = None
    """Its AGENTS.md."""
    skills: roster.Skills = []
    """Each is added, or replaces the one of its name."""
    remove_skills: Annotated[list[roster.Handle], Field(max_length=roster.SKILLS)] = []
    provider: Id | None = None
    account: Id | None = None
    """The model account that pays."""
    model: Annotated[Line, Field(max_length=200)] | None = None
    projects: roster.Projects | None = None
    """The projects that it may work in, by name or id. The default is none."""
    tools: Annotated[list[Id], Field(max_length=1000)] | None = None
    """What it may call, beside the tools with which it does a job."""
    budget: roster.Budget | None = None
    """The most tokens that one job may use."""
    minutes: roster.Minutes | None = None
    """How long a job may work at a stretch."""
    shared: bool | None = None
    """Whether every member may give it work."""


class Configuration(Content):
    agent: str | None
    name: str
    version: int
    settings: Settings
    tools: list[str]
    offer_new_connections: bool
    proposal: str | None = None
    why: str = ""
    # The rest says the same in the words that a person reads.
    changes: dict[str, str | int | bool | list[str]]
    files: list[JsonObject]


def _present(call: Call, names: Sequence[str]) -> list[str]:
    return [name for name in names if name in call.use(Toolbox).by_name]


def _tools(call: Call, wished: list[str] | None, old: Agent | None) -> list[str]:
    lists = call.use(ToolLists)
    usual = [*lists.default(), *_present(call, _BESIDE_THE_DEFAULT)]
    if wished is None:
        wished = lists.of(old.id) if old else usual
    else:
        known = {name for tool in call.tools() for name in (tool.name, tool.flat_name)}
        if unknown := set(wished) - known - {*usual, *(lists.of(old.id) if old else ())}:
            raise Invalid(f"tools: there is no tool {min(unknown)}. See `vyre tools`.")
    return [tool.name for tool in lists.resolve([*wished, *_present(call, ALWAYS)])]


def _skills(args: Wishes, before: Settings) -> list[roster.Skill]:
    if len({skill.name for skill in args.skills}) < len(args.skills):
        raise Invalid("skills: two have the same name.")
    skills = {skill.name: skill for skill in (*before.skills, *args.skills)}
    for name in args.remove_skills:
        if skills.pop(name, None) is None:
            raise Invalid(f"remove_skills: it has no skill {name}.")
    if len(skills) > roster.SKILLS:
        raise Limit(f"An agent has at most {roster.SKILLS} skills.")
    return list(skills.values())


async def _projects(call: Call, wished: list[str]) -> dict[str, str]:
    """Their names by their ids."""
    known, found = (await call.call("projects.list", {}))["projects"] if wished else [], {}
    for given in wished:
        fitting = [project for project in known if given in (project["id"], project["name"])]
        if len(fitting) != 1:
            why = "several are named" if fitting else "you have no project"
            raise Invalid(f"projects: {why} {given}. See `vyre projects list`.")
        found[fitting[0]["id"]] = fitting[0]["name"]
    return found


async def _engine(call: Call, args: Wishes, before: Settings, shared: bool) -> JsonObject:
    kept = args.provider in (None, before.provider)
    wish = {"provider": args.provider or before.provider or None, "account": args.account}
    wish["model"] = (before.model if kept and args.model is None else args.model) or None
    if kept and not args.account:
        wish["account"] = before.account or None
    engine = await call.call("providers.choose", wish)
    accounts = (await call.call("providers.list", {}))["accounts"]
    if shared and not any(one["shared"] for one in accounts if one["id"] == engine["account"]):
        raise Invalid(
            f"account: {engine['account_name']} is your own. A shared agent needs a shared account."
        )
    return engine


async def configure(call: Call, args: Wishes, name: str, old: Agent | None) -> Configuration:
    before = old.settings if old else Settings()
    plain = ("about", "instructions", "budget", "minutes", "shared")
    given = {field: value for field in plain if (value := getattr(args, field)) is not None}
    given["skills"] = _skills(args, before)
    after, shown = before.model_copy(update=given), dict[str, str | int | bool | list[str]]()
    if not old or args.provider or args.account or args.model is not None or args.shared:
        engine = await _engine(call, args, before, after.shared)
        chosen = {field: engine[field] for field in ("provider", "account", "model")}
        if any(getattr(before, field) != value for field, value in chosen.items()):
            shown["runs_on"] = f"{engine['title']}, {engine['model']}, {engine['account_name']}"
        after = after.model_copy(update=chosen)
    if args.projects is not None and sorted(args.projects) != before.projects:
        projects = await _projects(call, args.projects)
        after = after.model_copy(update={"projects": sorted(projects)})
        shown["projects"] = sorted(projects.values())
    labels = {"about": "about", "budget": "tokens_a_job", "minutes": "minutes_at_a_stretch"}
    for field, label in {**labels, "shared": "every_member_may_use_it"}.items():
        if not old or getattr(before, field) != getattr(after, field):
            shown[label] = getattr(after, field)
    had, tools = call.use(ToolLists).of(old.id) if old else [], _tools(call, args.tools, old)
    if gains := [tool for tool in tools if tool not in had]:
        shown["gains"] = gains
    if loses := [tool for tool in had if tool not in tools]:
        shown["loses"] = loses
    offer = call.use(Identity).principals[old.id].details["offer_new_connections"] if old else True
    return Configuration(
        title=f"Change the agent @{name}" if old else f"Add the agent @{name}",
        agent=old.id if old else None,
        name=name,
        version=old.version + 1 if old else 1,
        settings=after,
        tools=tools,
        offer_new_connections=offer and (args.tools is None or tools == had),
        changes=shown,
        files=roster.changed_files(before, after),
    )
