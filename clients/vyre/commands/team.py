from typing import Annotated, Literal

import typer

from vyre.shell import calls, naming, output, team
from vyre.shell.team import Someone

app = typer.Typer(help="Invite people, set their roles and groups, and share things with them.")

Role = Literal["owner", "admin", "member", "guest", "auditor"]
Access = Annotated[
    Literal["view", "edit", "use", "manage"], typer.Option(help="What they may do with it.")
]
Stay = Annotated[int | None, typer.Option(help="How long a guest stays. The default is 30.")]
People = Annotated[list[str] | None, typer.Option(help="A person.", autocompletion=team.names)]


@app.command("list")
def list_() -> None:
    """List the people in the team."""
    found = calls.call("team.people")
    groups = {group["id"]: group["name"] for group in found["groups"]}
    rows = [
        (
            one["name"],
            one["role"],
            [groups[group] for group in one["groups"]],
            output.when(one["until"]),
        )
        for one in found["people"]
    ]
    output.table(found, ("name", "role", "groups", "until"), rows, empty="Nobody has joined.")


@app.command()
def invite(
    name: str,
    role: Annotated[Role, typer.Option(help="What they may do in the team.")] = "member",
    days: Stay = None,
    share: Annotated[list[str] | None, typer.Option(help="What to give them: KIND/NAME.")] = None,
    access: Access = "view",
) -> None:
    """Make a one-time link, and its QR code, with which one person joins."""
    shares = [{**team.portion(resource), "access": access} for resource in share or ()]
    about, done = f"Send this link to {name} alone.", "The link works now."
    team.act_with_code(
        "team.invite", about, done, "join", name=name, role=role, days=days, shares=shares
    )


@app.command()
def invitations() -> None:
    """List the invitations that can still be used."""
    found = calls.call("team.invitations")
    rows = [
        (one["id"], one["name"], one["role"], one["inviter"], output.when(one["expires"]))
        for one in found["invitations"]
    ]
    empty = "None is open. Make one with `vyre team invite NAME`."
    output.table(found, ("id", "for", "role", "by", "expires"), rows, empty=empty)


@app.command()
def uninvite(invitation: Annotated[str, typer.Argument(help="Who it is for, or its id.")]) -> None:
    """Make an invitation's link stop working."""
    known = naming.by_id(calls.call("team.invitations")["invitations"])
    found = naming.pick(invitation, known, "invitation", "vyre team invitations")
    calls.act("team.uninvite", "The link no longer works.", id=found)


@app.command()
def role(person: Someone, role: Role, days: Stay = None) -> None:
    """Change a person's role, or how long a guest stays."""
    calls.act("team.set_role", "Changed the role.", person=team.find(person), role=role, days=days)


@app.command()
def remove(person: Someone) -> None:
    """Remove a person, with their sign-ins, agents and open requests."""
    calls.act("team.remove", f"Removed {person}.", person=team.find(person))


@app.command()
def rename(name: str) -> None:
    """Change your own name."""
    calls.act("team.rename", f"You are now {name}.", name=name)


@app.command()
def groups() -> None:
    """List the groups."""
    found = calls.call("team.people")
    names = {one["id"]: one["name"] for one in found["people"]}
    rows = [(one["name"], [names[person] for person in one["people"]]) for one in found["groups"]]
    empty = "There are no groups. Make one with `vyre team group NAME --add PERSON`."
    output.table({"groups": found["groups"]}, ("group", "people"), rows, empty=empty)


@app.command()
def group(name: str, add: People = None, remove: People = None) -> None:
    """Make a group, or change who is in it."""
    joining, leaving = ([team.find(one) for one in people or ()] for people in (add, remove))
    calls.act("team.set_group", f"Saved {name}.", name=name, add=joining, remove=leaving)


@app.command()
def ungroup(name: str) -> None:
    """Remove a group, and all that was shared with it."""
    calls.act("team.remove_group", f"Removed {name}.", name=name)


@app.command()
def share(
    resource: Annotated[
        str, typer.Argument(help="As projects/NAME, records/NAME, flows/NAME or sites/NAME.")
    ],
    to: Someone,
    access: Access = "view",
    days: Annotated[int | None, typer.Option(help="How long it lasts.")] = None,
) -> None:
    """Share something with a person or a group."""
    what = team.portion(resource)
    calls.act("team.share", "Shared.", **what, to=team.find(to), access=access, days=days)


@app.command()
def shares(
    resource: Annotated[str | None, typer.Option(help="Only who has this.")] = None,
    to: Annotated[str | None, typer.Option(help="Only what they have.")] = None,
) -> None:
    """List who has what beyond their role."""
    resource = resource and team.portion(resource)["resource"]
    found = calls.call("team.shares", resource=resource, to=to and team.find(to))
    names = team.shareable() if found["shares"] and not output.mode.json else {}
    rows = [
        (
            one["id"],
            one["to"]["name"],
            one["access"],
            names.get(one["resource"], one["resource"]),
            output.when(one["expires"]),
        )
        for one in found["shares"]
    ]
    empty = "Nothing is shared. See `vyre team share --help`."
    output.table(found, ("id", "who", "access", "resource", "until"), rows, empty=empty)


@app.command()
def unshare(
    resource: Annotated[str, typer.Argument(help="As in `vyre team share`, or a share's id.")],
    who: Annotated[
        str | None,
        typer.Argument(help="The person or group that has it.", autocompletion=team.names),
    ] = None,
) -> None:
    """Take a share back."""
    calls.act("team.unshare", "Taken back.", id=_share(resource, who))


def _share(given: str, who: str | None) -> str:
    if who is None:
        if not naming.is_id(given):
            output.fail(f"Say who has it too: `vyre team unshare {given} WHO`.")
        return given
    own = team.own_shares(team.portion(given)["resource"], who)
    if not (found := [str(one["id"]) for one in own if one["removable"]]):
        output.fail(f"{who} has no share of {given} to take back. See `vyre team shares`.")
    return found[0]


@app.command()
def recover(person: Someone) -> None:
    """As an owner, make a link for someone who lost their passkeys and their recovery code."""
    about, done = f"Give this link to {person} alone.", "It is announced, and works in 72 hours."
    team.act_with_code("team.recover", about, done, "recover", person=team.find(person))


@app.command()
def recoveries() -> None:
    """List the recoveries that are under way."""
    found = calls.call("team.recoveries")
    rows = [(one["name"], one["owner"], output.when(one["opens"])) for one in found["recoveries"]]
    output.table(found, ("account", "begun by", "works from"), rows, empty="None is under way.")


@app.command()
def cancel_recovery(person: Someone) -> None:
    """Stop the recovery of your account or, as an owner, of anybody's."""
    calls.act("team.cancel_recovery", "Stopped the recovery.", person=team.find(person))
