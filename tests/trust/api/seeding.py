"""A Space with one real thing of each sort, and for each tool the arguments that name them."""

import io
import json
import tarfile

from tests.harness.chats import add_account
from tests.harness.daemon import eventually
from tests.harness.files import put
from tests.harness.flows import turn_on
from tests.harness.git import GitServer
from tests.harness.models import Models
from tests.harness.service import Service
from tests.harness.smtp import MailServer
from tests.harness.team import invite, make_group, new_code
from tests.harness.upstream import Upstream


def _tar():
    with tarfile.open(fileobj=(packed := io.BytesIO()), mode="w") as archive:
        archive.addfile(tarfile.TarInfo("index.md"))
    return packed.getvalue()


_TABLE = b"Name,Fee,Due\nFirst,12.50,2026-01-31\n"
_API = {"openapi": "3.1.0", "info": {"title": "A"}, "paths": {"/a": {"get": {"operationId": "a"}}}}
UPLOADS = (b"", _TABLE, _tar(), _tar()[:600], b"PK\x03\x04", b"%PDF-1.7", b"\xff\xfe\0", b"[]")

_FLOW = "name: {}\nsteps: [{{id: asked, ask: {{question: Go on}}}}]\n"
_MAIL = {"via": "work", "to": ["client@example.com"], "subject": "A", "text": "B", "reason": "C"}
_REDIRECT = "http://localhost:9/back"
_FIELDS = [
    {"name": "Name"},
    {"name": "Fee", "kind": "money", "currency": "EUR"},
    {"name": "Due", "kind": "date"},
    {"name": "Seats", "kind": "number"},
    {"name": "Mail", "kind": "email"},
    {"name": "Stage", "kind": "choice", "choices": ["new", "won"]},
    {"name": "Tax", "kind": "sealed"},
]
_VALUES = {"name": "A", "fee": "1.50", "due": "2026-01-31", "seats": 2, "stage": "new"}
_VALUES |= {"mail": "client@example.com", "tax": "123-456-789"}


class World:
    """`_known` gives a field's value, under a tool's name, a module's, or "" for all."""

    def __init__(self, daemon, cleanup):
        self.daemon, self.cleanup, self.owner = daemon, cleanup, daemon.set_up()
        words = {"title": "A title", "text": "Some text", "reason": "Because", "query": "text"}
        self._known = {"": {"name": "fresh", "version": 1, **words}}
        self._examples = {}
        for sow in (self._team, self._outside, self._material, self._work, self._holds):
            sow(self.owner)
        tools = self.owner.call("system.tools")["tools"]
        self.agent = self.owner.add_agent(tools=[t["name"] for t in tools if not t["person_only"]])

    def real(self, tool, fields):
        known = self._known[""] | self._known.get(tool.partition(".")[0], {})
        known["sha256"] = new_code()[1]
        known |= self._known.get(tool, {})
        return {name: value for name, value in known.items() if name in fields}

    def example(self, tool):
        """Fields to give, beyond those that are required. A function makes a new thing to use."""
        example = self._examples.get(tool, {})
        return example() if callable(example) else example

    def upload(self, tool):
        special = {"projects.upload": _tar(), "connections.read_openapi": json.dumps(_API).encode()}
        return special.get(tool, _TABLE)

    def _know(self, *places, **values):
        for place in places or [""]:
            self._known.setdefault(place, {}).update(values)

    def _give(self, *tools, **values):
        self._examples |= dict.fromkeys(tools, values)

    def _team(self, owner):
        member = invite(owner, "member")
        self._know(person=member.id, to=member.id, people=[member.id], role="guest")
        make_group(owner, "Sales", member)
        self._know("team.remove_group", name="Sales")
        self._give("team.set_group", name="Sales", add=[owner.id], remove=[member.id])
        self._give("team.revoke_device", id=member.call("team.devices")["devices"][0]["id"])
        owner.do("team.invite", name="Later", role="guest", sha256=new_code()[1])
        self._give("team.uninvite", id=owner.call("team.invitations")["invitations"][0]["id"])
        self._give("team.qr", link=f"{self.daemon.url}/")
        offer = owner.http.post("/v1/pair", json={"name": "Laptop", "sha256": new_code()[1]})
        self._know("team", request=offer.json()["request"])
        self._know("passkeys", id=owner.call("passkeys.list")["passkeys"][0]["id"])
        self.member = member
        owner.add_agent("spare")
        self._know("keys", agent="spare", tools=["system.echo"])
        self._give("keys.add", agent="another", tools=["system.echo"])
        self._give("keys.update", tools=["files.list"])
        owner.do("vault.put", name="token", value="a secret value", hosts=["127.0.0.1"])
        self._know("vault", name="token", value="another secret value", text="KEY=a-long-value")
        self._give("vault.change", version=1)
        owner.do("vault.put", name="shown", value="a value to reveal", hosts=[])
        self._give("vault.collect", name="shown", **owner.do("vault.reveal", name="shown"))
        rule = {"tools": ["system.echo"], "effect": "limit", "calls": 9999, "per": "day"}
        owner.do("rules.add", name="Echoes", **rule)
        self._know("rules", name="Echoes")
        self._give("rules.add", name="More", **rule, when="args.text == 'a'")
        self._know(decision=owner.post("system.echo", {"text": "a"}).json()["decision"], seq=3)
        self._give("log.erase", tool="system.echo")
        self._give("log.list", "log.report", since="2026-01-01", until="2100-01-01")
        client = owner.do("oauth.register", client_name="Office AI", redirect_uris=[_REDIRECT])
        self._know("oauth", client_id=client["client_id"], redirect_uris=[_REDIRECT])
        self._know("oauth", code_challenge="a" * 43, code_sha256="a" * 64, agent="outsider")
        asked = {"redirect_uri": _REDIRECT, "code_challenge": "a" * 43, "response_type": "code"}
        self._give("oauth.review", **asked, code_challenge_method="S256")

    def _outside(self, owner):
        start = self.cleanup.enter_context
        start(MailServer()).connect(owner)
        service, upstream, models = start(Service()), start(Upstream()), start(Models())
        operations = {
            "look": {"kind": "read", "method": "GET", "path": "/things"},
            "refund": {"kind": "spend", "method": "POST", "path": "/refunds"},
        }
        shop = {"type": "http", "base_url": service.url, "operations": operations}
        owner.do("connections.add", name="shop", **shop)
        own = {"accounts": "personal", "headers": {"X-Key": "{{vault:key}}"}}
        owner.do("connections.add", name="own", **shop, **own)
        owner.do("connections.add", **upstream.connection())
        self._know("connections", name="wiki", operation="search", preset="slack")
        self._give("connections.add", name="second", **shop)
        self._give("connections.link", name="own", secrets={"key": "a secret of one's own"})
        owner.do("connections.link", **self.example("connections.link"))
        self._give("connections.unlink", name="own")
        self._give("connections.remove", name="own")
        servers = json.dumps({"mcpServers": {"notes": {"url": upstream.url}}})
        self._know("connections", text=servers, server="notes")
        self._give("connections.import_mcp", name="notes")
        notice = {"kind": "webhook", "url": f"{service.url}/a-long-hook"}
        self._know("notices", id=owner.do("notices.add", **notice)["id"])
        self._give("notices.add", **notice)
        add_account(owner, models)
        self._know("providers", account="models", model="m", command=["true"], month="2026-01")
        self._give("providers.add", type="compatible", base_url=models.url, apis=["chat"])
        owner.do("providers.add_program", name="silent", command=["true"], model="m")
        self._know("providers.remove_program", name="silent")
        owner.do("web.enable", private_hosts=[f"127.0.0.1:{service.port}"])
        self._give("providers.update", monthly_tokens=1000)
        self._know(url=service.url, hosts=["example.test"], relay="relay.test")
        self._give("expose.add", name="vyre.example.test", relay="relay.test")
        self._give("publish.set_domain", domain="sites.test")
        (folder := self.daemon.home.parent / "git").mkdir()
        repository = GitServer(start(Service()), folder)
        repository.add({"index.md": "# Hello"})
        project = repository.project(owner, "Site")
        workspace = owner.call("workspaces.add", project=project)["id"]
        owner.call("workspaces.write", workspace=workspace, path="new.md", text="New")
        snapshot = owner.call("workspaces.snapshot", workspace=workspace)["snapshot"]
        self._know(project=project, workspace=workspace, path="index.md", command="true")
        self._know("workspaces", snapshot=snapshot)
        self._give("projects.upload", project=owner.call("projects.add", name="Empty")["id"])
        self._give("projects.approve_hosts", hosts=["example.test"])

    def _material(self, owner):
        file, binned = (put(owner, name, b"Some text")["id"] for name in ("a.md", "b.md"))
        owner.call("files.remove", id=binned)
        self._give("files.erase", id=binned)
        put(owner, "letter.md", b"Dear {{ name }}")
        self._know("files", id=file, link=owner.do("files.link", id=file)["id"])
        self._give("files.move", name="moved.md")
        self._give("files.add_folder", name="Folder")
        self._give("files.from_workspace", name="taken.md")
        self._give("files.upload", name="table.csv")
        self._give("documents.make", template="letter.md", name="out.docx", values={"name": "A"})
        for page in ("index", "second", "third"):
            put(owner, f"www/{page}.md", b"# A page")
            snapshot = owner.call("publish.draft", site="shop", folder="www")["snapshot"]
            if page != "third":
                owner.do("publish.go_live", site="shop", snapshot=snapshot, reason="New")
        self._know("publish", site="shop", snapshot=snapshot, path="index.html")
        self._give("publish.draft", folder="www")
        owner.call("records.define", name="Clients", fields=_FIELDS)
        record = owner.call("records.add", type="Clients", values=_VALUES)
        self._know("records", type="Clients", id=record["id"], ids=[record["id"]], values=_VALUES)
        binned = owner.call("records.add", type="Clients", values=_VALUES)["id"]
        owner.call("records.bin", id=binned)
        self._give("records.erase", ids=[binned])
        self._know("records", fields=_FIELDS, field="Stage", reference=f"{record['id']}.tax")
        where = [
            {"field": name, "value": value} for name, value in _VALUES.items() if name != "tax"
        ]
        self._give("records.list", "records.export", where=where, sort="fee")
        self._give("records.count", where=where[1:], by="stage", total="fee")
        self._give("records.preview", "records.import", type="Clients")
        self._give("records.change_field", choices=["new", "won", "lost"])
        owner.call("records.define", name="Spare", fields=_FIELDS)
        self._give("records.rename_type", "records.add_field", type="Spare", name="Other")
        self._give("records.share", where={"stage": "new"}, fields=["name"])
        shared = owner.do("records.share", type="Clients", to=self.member.id)
        self._give("records.unshare", id=shared["id"])
        self._know("team", resource=f"projects/{self._known['']['project']}")
        shared = owner.do("team.share", **self.real("team.share", ("resource", "to")))
        self._give("team.unshare", id=shared["id"])

    def _work(self, owner):
        owner.do("agents.add", name="clerk", provider="silent", shared=True)
        self._know("agents", agent="clerk", topic="Hours", instructions="Be brief.", why="Shorter")
        self._give(
            "agents.update", about="Files", skills=[{"name": "a", "description": "A", "text": "B"}]
        )
        thread = owner.call("threads.add", provider="silent")["id"]
        query = {"args": json.dumps({"id": thread, "name": "a.txt"})}
        attached = owner.http.post("/v1/upload/threads.attach", params=query, content=b"A")
        self._know("threads", id=thread, file=attached.json()["result"]["id"], provider="silent")
        self._give("threads.add", "threads.add_agent", "threads.switch", provider="silent")
        self._give("threads.send", text="Hello")
        goal = {"title": "Grow", "criteria": ["It grew"], "planner": "clerk"}
        self._know("goals", id=owner.call("goals.add", **goal)["id"], **goal)
        self._know("tasks", id=self._task()["id"])
        for tool in ("comment", "finish", "stuck", "hand_on", "assign", "cancel", "get"):
            self._give(f"tasks.{tool}", **self._task())
        for tool in ("accept", "send_back"):
            checked = {"title": "Do", "assignee": self.member.id, "checker": owner.id}
            task = owner.call("tasks.request", **checked)["id"]
            self.member.call("tasks.finish", id=task, summary="Done", evidence=[{"what": "Seen"}])
            self._give(f"tasks.{tool}", id=task)
        self._give("tasks.reopen", **self._task())
        owner.call("tasks.cancel", **self.example("tasks.reopen"))
        self._give("tasks.request", assignee=owner.id, data={"a": 1})
        flow = turn_on(owner, _FLOW.format("asking"))["id"]
        self._know("flows", flow=flow, text=_FLOW.format("other"), question="Which?", answer="yes")
        self._know("flows", id=owner.call("flows.start", flow=flow)["id"])
        eventually(lambda: owner.call("flows.waiting")["questions"])
        self._give("flows.start", "flows.dry_run", input={"a": 1})
        self._give("flows.diff", against=1)
        self._give("flows.answer", id=owner.call("flows.waiting")["questions"][0]["id"])
        self._give("flows.cancel", id=owner.call("flows.start", flow=flow)["id"])

    def _task(self):
        return {"id": self.owner.call("tasks.request", title="Do", assignee=self.owner.id)["id"]}

    def _holds(self, owner):
        files = [{"name": "a.txt", "content": "QQ=="}]
        done = owner.approve(owner.ask("gate.request", **_MAIL))
        self._know("receipts", id=done["id"])
        held = owner.ask("gate.request", **_MAIL, attachments=files)
        seen = {"id": held["id"], "digest": held["digest"]}
        self._give("gate.wait", "log.feed", seconds=0)
        self._know("gate", **seen, holds=[seen], index=0, args={"text": "Other"}, happened=True)
        self._give("gate.request", **_MAIL | {"subject": "Other"}, attachments=files)
        self._examples["gate.approve"] = lambda: owner.proof(owner.ask("gate.request", **_MAIL))
        self._give("gate.withdraw", id=owner.ask("gate.request", **_MAIL | {"text": "No"})["id"])
