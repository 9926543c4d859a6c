"""What each page's examples take for granted. A function has the name of its page."""

import json
import socket
import sqlite3
from contextlib import closing

import openpyxl

from tests.harness.chats import add_account, install_providers
from tests.harness.computers import need_encryption
from tests.harness.daemon import BIN, eventually
from tests.harness.imap import ImapServer
from tests.harness.jobs import JobModels, finish, reaches
from tests.harness.models import Say, Tool
from tests.harness.programs import program
from tests.harness.providers import installed
from tests.harness.service import Service
from tests.harness.smtp import MailServer
from tests.harness.team import invite, make_group
from tests.harness.upstream import Upstream
from tests.manual.pages import ROOT, blocks
from vyre_adapters.sessions.install import located
from vyre_adapters.sessions.launches import INSTALL

CTRL_C, CTRL_D, SECRET = "\x03", "\x04", "a-secret-of-the-reader\n"
KEY = r"vyre_[\w-]{43}"


def _site(reader):
    return reader.owner.call("projects.add", name="site")["id"]


def _models(reader):
    install_providers(reader.daemon, "claude")
    add_account(reader.owner, models := reader.has(JobModels()))
    return models


def _point(reader, name, service):
    """Gives a preset's connection the address of a stand-in."""
    listed = reader.owner.call("connections.list")["connections"]
    (settings,) = (one["settings"] for one in listed if one["name"] == name)
    (key,) = reader.owner.call("vault.list")["secrets"]
    reader.owner.do("vault.put", name=key["name"], value=SECRET.strip(), hosts=["127.0.0.1"])
    reader.owner.do("connections.add", **settings | {"base_url": service.url})


def readme(reader):
    """The environment is built already."""
    reader.means["make up"] = f"{program('make')} -C {ROOT} -o .venv/run.stamp BIN={BIN} up"
    (reader.folder / ".venv").symlink_to(BIN.parent)


def agents(reader):
    _site(reader), _models(reader)
    reader.write({"AGENTS.md": "Be brief.", "refunds.md": "Ask for the order's number."})


def api(reader):
    program("curl")
    reader.environment["KEY"] = reader.owner.add_agent().key


def audit(reader):
    def interrupt():
        reader.types.clear()
        return CTRL_C

    program("curl")
    owner, mail = reader.owner, {"via": "mailbox", "to": ["client@example.com"], "reason": "Asked"}
    claude = owner.add_agent("claude")
    claude.error("vault.list")
    invite(owner).call("system.status")
    kept, erased = (owner.approve(claude.ask("gate.request", text=t, **mail)) for t in "AB")
    reader.means |= {"https://vyre.example.com": reader.daemon.url, "show 1042": "show 12"}
    reader.means |= {"holds/HOLD": f"holds/{erased['id']}", "HOLD": kept["id"]}
    reader.means["CURSOR"] = owner.call("log.feed", limit=1)["cursor"]
    reader.means["--until 30d"] = "--until 2100-01-01"
    reader.before = {
        "vyre log --type": lambda: reader.types.update({"refused": interrupt}),
        "curl": lambda: reader.environment.update(KEY=reader.last_said(KEY)),
        "vyre receipt verify": lambda: reader.means.update(LOG_KEY=reader.last_said(r"vyre/\S+")),
    }


def backup(reader):
    def move():
        (file,) = reader.folder.glob("*.age")
        reader.means["FILE"] = file.name
        reader.types["Recovery key: $"] = reader.last_said(r"AGE-SECRET-KEY-\w+") + "\n"
        reader.daemon.stop()
        reader.move_to("new-machine")

    reader.types["Press Enter"], reader.before["vyre restore"] = "\n", move


def chats(reader):
    install_providers(reader.daemon, "claude")
    reader.types |= {"API key: $": SECRET, "> $": CTRL_D}


def cli(reader):
    reader.write({"letter.txt": "Dear client", "token.txt": SECRET})


def connections(reader):
    smtp, imap = reader.has(MailServer()), reader.has(ImapServer())
    authorities = smtp.settings()["ca"] + imap.settings()["ca"]
    shop = (ROOT / "tests/connections/shop.yaml").read_text()
    reader.write({"ca.pem": authorities, "shop.yaml": shop})
    reader.means |= {
        "smtp.example.com": f"127.0.0.1 --port {smtp.port} --ca ca.pem",
        "imap.example.com": f"127.0.0.1 --imap-port {imap.ports['tls']}",
        "--username office": f"--username {smtp.username}",
        "https://api.example.com": reader.has(Service()).url,
    }
    reader.types = {"Password.*: $": f"{smtp.password}\n", "Token for .*: $": SECRET}


def devices(reader):
    def move():
        reader.types["Code: $"] = reader.last_said(r"paste:\s+(\S+)") + "\n"
        reader.move_to("computer")

    def have_providers():
        reader.folder.with_name("computer").joinpath("providers").symlink_to(installed("claude"))

    need_encryption()
    install_providers(reader.daemon, "claude")
    with socket.create_server(("127.0.0.1", 0)) as free:
        reader.means |= {"192.168.1.10": "127.0.0.1", "7443": str(free.getsockname()[1])}
    reader.before = {"vyre join": move, "vyre providers install": have_providers}


def documents(reader):
    program("bwrap")
    owner, page = reader.owner, ROOT / "docs/documents.md"
    reader.write({"reminder.md": dict(blocks(page))["jinja"]})
    owner.call("records.define", name="Clients", fields=[{"name": "Name"}])
    fields = [{"name": "Number"}, {"name": "Client", "kind": "link", "to": "Clients"}]
    fields += [{"name": "Amount", "kind": "money", "currency": "EUR"}]
    owner.call("records.define", name="Invoices", fields=[*fields, {"name": "Due", "kind": "date"}])
    client = owner.call("records.add", type="Clients", values={"name": "Acme"})["id"]
    values = {"number": "INV-101", "client": client, "amount": "120.50", "due": "2027-01-31"}
    owner.call("records.add", type="Invoices", values=values)


def engine(reader):
    install_providers(reader.daemon)
    reader.means["http://127.0.0.1:8080"] = reader.has(JobModels()).url


def files(reader):
    reader.write({"report.pdf": "%PDF-1.7", "photos/front.jpg": "A picture"})


def flows(reader):
    fields = [{"name": "Name"}, {"name": "Email", "kind": "email"}]
    reader.owner.call("records.define", name="Clients", fields=fields)
    values = {"name": "Acme", "email": "client@example.com"}
    reader.means["RECORD_ID"] = reader.owner.call("records.add", type="Clients", values=values)[
        "id"
    ]
    reader.has(MailServer()).connect(reader.owner)
    reader.write({"thank.yaml": dict(blocks(ROOT / "docs/flows.md"))["yaml"]})


def goals(reader):
    site = _site(reader)
    steps = [{"key": key, "title": key, "assignee": "me"} for key in ("write", "look")]
    steps[-1] |= {"acceptance": True, "after": ["write"]}
    _models(reader).doing("Plan: Launch the site", Tool("goals_propose", steps=steps), Say("Done."))
    reader.owner.do("agents.add", name="coder", provider="claude", projects=[site])


def hub(reader):
    wiki, desk = reader.has(Upstream()), reader.has(Service())
    issuer = {
        f"{n}_endpoint": f"{desk.url}/{n}" for n in ("authorization", "token", "registration")
    }
    issuer |= {"issuer": desk.url, "code_challenge_methods_supported": ["S256"]}
    resource = {"resource": f"{desk.url}/mcp", "authorization_servers": [desk.url]}
    pages = {
        "/.well-known/oauth-protected-resource/mcp": resource,
        "/.well-known/oauth-authorization-server": issuer,
        "/registration": {"client_id": "vyre"},
    }
    desk.answer = lambda asked: (200, pages[asked.target]) if asked.target in pages else (401, b"")
    crm = {"command": "python3", "args": ["crm.py"], "env": {"CRM_TOKEN": SECRET.strip()}}
    reader.write({".cursor/mcp.json": json.dumps({"mcpServers": {"crm": crm}})})
    reader.write({"mcp/crm.py": "", "notes/plan.txt": ""})
    reader.means |= {
        "https://wiki.example.com/mcp": wiki.url,
        "https://desk.example.com/mcp": f"{desk.url}/mcp",
        "/opt/mcp": f"{reader.folder}/mcp",
        "/srv/notes": f"{reader.folder}/notes",
    }
    reader.types["(Token|CRM_TOKEN): $"] = SECRET


def importing(reader):
    book = openpyxl.Workbook()
    for row in (("Name", "Status", "Since"), ("Acme", "Open", "2027-01-31")):
        book.active.append(row)
    book.save(reader.folder / "clients.xlsx")
    reader.write({"more.csv": "Client,Status,Since,Fax\nBakery,Open,01/02/2027,0123\n"})


def models(reader):
    reader.types["API key: $"] = SECRET


def oauth(reader):
    """Claude Code's own command, with no network."""
    folder, inside = located("claude", installed("claude"))
    apart = f"{program('bwrap')} --dev-bind / / --unshare-net --clearenv --setenv HOME $HOME"
    reader.write({"bin/claude": f'#!/bin/sh\n{apart} {inside.replace(INSTALL, str(folder))} "$@"'})
    (reader.folder / "bin/claude").chmod(0o755)
    reader.means["https://vyre.example.com"] = reader.daemon.url

    def registered():
        reader.means["CLIENT_ID"] = reader.owner.call("oauth.status")["clients"][0]["client_id"]

    reader.before["vyre oauth remove"] = registered


def presets(reader):
    stripe = reader.has(Service())
    reader.types["API key.*: $"] = SECRET
    reader.before["vyre connections test"] = lambda: _point(reader, "stripe", stripe)


def projects(reader):
    _site(reader), make_group(reader.owner, "Sales", invite(reader.owner))


def providers(reader):
    install_providers(reader.daemon, "claude")
    described = dict(blocks(ROOT / "docs/providers.md"))["json"]
    described = described.replace("/srv", str(reader.folder))
    reader.write({"agent/bin/agent": "", "agent.json": described})


def publishing(reader):
    reader.write({"handbook/index.md": "# Handbook"})

    def change():
        draft = reader.owner.call("publish.draft", site="handbook", markdown="# A mistake")
        reader.owner.do("publish.go_live", site="handbook", snapshot=draft["snapshot"])

    reader.before["vyre publish roll-back"] = change


def records(reader):
    make_group(reader.owner, "Sales", invite(reader.owner))
    reader.types["(?i)iban.*: $"] = "NL91 ABNA 0417 1643 00\n"


def research(reader):
    site, engine = reader.has(Service()), reader.has(Service())
    site.answer = lambda asked: (200, b"High at noon.", {"Content-Type": "text/plain"})
    engine.answer = lambda asked: (200, {"web": {"results": [{"title": "Tides", "url": site.url}]}})
    reader.means |= {
        "--host docs.example.com": f"--private-host 127.0.0.1:{site.port}",
        "https://docs.example.com": site.url,
    }
    reader.types["API key.*: $"] = SECRET
    reader.before["vyre web search"] = lambda: _point(reader, "brave", engine)


def rules(reader):
    owner, shop = reader.owner, {"name": "shop", "type": "http"}
    make_group(owner, "Finance", invite(owner, "admin"))
    order = {"kind": "read", "method": "GET", "path": "/orders/{id}"}
    refund = {"kind": "spend", "method": "POST", "path": "/refunds"}
    shop |= {"base_url": reader.has(Service()).url}
    owner.do("connections.add", **shop, operations={"order": order, "refund": refund})


def tasks(reader):
    def check():
        (task,) = eventually(lambda: owner.call("tasks.list")["tasks"])
        owner.call("tasks.accept", id=reaches(owner, task["id"], "checking")["id"])

    owner, site, models = reader.owner, _site(reader), _models(reader)
    for name, title in (("clerk", "Answer the complaint"), ("coder", "Fix the footer")):
        owner.do("agents.add", name=name, provider="claude", projects=[site])
        models.doing(title, *finish())
    owner.call("records.define", name="Clients", fields=[{"name": "Name"}])
    owner.call("records.add", type="Clients", values={"name": "Acme"})
    reader.meanwhile(check)


def team(reader):
    def pair():
        reader.owner.do("team.pair", request=reader.last_said(r"Open \S+[#/=](\S+)"))
        return ""

    _site(reader), invite(reader.owner, name="Bookkeeper")
    reader.before["vyre team role"] = lambda: invite(reader.owner, "guest", "Client", days=14)
    reader.means["https://vyre.example.com"] = reader.daemon.url
    reader.types["Approve only if it shows"] = pair


def vault(reader):
    reader.types["(?i)value.*: $"] = SECRET
    reader.write({".env": "PRINT_KEY=the-printers-key\n"})


def upgrading(reader):
    """The copy is made here, as this Vyre has no older format to upgrade."""
    data = reader.daemon.home / "data"
    (data / "upgrades").mkdir(exist_ok=True)
    with closing(sqlite3.connect(data / "vyre.db")) as database:
        database.execute("VACUUM INTO ?", [str(data / "upgrades/vyre-N.db")])
    reader.types |= {"Press Enter": "\n", r"\[y/N\]: $": "y\n"}
    reader.stop_at_the_end()
