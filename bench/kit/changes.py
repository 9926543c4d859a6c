"""The lives of things in a grown Space: the owner makes each, changes it, shares it and ends it.

Each life is given `do(tool, **arguments)`, which approves what is held and gives the result, and a
name that is new.
"""

from collections.abc import Callable
from typing import Any

from bench.kit.growth import FLOW
from tests.harness.callers import Person
from tests.harness.daemon import Daemon
from tests.harness.furnished import LETTER, REFUND
from tests.harness.team import new_code

Do = Callable[..., dict[str, Any]]


def _people(space: Daemon, do: Do, name: str) -> None:
    code, hashed = new_code()
    do("team.invite", name=name, role="member", sha256=hashed)
    person = Person(space, code, name).id
    group = do("team.set_group", name=f"The {name}s", add=[person])["id"]
    share = do("team.share", to=group, resource=f"projects/{space.things.project}")["id"]
    do("team.unshare", id=share)
    do("team.set_role", person=person, role="auditor")
    do("team.remove_group", name=f"The {name}s")
    do("team.remove", person=person)
    do("team.rename", name=space.owner.name)


def _keys_and_rules(space: Daemon, do: Do, name: str) -> None:
    do("keys.add", agent=name, sha256=new_code()[1])
    do("keys.update", agent=name, tools=["system.echo", "records.list"])
    do("keys.revoke", agent=name)
    do("rules.add", name=name, effect="ask", tools=["shop.order"], when="args.id == '7'")
    do("rules.remove", name=name)
    do("system.pause")
    do("system.resume")
    client = do("oauth.register", client_name=name, redirect_uris=["https://ai.example.com/back"])
    do("oauth.unregister", client_id=client["client_id"])


def _services(space: Daemon, do: Do, name: str) -> None:
    do("vault.put", name=name, value=f"the value of {name}", hosts=["127.0.0.1"])
    do("vault.change", name=name, hosts=["127.0.0.1", "api.example.com"])
    settings = {"type": "http", "base_url": space.shop.url, "operations": {"refund": REFUND}}
    do("connections.add", name=name, **settings)
    do("connections.share", name=name, people=["role:member"])
    do(f"{name}.refund", order="1042", amount=100)
    do("connections.remove", name=name)
    do("vault.remove", name=name)
    do("notices.remove", id=do("notices.add", kind="webhook", url=f"{space.shop.url}/{name}")["id"])
    account = {"type": "anthropic", "base_url": space.shop.url, "key": f"the-key-of-{name}"}
    do("providers.add", name=name, **account, models=["small"])
    do("providers.update", account=name, monthly_tokens=1_000_000)
    do("providers.remove", account=name)


def _mail(space: Daemon, do: Do, name: str) -> None:
    mail = {"via": "work", "to": ["client@example.com"], "text": LETTER, "reason": "Asked for"}
    do("gate.request", subject=name, **mail)
    first, second = (space.owner.ask("gate.request", subject=n + name, **mail) for n in "AB")
    do("gate.revise", id=first["id"], digest=first["digest"], args={"text": "Shorter."})
    do("gate.reject", id=first["id"])
    do("gate.withdraw", id=second["id"])


def _records(space: Daemon, do: Do, name: str) -> None:
    record = do("records.add", type="Clients", values={"name": name})["id"]
    do("records.update", id=record, version=1, values={"stage": "Active"})
    do("documents.make", template=space.things.template, record=record, name=f"{name}.pdf")
    do("records.unshare", id=do("records.share", type="Clients", to=space.auditor.id)["id"])
    do("records.add_field", type="Clients", name=name)
    do("records.change_field", type="Clients", field=name, removed=True)
    do("records.bin", id=record)
    do("records.restore", id=record)
    space.owner.call("records.bin", id=record)
    do("records.erase", ids=[record])
    do("records.define", name=name, fields=[{"name": "Name"}])
    do("records.rename_type", type=name, name=f"{name}s")
    do("records.erase_type", type=f"{name}s")


def _files(space: Daemon, do: Do, name: str) -> None:
    folder = do("files.add_folder", name=name)["id"]
    file = space.owner.call("files.write", name=f"{name}.md", text="A draft")["id"]
    do("files.write", name=f"{name}.md", text=LETTER, replaces=1)
    do("files.revert", id=file, version=1)
    do("files.move", id=file, folder=folder)
    do("files.unlink", link=do("files.link", id=file)["id"])
    do("files.remove", id=folder)
    do("files.restore", id=folder)
    space.owner.call("files.remove", id=folder)
    do("files.erase", id=folder)


def _sites(space: Daemon, do: Do, name: str) -> None:
    for text in ("A draft", LETTER):
        snapshot = do("publish.draft", site=name, markdown=text)["snapshot"]
        do("publish.go_live", site=name, snapshot=snapshot)
    for verb in ("roll_back", "retire", "erase"):
        do(f"publish.{verb}", site=name)


def _projects(space: Daemon, do: Do, name: str) -> None:
    project = {"project": do("projects.add", name=name)["id"]}
    do("projects.update", **project, description=LETTER[:80].replace("\n", " "))
    do("projects.instruct", **project, text=LETTER)
    do("projects.approve_hosts", **project, hosts=["docs.example.com"])
    do("projects.revoke_hosts", **project, hosts=["docs.example.com"])
    workspace = {"workspace": do("workspaces.add", **project)["id"]}
    do("workspaces.write", **workspace, path="letter.md", text=LETTER)
    do("workspaces.run", **workspace, command="cp letter.md copy.md")
    do("workspaces.undo", **workspace, snapshot=do("workspaces.snapshot", **workspace)["snapshot"])
    do("files.to_workspace", **workspace, id=space.things.file, path="offer.md")
    do("files.from_workspace", **workspace, path="offer.md", name=f"Offer {name}.md")
    do("workspaces.merge", **workspace, message="Add an offer")
    do("workspaces.delete", **workspace, path="offer.md")
    do("workspaces.commit", **workspace, message="Drop the offer")
    do("workspaces.erase", **workspace)
    do("projects.remove", **project)


def _chats(space: Daemon, do: Do, name: str) -> None:
    agent = f"{name}-clerk"
    do("agents.add", name=agent, provider="claude")
    do("agents.update", agent=agent, instructions=LETTER)
    chat = {"id": do("threads.add", provider="claude")["id"]}
    do("threads.update", **chat, title=name)
    do("threads.save_draft", **chat, text=LETTER)
    do("threads.add_agent", **chat, agent=agent)
    do("threads.remove_agent", **chat, name=agent)
    do("threads.share", **chat, person=space.member.id)
    do("threads.unshare", **chat, person=space.member.id)
    do("threads.erase", **chat)
    do("agents.remove", agent=agent)


def _tasks(space: Daemon, do: Do, name: str) -> None:
    task = {"id": do("tasks.request", title=name, text=LETTER, assignee=space.member.id)["id"]}
    do("tasks.assign", **task, to="me")
    do("tasks.finish", **task, summary="Done.")
    do("tasks.reopen", **task)
    do("tasks.stuck", **task, reason="The card has expired.")
    do("tasks.cancel", **task)


def _flows(space: Daemon, do: Do, name: str) -> None:
    do("flows.save", text=FLOW.format(name=name, about="Greets."))
    for verb in ("turn_on", "turn_off", "remove"):
        do(f"flows.{verb}", flow=name)


LIVES = (
    *(_people, _keys_and_rules, _services, _mail, _records, _files),
    *(_sites, _projects, _chats, _tasks, _flows),
)
