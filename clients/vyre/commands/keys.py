from typing import Annotated

import typer

from vyre.replies import JsonObject
from vyre.shell import agent_keys, calls, output

app = typer.Typer(help="Manage the keys with which outside agents act under you.")

Agent = Annotated[str, typer.Argument(autocompletion=calls.completer("keys.list", "keys", "agent"))]


@app.command("list")
def list_() -> None:
    """List your agents."""
    found = calls.call("keys.list")
    output.table(
        found,
        ("agent", "created", "tools"),
        [(key["agent"], output.when(key["created"]), key["tools"]) for key in found["keys"]],
        empty="No agents yet. Add one with `vyre connect claude` or `vyre keys add NAME`.",
    )


def _find(agent: str) -> JsonObject:
    keys: list[JsonObject] = calls.call("keys.list")["keys"]
    if not (found := [key for key in keys if key["agent"] == agent]):
        output.fail(f"You have no agent named {agent}. See `vyre keys list`.")
    return found[0]


@app.command()
def show(agent: Agent) -> None:
    """Show all of an agent's tools."""
    key = _find(agent)
    fields = {"Agent": agent, "Gets new connections": key["offer_new_connections"]}
    output.details(key, {**fields, "Tools": "\n".join(key["tools"])})


@app.command()
def add(
    agent: Agent,
    tools: agent_keys.Tools = None,
    watch_only: Annotated[bool, typer.Option("--watch-only", help="It can only read.")] = False,
) -> None:
    """Make a key for an agent. For a known name, replace its key."""
    key = agent_keys.new_key()
    reply = calls.ask(
        "keys.add", agent=agent, sha256=key.sha256, tools=tools, watch_only=watch_only
    )
    output.say(f"The key of {agent}, shown only now:", f"  {key.text}")
    calls.conclude(reply, "The key works now.", key=key.text)


@app.command()
def update(
    agent: Agent,
    tools: agent_keys.Tools = None,
    more: Annotated[
        list[str] | None,
        typer.Option("--add", help="One more tool.", autocompletion=agent_keys.tool_names),
    ] = None,
    fewer: Annotated[
        list[str] | None,
        typer.Option("--remove", help="One tool less.", autocompletion=agent_keys.tool_names),
    ] = None,
    default: Annotated[bool, typer.Option("--default", help="Go back to the default.")] = False,
) -> None:
    """Change the tools that an agent may call. Its key stays the same."""
    if default == bool(tools or more or fewer):
        raise typer.BadParameter("give --add, --remove or --tool, or else --default")
    if not default:
        had = [*(tools or _find(agent)["tools"]), *(more or ())]
        if lacking := set(fewer or ()) - set(had):
            output.fail(f"{agent} has no tool {min(lacking)}. See `vyre keys show {agent}`.")
        tools = sorted(set(had) - set(fewer or ()))
    calls.act("keys.update", f"Changed what {agent} may do.", agent=agent, tools=tools)


@app.command()
def revoke(agent: Agent) -> None:
    """End an agent's key at once, and withdraw its open requests."""
    calls.act("keys.revoke", f"Revoked the key of {agent}.", agent=agent)
