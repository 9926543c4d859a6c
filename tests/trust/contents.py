"""What people would miss in a furnished Space, as its tools give it, to compare with a copy."""

from hashlib import sha256

from tests.harness.files import fetch


def _each(items, *names):
    return sorted(([item[name] for name in names] for item in items), key=str)


def _files(owner, **folder):
    found = {}
    for file in owner.call("files.list", **folder)["files"]:
        if file["type"] == "folder":
            found[file["name"]] = _files(owner, folder=file["id"])
        else:
            found[file["name"]] = sha256(fetch(owner, file["id"])).hexdigest()
    return found


def contents(owner, things):
    """`things` has the ids, as a dict. Nothing in the answer depends on the time or the place."""
    call, bench = owner.call, {"workspace": things["workspace"]}
    records = [
        r for kind in ("Clients", "Invoices") for r in call("records.list", type=kind)["records"]
    ]
    frames = call("threads.frames", id=things["chat"], limit=5000)["frames"]
    run = call("flows.run", id=things["run"])
    return {
        "records": _each(records, "id", "version", "title", "values"),
        "files": _files(owner),
        "chat": [[frame["n"], frame["type"], frame.get("text")] for frame in frames],
        "chats": _each(call("threads.list")["threads"], "id", "title"),
        "workspace": call("workspaces.read", **bench, path="README.md")["text"],
        "project": call("projects.read", project=things["project"], path="src/app.py")["text"],
        "run": [run["state"], _each(run["steps"], "path", "state")],
        "flows": _each(call("flows.list")["flows"], "id", "name"),
        "tasks": _each(call("tasks.list")["tasks"], "id", "title", "outcome"),
        "goals": _each(call("goals.list")["goals"], "id", "title", "step_count"),
        "agents": _each(call("agents.list")["agents"], "id", "name", "version"),
        "people": _each(call("team.people")["people"], "id", "name", "role"),
        "rules": _each(call("rules.list")["rules"], "id", "terms"),
        "secrets": _each(call("vault.list")["secrets"], "name", "hosts"),
        "connections": _each(call("connections.list")["connections"], "name", "type"),
        "accounts": _each(call("providers.list")["accounts"], "id", "name"),
        "notices": _each(call("notices.list")["notices"], "id", "kind"),
        "mailbox": _each(call("mailbox.list")["messages"], "to", "subject", "text"),
        "rejected": call("gate.get", id=things["rejected"])["content"]["text"],
    }
