from typing import Annotated, Literal

import typer

from vyre.replies import JsonObject
from vyre.shell import agent_keys, calls, output, team

app = typer.Typer(help="Tighten what may be done: never, ask, or limit.")

Name = Annotated[str, typer.Argument(autocompletion=calls.completer("rules.list", "rules", "name"))]


def _remarks(rule: JsonObject) -> list[str]:
    remarks = [f"{amount:,} of the {meter} is used." for meter, amount in rule["used"].items()]
    if rule["short_of_signers"]:
        remarks.append("Too few approvers are left, so these calls cannot be approved.")
    if rule["ends"]:
        remarks.append(f"{rule['ended_by']} is removing it on {output.when(rule['ends'])}.")
    return remarks


@app.command("list")
def list_() -> None:
    """List the rules, in words."""
    found = calls.call("rules.list")
    output.answer(found)
    for rule in found["rules"]:
        output.say(rule["name"], *(f"  {line}" for line in (rule["says"], *_remarks(rule))))
    if not found["rules"]:
        output.note("There are no rules. See `vyre rules add --help`.")


def _caller(name: str) -> str:
    return name if name == "agents" or name.startswith("role:") else team.find(name)


@app.command()
def add(
    name: str,
    effect: Literal["never", "ask", "limit"],
    tool: Annotated[
        list[str] | None,
        typer.Option(
            help="A tool, or GROUP.*. By default all.", autocompletion=agent_keys.tool_names
        ),
    ] = None,
    kind: Annotated[list[str] | None, typer.Option(help="Only this kind, such as spend.")] = None,
    who: Annotated[
        list[str] | None, typer.Option(help="Only a person, a group, role:NAME or agents.")
    ] = None,
    when: Annotated[str | None, typer.Option(help="Only if, in CEL: 'args.amount > 500'.")] = None,
    approver: Annotated[
        list[str] | None,
        typer.Option(help="A person or group who must sign too.", autocompletion=team.names),
    ] = None,
    signatures: Annotated[int | None, typer.Option(help="How many different people.")] = None,
    most_calls: Annotated[int | None, typer.Option("--calls", help="The most calls.")] = None,
    budget: Annotated[int | None, typer.Option(help="The most that --cost adds up to.")] = None,
    cost: Annotated[str | None, typer.Option(help="A call's cost, in CEL: args.amount.")] = None,
    per: Annotated[
        Literal["minute", "hour", "day", "week", "ever"],
        typer.Option(help="For a limit: the period that it counts."),
    ] = "day",
    each_person: Annotated[
        bool, typer.Option("--each-person", help="Count each person apart.")
    ] = False,
) -> None:
    """Add a rule."""
    calls.act(
        "rules.add",
        f"Added the rule {name}.",
        name=name,
        effect=effect,
        tools=tool,
        kinds=kind,
        who=[_caller(one) for one in who or ()],
        when=when,
        approvers=[team.find(one) for one in approver or ()],
        signatures=signatures,
        calls=most_calls,
        budget=budget,
        cost=cost,
        per=per,
        each_person=each_person,
    )


@app.command()
def remove(
    name: Name,
    alone: Annotated[
        bool, typer.Option("--alone", help="As an owner: without its approvers, after 72 hours.")
    ] = False,
) -> None:
    """Remove a rule. One that names who must sign needs those signatures."""
    if alone:
        calls.act("rules.remove_alone", "It is announced, and ends in 72 hours.", name=name)
    else:
        calls.act("rules.remove", f"Removed the rule {name}.", name=name)


@app.command()
def keep(name: Name) -> None:
    """Call off a removal that is under notice."""
    calls.act("rules.keep", f"The rule {name} stays.", name=name)
