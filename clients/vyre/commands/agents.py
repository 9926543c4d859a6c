from pathlib import Path
from typing import Annotated

import typer

from vyre.replies import JsonObject
from vyre.shell import agent_keys, calls, inputs, output

app = typer.Typer(help="Manage the named agents that take tasks and answer in chats.")

Agent = Annotated[
    str, typer.Argument(autocompletion=calls.completer("agents.list", "agents", "name"))
]
About = Annotated[str | None, typer.Option(help="What it is for, in a line.")]
Instructions = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Its AGENTS.md. - reads standard input.")
]
Projects = Annotated[list[str] | None, typer.Option("--project", help="One that it may work in.")]
Budget = Annotated[int | None, typer.Option(help="The most tokens for one job.")]
Minutes = Annotated[int | None, typer.Option(help="How long a job may work at a stretch.")]
Shared = Annotated[bool | None, typer.Option("--shared/--own", help="Whether all may use it.")]
Proposal = Annotated[
    str, typer.Argument(autocompletion=calls.completer("agents.proposals", "proposals", "id"))
]


@app.command("list")
def list_() -> None:
    """List the agents that you may see."""
    found = calls.call("agents.list")
    output.table(
        found,
        ("name", "under", "model", "shared", "about"),
        [
            (one["name"], one["owner"]["name"], one["model"], one["shared"], one["about"])
            for one in found["agents"]
        ],
        empty="No agents yet. Add one with `vyre agents add NAME`.",
    )


@app.command()
def show(agent: Agent) -> None:
    """Show an agent's settings, tools and instructions."""
    found = calls.call("agents.get", agent=agent)
    plain = ("name", "about", "version", "provider", "model", "budget", "minutes", "shared")
    fields = {name.title(): found[name] for name in (*plain, "projects", "tools", "instructions")}
    output.details(found, {**fields, "Skills": [skill["name"] for skill in found["skills"]]})


def _configure(
    context: typer.Context,
    name: Agent,
    about: About = None,
    instructions: Instructions = None,
    provider: Annotated[
        str | None, typer.Option(help="Such as claude or codex. See `vyre providers list`.")
    ] = None,
    account: Annotated[str | None, typer.Option(help="The model account that pays.")] = None,
    model: Annotated[
        str | None, typer.Option(help="The model, by its provider's name for it.")
    ] = None,
    projects: Projects = None,
    tools: agent_keys.Tools = None,
    budget: Budget = None,
    minutes: Minutes = None,
    shared: Shared = None,
) -> None:
    wishes: JsonObject = {"about": about, "provider": provider, "account": account, "model": model}
    wishes |= {"projects": projects, "tools": tools, "budget": budget, "minutes": minutes}
    wishes |= {"shared": shared, "instructions": inputs.read_if_given(instructions)}
    if context.info_name == "add":
        calls.act("agents.add", f"Added @{name}.", name=name, **wishes)
    else:
        calls.act("agents.update", f"Changed @{name}.", agent=name, **wishes)


app.command("add", help="Make an agent. It needs your passkey.")(_configure)
app.command("update", help="Change an agent. What you leave out stays.")(_configure)


@app.command()
def teach(
    agent: Agent,
    skill: Annotated[str, typer.Argument(help="Its name. One of that name is replaced.")],
    file: Annotated[Path, typer.Argument(help="The procedure. - reads standard input.")],
    when: Annotated[str, typer.Option(help="When to use it.")],
) -> None:
    """Give an agent a skill."""
    skills = [{"name": skill, "description": when, "text": inputs.read_text(file)}]
    calls.act("agents.update", f"@{agent} has the skill {skill}.", agent=agent, skills=skills)


@app.command()
def unteach(agent: Agent, skill: str) -> None:
    """Take a skill away."""
    calls.act("agents.update", f"Removed the skill {skill}.", agent=agent, remove_skills=[skill])


def _patches(changed: JsonObject) -> list[str]:
    return [line for file in changed["files"] for line in file["patch"].split("\n")]


@app.command()
def versions(agent: Agent) -> None:
    """Show how an agent's instructions and skills have changed, newest first."""
    found, lines = calls.call("agents.versions", agent=agent), list[str]()
    for one in found["versions"]:
        lines.append(f"Version {one['version']}, by {one['author']}, {output.when(one['created'])}")
        lines += [*_patches(one), ""]
    output.answer(found, *lines)


@app.command()
def notes(agent: Agent) -> None:
    """Show what an agent keeps between jobs."""
    kept = calls.call("agents.get", agent=agent)["notes"]
    rows = [(note["topic"], note["person"]["name"], note["text"]) for note in kept]
    output.table({"notes": kept}, ("topic", "for", "text"), rows, empty="It has no notes yet.")


@app.command()
def forget(
    agent: Agent, topic: Annotated[str | None, typer.Argument()] = None, yes: inputs.Yes = False
) -> None:
    """Clear one of an agent's notes, or all of them."""
    inputs.confirm(f"Clear all notes of @{agent}?", yes or topic is not None)
    calls.act("agents.forget", "Cleared.", agent=agent, topic=topic)


@app.command()
def proposals() -> None:
    """Show the changes that your agents propose to their own instructions."""
    found, lines = calls.call("agents.proposals"), list[str]()
    for one in found["proposals"]:
        lines += [f"{one['id']}  @{one['agent']['name']}: {one['why']}", *_patches(one), ""]
    output.answer(found, *lines or ["No agent proposes a change."])


@app.command()
def accept(proposal: Proposal) -> None:
    """Accept proposed instructions. It needs your passkey."""
    calls.act("agents.accept", "Accepted.", proposal=proposal)


@app.command()
def decline(proposal: Proposal) -> None:
    """Drop proposed instructions."""
    calls.act("agents.decline", "Declined.", proposal=proposal)


@app.command()
def remove(agent: Agent, yes: inputs.Yes = False) -> None:
    """End an agent at once. Its jobs stop, and its notes are erased."""
    inputs.confirm(f"Remove @{agent} and erase its notes?", yes)
    calls.act("agents.remove", f"Removed @{agent}.", agent=agent)
