"""A small design studio's Space, with something in every module.

`with furnished(folder) as space:` gives a running daemon with `.owner`, `.member`, `.guest`, the
outside agent `.assistant`, the scripted `.models`, and `.things`, the ids of what it holds. Every
connection leads to a stand-in on loopback.
"""

import json
from contextlib import ExitStack, contextmanager
from types import SimpleNamespace

from pyrage import x25519

from tests.harness.callers import Caller
from tests.harness.chats import Chat, add_account, install_providers
from tests.harness.daemon import eventually
from tests.harness.files import put
from tests.harness.flows import ended, example, turn_on
from tests.harness.git import GitServer
from tests.harness.jobs import JobModels, finish, reaches
from tests.harness.models import Say, Shell, Tool, Write
from tests.harness.oauth import OutsideAi
from tests.harness.packages import Shelf
from tests.harness.service import Service
from tests.harness.smtp import MailServer
from tests.harness.team import invite, make_group, new_code
from tests.harness.upstream import Upstream

LONG = "Spring catalogue for the northern and southern regions, with both price lists and the index"
UNBROKEN = "minutes_of_the_quarterly_review_with_all_suppliers_and_their_subcontractors_final"
LETTER = """Hello,

Thank you for the call this morning. The new site can be ready by 12 March, for 4,800 EUR.
That covers the design, five pages and a month of small changes.

Kind regards,
The studio"""
TOTALS = "def total(invoices):\n    return sum(invoice.amount for invoice in invoices)\n"
ANSWER = f"""I added **totals.py**, and it gives these figures:

| Month | Invoiced | Paid |
|---|---|---|
| January | 12,400 | 12,400 |
| February | 9,150 | 6,300 |

```python
{TOTALS}```

The mail to the accountant waits for your approval."""
WELCOME = """name: welcome-client
description: Greets a new client, once you agree.
inputs: {client: Their name}
steps:
  - id: sure
    name: Check with a person
    ask: {question: "Welcome ${{ input.client }}?", choices: [Go ahead, Not now]}
  - if: steps.sure.answer == 'Go ahead'
    then:
      - name: Add the client
        call: records.add
        with: {type: Clients, values: {name: "${{ input.client }}", stage: Lead}}
      - name: Look up the order
        call: shop.order
        with: {id: "1042"}
    else:
      - fail: Nobody welcomed ${{ input.client }}.
"""
REFUND = {
    "kind": "spend",
    "method": "POST",
    "path": "/orders/{order}/refund",
    "description": "Refund an order, in whole or in part.",
    "card": {
        "title": "Refund an order",
        "amount": {"field": "amount", "currency_field": "currency", "units": "minor"},
    },
    "input": {
        "required": ["amount"],
        "properties": {
            "amount": {"type": "integer", "minimum": 1, "description": "In cents."},
            "currency": {"enum": ["eur", "usd"]},
            "note": {"type": "string"},
        },
    },
}


def _team(space, things):
    owner = space.owner
    space.member, space.guest = invite(owner, "member"), invite(owner, "guest", days=30)
    space.auditor = invite(
        owner, "auditor", "Auditor from the accountants who check the books twice a year"
    )
    things.group = make_group(owner, "Design", space.member)
    owner.do("team.invite", name="Bookkeeper", role="member", sha256=new_code()[1])
    tools = ["gate.request", "shop.order", "shop.refund", "wiki.post", "web.fetch", "records.list"]
    space.assistant = owner.add_agent("assistant", tools=tools)
    outside = OutsideAi(space)
    outside.connect(owner)
    things.consent = outside.request()
    offer = {"name": "Office laptop", "sha256": new_code()[1]}
    owner.do("team.pair", request=Caller(space).http.post("/v1/pair", json=offer).json()["request"])
    offer = {"name": "Travel laptop", "sha256": new_code()[1]}
    things.pairing = Caller(space).http.post("/v1/pair", json=offer).json()["request"]


def _connections(space, things):
    owner = space.owner
    space.mail.connect(owner)
    order = {"kind": "read", "method": "GET", "path": "/orders/{id}", "description": "Read one."}
    shop = {"name": "shop", "type": "http", "base_url": space.shop.url}
    login = {"headers": {"Authorization": "Bearer {{vault:shop-token}}"}}
    login["secrets"] = {"shop-token": "the-shop-token-0123"}
    owner.do("connections.add", **shop, **login, operations={"order": order, "refund": REFUND})
    owner.do("connections.add", **space.wiki.connection())
    owner.call("wiki.search", text="Pins the tools as they are now")
    space.wiki.tools["search"]["description"] = "Search the pages, and the comments under them."
    owner.call("connections.discover", name="wiki")
    own = {"name": "calendar", "type": "http", "base_url": space.shop.url, "accounts": "personal"}
    own["headers"] = {"Authorization": "Bearer {{vault:token}}"}
    owner.do("connections.add", **own, operations={"event": order | {"path": "/events/{id}"}})
    owner.do("connections.link", name="calendar", secrets={"token": "the-owners-calendar-token"})
    owner.do("connections.share", name="work", people=["role:member"])
    owner.do("vault.put", name="maps-key", value="the-first-maps-key", hosts=["maps.example.com"])
    owner.do("vault.put", name="maps-key", value="the-second-maps-key", hosts=["maps.example.com"])
    owner.do("notices.add", kind="slack", url=f"{space.shop.url}/services/hook")
    owner.do(
        "web.enable", hosts=["docs.example.com"], private_hosts=[f"127.0.0.1:{space.shop.port}"]
    )


def _records(space, things):
    owner = space.owner
    stage = {"name": "Stage", "kind": "choice", "choices": ["Lead", "Active", "Finished"]}
    fields = [{"name": "Name", "required": True}, {"name": "Email", "kind": "email"}, stage]
    fields += [{"name": "IBAN", "kind": "sealed"}, {"name": "Notes"}]
    things.clients = owner.call("records.define", name="Clients", fields=fields)["id"]
    fields = [{"name": "Number"}, {"name": "Client", "kind": "link", "to": "Clients"}]
    fields += [{"name": "Email", "kind": "email"}, {"name": "Due", "kind": "date"}]
    fields += [{"name": "Amount", "kind": "money", "currency": "EUR"}]
    fields += [{"name": "Status", "kind": "choice", "choices": ["Open", "Paid"]}]
    owner.call("records.define", name="Invoices", fields=fields)
    names = ("Bakery", "Bicycle shop", "Dental practice", "Library", "Florist", LONG)
    for n, name in enumerate(names):
        email = f"client{n + 1}@example.com"
        values = {"name": name, "email": email, "stage": stage["choices"][n % 3]}
        values |= {"iban": "NL91 ABNA 0417 1643 00", "notes": "Prefers a call in the morning."}
        things.client = owner.call("records.add", type="Clients", values=values)["id"]
        values = {"number": f"INV-{101 + n}", "client": things.client, "email": email}
        values |= {"amount": f"{480 * (n + 1)}.50", "due": f"2027-02-1{n}"}
        owner.call("records.add", type="Invoices", values={**values, "status": "Open"})
    owner.call("records.update", id=things.client, version=1, values={"stage": "Active"})
    things.former = owner.call("records.add", type="Clients", values={"name": "Kiosk"})["id"]
    owner.call("records.bin", id=things.former)
    owner.do("records.share", type="Clients", to=things.group, access="edit")
    owner.do("records.share", type="Clients", to=space.guest.id, fields=["name", "stage"])


def _files(space, things):
    owner = space.owner
    things.folder = owner.call("files.add_folder", name="Offers")["id"]
    put(owner, "Offers/Bakery.md", b"# Offer\n\nFive pages.")
    things.file = put(owner, "Offers/Bakery.md", f"# Offer\n\n{LETTER}".encode())["id"]
    owner.do("files.link", id=things.file, reason="For the client")
    things.template = put(owner, "Welcome letter.md", b"# Welcome, {{ name }}")["id"]
    owner.call("documents.make", template=things.template, record=things.client, name="Welcome.pdf")
    put(owner, f"{UNBROKEN}.csv", b"Supplier,Due\nPrinter,120\n")
    things.binned = put(owner, "Old price list.txt", b"Logo: 300")["id"]
    owner.call("files.remove", id=things.binned)
    put(space.member, "Sketches/Logo.md", b"# Logo")
    first = owner.call("publish.draft", site="opening-hours", markdown="# Open from 9 to 5")
    owner.do("publish.go_live", site="opening-hours", snapshot=first["snapshot"])
    things.draft = owner.call("publish.draft", site="opening-hours", markdown="# Open from 8 to 6")
    owner.call("publish.draft", site="price-list", markdown="# Prices")


def _projects(space, things):
    owner = space.owner
    things.project = project = space.git.project(owner, "Studio website")
    owner.call("projects.instruct", project=project, text="Run the **tests** before you finish.")
    things.long_project = owner.call("projects.add", name=LONG[:80], description=LONG)["id"]
    seat = {"resource": f"projects/{project}", "label": "Studio website"}
    for person, access in ((things.group, "edit"), (space.guest.id, "view")):
        owner.do("team.share", to=person, **seat, access=access)
    things.workspace = bench = owner.call("workspaces.add", project=project, name="Greeting")["id"]
    owner.call("workspaces.write", workspace=bench, path="src/app.py", text="print('Welcome')\n")
    owner.call("workspaces.merge", workspace=bench, message="Greet visitors warmly")
    owner.call("workspaces.write", workspace=bench, path="README.md", text=f"# Site\n\n{LONG}\n")
    owner.call("workspaces.snapshot", workspace=bench, label="Describe the site")


def _agents(space, things):
    owner, models = space.owner, space.models
    install_providers(space, "claude")
    add_account(owner, models)
    skill = {"name": "reminders", "description": "How to remind a client.", "text": "Be **kind**."}
    clerk = {"about": "Keeps the books and drafts mail.", "instructions": "Be brief and exact."}
    clerk |= {"provider": "claude", "shared": True, "skills": [skill], "projects": [things.project]}
    things.agent = owner.do("agents.add", name="clerk", **clerk)["id"]
    owner.do("agents.update", agent="clerk", instructions="Be brief and exact.\nWrite in English.")
    owner.do("agents.add", name="editor", about=LONG, provider="claude")

    mail = {"to": ["accountant@example.com"], "subject": "Totals for February"}
    mail |= {"text": "We invoiced 9,150 EUR, of which 6,300 is paid.", "reason": "You asked for it"}
    models.script(
        Write("src/totals.py", TOTALS),
        Shell("wc -l src/*.py"),
        Tool("agents_remember", topic="Accountant", text="Wants the totals on the first Monday."),
        Tool("agents_propose", instructions="Be brief.\nSign as The studio.", why="I was told to."),
        Tool("gate_request", via="work", **mail),
        Say(ANSWER, thinking="Add up each month, then write the mail."),
    )
    chat = Chat(owner, agent="clerk", project=things.project, title="Monthly totals")
    chat.turn("Add up this year's invoices by month, and mail the totals to the accountant.")
    owner.do("threads.share", id=chat.id, person=space.member.id, access="read")
    things.chat = chat.id
    Chat(owner, title=LONG)


def _work(space, things):
    owner, models = space.owner, space.models
    steps = [
        {"key": "text", "title": "Write the text", "assignee": "me"},
        {"key": "photos", "title": "Choose the photos", "assignee": "me"},
        {"key": "proof", "title": "Read the proof", "assignee": "me", "acceptance": True},
    ]
    steps[-1]["after"] = ["text", "photos"]
    models.doing("Plan: Print the leaflet", Tool("goals_propose", steps=steps), Say("Planned."))
    criteria = ["500 copies are ordered", "Every price is this year's"]
    things.goal = owner.call("goals.add", title="Print the leaflet", criteria=criteria)["id"]
    evidence = [{"what": "Six invoices are open", "detail": "INV-101 to INV-106"}]
    models.doing("Count the open invoices", *finish("Six are open.", evidence=evidence))
    asked = {"title": "Count the open invoices", "text": "For the **weekly** meeting."}
    things.task = owner.call("tasks.request", **asked, assignee="clerk", checker="me")["id"]
    owner.call("tasks.request", title=LONG, text=LETTER, assignee=space.member.id)
    owner.call("tasks.comment", id=things.task, text="Leave out the disputed one.")
    stuck = owner.call("tasks.request", title="Renew the domain", assignee="me")["id"]
    owner.call("tasks.stuck", id=stuck, reason="The card has expired.")
    done = owner.call("tasks.request", title="Order paper", assignee="me")["id"]
    owner.call("tasks.finish", id=done, summary="It comes on Friday.")
    reaches(owner, things.task, "checking")
    eventually(lambda: owner.call("goals.get", id=things.goal)["state"] == "proposed")


def _flows(space, things):
    owner = space.owner
    turn_on(owner, WELCOME)
    owner.call("flows.save", text=example(owner, "chase-invoices"))

    def run(client, answer=None):
        started = owner.call("flows.start", flow="welcome-client", input={"client": client})["id"]
        (question,) = eventually(lambda: owner.call("flows.waiting")["questions"])
        if answer:
            owner.call("flows.answer", id=question["id"], answer=answer)
            ended(owner, started)
        return started

    things.run, things.failed_run = run("Bookshop", "Go ahead"), run("Garage", "Not now")
    things.waiting_run = run("Music school")
    owner.call("flows.save", text=WELCOME.replace("once you agree", "when a person agrees"))


def _past(space, things):
    owner, assistant = space.owner, space.assistant
    owner.do(
        "rules.add", name="Agents never delete", effect="never", kinds=["delete"], who=["agents"]
    )
    few = {"effect": "limit", "tools": ["shop.refund"], "calls": 5, "per": "day"}
    owner.do("rules.add", name="Few refunds", **few)
    mail = {"to": ["client1@example.com"], "text": LETTER, "reason": "The client asked for it"}
    for via in ("mailbox", "work"):
        owner.approve(assistant.ask("gate.request", via=via, subject="Our offer", **mail))
    rejected = assistant.ask("gate.request", via="work", subject=LONG, **mail)
    owner.call("gate.reject", id=rejected["id"], note="The price is last year's.")
    things.rejected = rejected["id"]
    things.recipient = str(x25519.Identity.generate().to_public())
    owner.do("backup.configure", recipient=things.recipient)
    owner.call("backup.run")
    eventually(lambda: owner.call("backup.status")["newest"])


def ask_to_mail_and_refund(agent):
    mail = {"to": ["client@example.com"], "subject": "Your new site", "text": LETTER}
    refund = {"order": "1042", "amount": 12550, "currency": "eur", "note": "Arrived damaged"}
    return {
        "mail": agent.ask("gate.request", via="work", reason="They asked for a price", **mail),
        "refund": agent.ask("shop.refund", **refund),
    }


def _holds(space, things):
    """One of each card. A mail and a refund come first."""
    owner, assistant, project = space.owner, space.assistant, things.project
    post = {"text": f"{LONG}.\n\n{UNBROKEN}"}
    client = {"type": "Invoices", "to": things.group}
    servers = json.dumps({"mcpServers": {"notes": {"url": space.wiki.url}}})
    release = {"site": "opening-hours", "snapshot": things.draft["snapshot"]}
    crm = {"name": "crm", "type": "http", "base_url": space.shop.url}
    things.holds = {
        **ask_to_mail_and_refund(assistant),
        "mcp": assistant.ask("wiki.post", **post),
        "fetch": assistant.ask("web.fetch", url=f"{space.wiki.url}?topic=paper"),
        "push": owner.ask("projects.push", project=project, reason="The greeting is ready"),
        "hosts": owner.ask("projects.approve_hosts", project=project, presets=["npm"]),
        "site": owner.ask("publish.go_live", **release, reason="Longer hours"),
        "site-erasure": owner.ask("publish.erase", site="price-list"),
        "file-link": owner.ask("files.link", id=things.template, days=7),
        "file-erasure": owner.ask("files.erase", id=things.binned),
        "record-share": owner.ask("records.share", **client),
        "record-erasure": owner.ask("records.erase", ids=[things.former]),
        "flow": owner.ask("flows.turn_on", flow="chase-invoices"),
        "flow-removal": owner.ask("flows.remove", flow="chase-invoices"),
        "agent": owner.ask("agents.update", agent="editor", instructions="Mend the spelling."),
        "team": owner.ask("team.set_role", person=space.member.id, role="admin"),
        "key": owner.ask("keys.add", agent="helper", sha256=new_code()[1]),
        "consent": owner.ask("oauth.consent", **OutsideAi(space).agreement(owner)),
        "connection": owner.ask("connections.add", **crm, operations={"refund": REFUND}),
        "sharing": owner.ask("connections.share", name="shop", people=[things.group]),
        "link": owner.ask("connections.link", name="calendar", secrets={"token": UNBROKEN}),
        "changed-tool": owner.ask("connections.repin", name="wiki", operation="search"),
        "import": owner.ask("connections.import_mcp", text=servers, server="notes"),
        "reveal": owner.ask("vault.reveal", name="maps-key"),
        "env": owner.ask("vault.import", text="PRINT_KEY=the-printers-key\n"),
        "rule": owner.ask(
            "rules.add", name="Ask before records change", effect="ask", tools=["records.update"]
        ),
        "notice": owner.ask("notices.add", kind="webhook", url=f"{space.shop.url}/hook"),
        "research": owner.ask("web.enable", hosts=["news.example.com"]),
        "address": owner.ask("expose.add", name="vyre.example.com", certificate=False),
        "computer": owner.ask("devices.allow_chats"),
        "module": owner.ask("modules.approve", name="stock"),
        "backup": owner.ask("backup.configure", recipient=things.recipient, keep=3),
        "log": owner.ask("log.retain", days=365),
    }


@contextmanager
def furnished(folder):
    with ExitStack() as stack:
        models, mail, wiki, shop, forge = (
            stack.enter_context(stand_in())
            for stand_in in (JobModels, MailServer, Upstream, Service, Service)
        )
        shelf = Shelf(folder)
        shelf.install("stock")
        space = stack.enter_context(shelf.daemon)
        space.owner, space.things = space.start().set_up(), SimpleNamespace()
        space.models, space.mail, space.wiki, space.shop = models, mail, wiki, shop
        (folder / "git").mkdir()
        space.git = GitServer(forge, folder / "git")
        for part in (_connections, _team, _records, _files, _projects, _agents, _work, _flows):
            part(space, space.things)
        _past(space, space.things)
        _holds(space, space.things)
        yield space
    assert space.complaints() == []
