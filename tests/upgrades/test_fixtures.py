"""Every home that an earlier Vyre left must open whole."""

import json
import sqlite3
import tarfile
from contextlib import ExitStack, closing, suppress
from pathlib import Path

import pytest
from cryptography.hazmat.primitives.serialization import load_der_private_key

from tests.harness.callers import Agent, Caller, Person
from tests.harness.daemon import Daemon, eventually
from tests.harness.files import visit
from tests.harness.flows import ended
from tests.harness.service import Service
from tests.trust.contents import contents
from tests.upgrades.fixture import FIXTURES, FORMATS, steps
from vyre_door.restore import restore
from vyre_kernel.home import Home
from vyre_kit.passkey import Passkey

KEPT = {path.parent: json.loads(path.read_text()) for path in FIXTURES.glob("*/facts.json")}
each_fixture = pytest.mark.parametrize("fixture", sorted(KEPT), ids=lambda path: path.name)


class Returning(Person):
    def __init__(self, daemon, passkey):
        Caller.__init__(self, daemon, {"Origin": daemon.url})
        self.passkey = Passkey(daemon.url)
        self.passkey.id = bytes.fromhex(passkey["id"])
        self.passkey.key = load_der_private_key(bytes.fromhex(passkey["key"]), None)
        self.sign_in()


def stand_in(port):
    """The home's connections name these ports, so the test holds them before the home runs."""

    def listen():
        with suppress(OSError):
            return Service(port=port)
        return None

    return eventually(listen)


@each_fixture
def test_no_migration_has_changed_since_it_made_a_fixture(fixture):
    kept, now = KEPT[fixture]["steps"], steps()
    changed = [owner for owner in kept if now.get(owner, [])[: len(kept[owner])] != kept[owner]]
    assert changed == [], "Add a step. Before the first release, `make fixture` will do."


def test_the_present_formats_have_a_fixture_and_are_in_the_spec():
    kept = [(facts["formats"], facts["steps"]) for facts in KEPT.values()]
    assert (FORMATS, steps()) in kept, "Run `make fixture`."
    spec = (Path(__file__).parents[2] / "spec/formats.md").read_text()
    assert [
        name for name, version in FORMATS.items() if f"| {name} | {version} |" not in spec
    ] == []


@each_fixture
def test_an_older_home_opens_whole(fixture, tmp_path):
    facts, daemon = KEPT[fixture], Daemon(tmp_path / "home")
    with tarfile.open(fixture / "home.tar.xz") as tar:
        tar.extractall(daemon.home, filter="data")
    with ExitStack() as stack:
        ports = (facts["shop_port"], *facts["other_ports"])
        shop, *_ = (stack.enter_context(stand_in(port)) for port in ports)
        owner = Returning(stack.enter_context(daemon).start(), facts["passkey"])
        assert contents(owner, facts["things"]) == facts["contents"]
        assert "9 to 5" in visit(owner, "opening-hours").text

        Agent(daemon, facts["agent_key"]).call("shop.order", id="7")
        (order,) = (one for one in shop.requests if one.target == "/orders/7")
        assert order.headers["Authorization"] == "Bearer the-shop-token-0123"
        owner.do("gate.request", via="mailbox", to=["a@example.com"], text="Hello", reason="Test")

        run = owner.call("flows.start", flow="welcome-client", input={"client": "Cinema"})["id"]
        (question,) = eventually(
            lambda: [q for q in owner.call("flows.waiting")["questions"] if "Cinema" in str(q)]
        )
        owner.call("flows.answer", id=question["id"], answer="Go ahead")
        assert ended(owner, run)["state"] == "done"

        for tool in owner.call("system.tools")["tools"]:
            if tool["kind"] == "read" and tool["name"].endswith((".list", ".status")):
                assert owner.post(tool["name"]).status_code < 500, tool["name"]
        daemon.vyre("log", "verify")
    assert daemon.complaints() == []


@each_fixture
def test_an_older_backup_restores_and_an_older_export_verifies(fixture, tmp_path):
    facts, home = KEPT[fixture], Home(tmp_path / "home")
    with (fixture / "backup.age").open("rb") as backup:
        restore(home, backup, facts["recovery_key"], None, ())
    with closing(sqlite3.connect(home.database)) as db:
        ((blob,),) = db.execute("SELECT id FROM blobs")
    assert (home.data / "blobs" / blob).exists()
    Daemon(home.root).vyre("log", "verify", fixture / "export.jsonl")
