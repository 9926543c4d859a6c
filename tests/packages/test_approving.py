"""A package's module runs only as an admin signed it, and fails alone."""

import json
import py_compile
import re
import sqlite3
from contextlib import closing

import pytest
from playwright.sync_api import expect

from tests.cli.conftest import Terminal
from tests.harness.browser import approve_in_dialog, check_accessible, press, screenshots
from tests.harness.daemon import DidNotStart, eventually
from tests.harness.packages import Shelf
from tests.harness.team import invite

# A trusted module can reach anything, so these shorten the daemon's wait for themselves.
IMPATIENT = """
        import vyre_modules.packages.hosting as hosting
        hosting.START_SECONDS = 0.5
"""
PATIENT = "import vyre_modules.packages.hosting as hosting; hosting.START_SECONDS = 15"
RESTORING = f'''
    @module.tool(kind=Kind.READ, resource="NAME")
    async def restore(call: Call, args: Args) -> JsonObject:
        """Wait as long as usual again."""
        {PATIENT}
        return {{}}
'''


@pytest.fixture(scope="module")
def shelf(tmp_path_factory):
    shelf = Shelf(tmp_path_factory.mktemp("shelf"))
    with shelf.daemon:
        shelf.owner = shelf.daemon.start().set_up()
        shelf.member = invite(shelf.owner)
        shelf.install("patience", RESTORING)
        approve(shelf, "patience")
        yield shelf


@pytest.fixture
def own_shelf(tmp_path):
    shelf = Shelf(tmp_path)
    with shelf.daemon:
        shelf.owner = shelf.daemon.start().set_up()
        yield shelf


def view(shelf, name):
    return shelf.owner.call("modules.get", name=name)


def approve(shelf, name):
    return shelf.owner.do("modules.approve", name=name)


def rows(shelf, sql):
    with closing(sqlite3.connect(next((shelf.daemon.home / "data").glob("*.db")))) as db:
        return db.execute(sql).fetchall()


def assert_absent(shelf, name):
    """No tool, route, event or subscription of the module is left, and the rest work."""
    owner = shelf.owner
    tools = [tool["name"] for tool in owner.call("system.tools")["tools"]]
    assert [tool for tool in tools if tool.startswith(f"{name}.")] == []
    assert owner.http.get(f"/m/{name}/hello").status_code == 404
    assert owner.error("system.echo")["code"] == "invalid"  # An event that it follows.
    assert rows(shelf, f"SELECT * FROM deliveries WHERE subscriber = '{name}.hear'") == []
    assert owner.call("system.echo", text="Hello") == {"text": "Hello"}


def test_no_code_runs_before_an_admin_signs(shelf):
    code = shelf.install("first")
    assert (view(shelf, "first")["state"], view(shelf, "first")["version"]) == ("new", "1.0")
    for tool in ("modules.approve", "modules.get", "modules.disable", "modules.retry"):
        assert shelf.member.error(tool, name="first")["code"] == "not_found"
    assert shelf.owner.error("modules.retry", name="first")["code"] == "not_found"
    held = shelf.owner.ask("modules.approve", name="first")
    assert_absent(shelf, "first")
    assert not (code / ".imported").exists()

    assert shelf.owner.approve(held)["result"] == {"name": "first", "state": "running"}
    assert (code / ".imported").exists()
    shelf.member.call("first.add", text="One")
    assert shelf.owner.call("first.list") == {"items": ["One"]}
    assert shelf.owner.http.get("/m/first/hello").text == "Hello"
    shelf.owner.error("system.echo")
    eventually(lambda: rows(shelf, "SELECT * FROM first_heard"))


def test_switching_off_needs_no_proof_and_loses_nothing(shelf):
    more = '''
        @module.tool(kind=Kind.READ, resource="NAME")
        async def watch(call: Call, args: Args) -> Stream:
            """Say one thing, and wait."""
            async def items():
                yield None, {"first": True}
                await asyncio.Event().wait()
            return Stream(items())
    '''
    shelf.install("paused", more)
    approve(shelf, "paused")
    shelf.member.call("paused.add", text="Kept")
    with shelf.owner.stream("paused.watch") as items:
        assert next(items) == {"first": True}
        assert shelf.owner.call("modules.disable", name="paused")["state"] == "off"
        assert list(items) == []
    assert_absent(shelf, "paused")
    assert shelf.owner.error("modules.retry", name="paused")["code"] == "conflict"

    shelf.install("paused", "module.grants.clear()", version="1.1")
    approve(shelf, "paused")
    assert shelf.owner.call("paused.list") == {"items": ["Kept"]}
    assert shelf.member.error("paused.list")["code"] == "not_found"


def test_a_package_that_changes_under_an_open_request_is_not_loaded(shelf):
    shelf.install("swapped")
    held = shelf.owner.ask("modules.approve", name="swapped")
    code = shelf.install("swapped", version="2.0")
    hold = shelf.owner.approve(held)
    assert hold["state"] == "held" and "2.0 is installed" in hold["error"]["message"]
    assert not (code / ".imported").exists()
    shelf.owner.call("gate.reject", id=held["id"])


def test_no_other_bytes_run_under_the_version_that_was_approved(shelf):
    late = """
        @module.tool(kind=Kind.READ, resource="NAME")
        async def word(call: Call, args: Item) -> JsonObject:
            "Give a word from a file that is imported only now."
            return {"word": __import__(args.text, fromlist=["WORD"]).WORD}
    """
    code = shelf.install("pinned", late, undeclared="raise ImportError('not yet')")
    signed, other = "WORD = 'signed'", "WORD = 'others'"
    beside = shelf.folder / "pinned_helper.py"
    (shelf.folder / "pinned_package-1.0.dist-info/RECORD").write_text(f"{beside.name},,\n")
    for file in (code / "cached.py", code / "late.py", beside):
        file.write_text(other)
        py_compile.compile(file, invalidation_mode=py_compile.PycInvalidationMode.UNCHECKED_HASH)
        file.write_text(signed)
    held = shelf.owner.ask("modules.approve", name="pinned")
    (code / "late.py").write_text(other)
    assert "Its files are not those" in shelf.owner.approve(held)["error"]["message"]
    (code / "late.py").write_text(signed)
    assert shelf.owner.approve(held)["result"]["state"] == "failed"
    (shelf.folder / "pinned_package.txt").write_text("")
    (code / ".imported").unlink()

    for file in (code / "late.py", beside):
        file.write_text(other)
        assert view(shelf, "pinned")["state"] == "changed"
        assert "Its files are not" in shelf.owner.call("modules.retry", name="pinned")["reason"]
        file.write_text(signed)
    assert not (code / ".imported").exists()

    assert shelf.owner.call("modules.retry", name="pinned")["state"] == "running"
    for name in ("pinned_package.cached", "pinned_helper"):
        assert shelf.owner.call("pinned.word", text=name) == {"word": "signed"}
    for name in ("late", "added"):
        (code / f"{name}.py").write_text(other)
        assert view(shelf, "pinned")["approvable"]
        shelf.owner.error("pinned.word", text=f"pinned_package.{name}")
    approve(shelf, "pinned")
    assert shelf.owner.call("pinned.word", text="pinned_package.late") == {"word": "others"}


FAILURES = {
    "raises": ("raise ImportError('no such library')", "ImportError: no such library"),
    "exits": ("sys.exit(3)", "SystemExit: 3"),
    "widens": ("module.allow([roles.GUEST], [Kind.READ], 'NAME')", "approved in its grants"),
    "rekinds": (
        "object.__setattr__(module.tools[0], 'kind', Kind.READ)",
        "approved in the tool rekinds.add",
    ),
    "untyped": ("del add.__annotations__['return']", "untyped.add does not say what it returns"),
    "dies": (
        """
        @module.lifespan
        async def life(work):
            import dataclasses
            work.use(Toolbox).add([dataclasses.replace(module.tools[0], name="NAME.late")])
            raise ValueError("no settings")
            yield
        """,
        "ValueError: no settings",
    ),
    "grows": (
        """
        @module.lifespan
        async def life(work):
            module.allow([roles.GUEST], [Kind.READ], "NAME")
            yield
        """,
        "approved in its grants",
    ),
    "waits": (
        f"""
        {IMPATIENT}
        @module.lifespan
        async def life(work):
            await asyncio.Event().wait()
            yield
        """,
        "It did not start within",
    ),
    "blocks": (
        f"""
        {IMPATIENT}
        @module.lifespan
        async def life(work):
            time.sleep(600)
            yield
        """,
        "It did not start within",
    ),
}


@pytest.mark.parametrize("name", FAILURES)
def test_a_module_that_fails_leaves_nothing_and_says_why(shelf, name):
    undeclared, reason = FAILURES[name]
    shelf.install(name, undeclared=undeclared)
    outcome = approve(shelf, name)
    shelf.owner.call("patience.restore")
    assert outcome["state"] == "failed" and reason in outcome["reason"]
    assert (view(shelf, name)["state"], view(shelf, name)["reason"]) == (
        "failed",
        outcome["reason"],
    )
    assert_absent(shelf, name)
    assert shelf.owner.events("module.failed")[-1]["data"]["reason"] == outcome["reason"]
    assert shelf.daemon.complaints()[-1]["why"] == outcome["reason"]

    shelf.install(name)
    assert shelf.owner.call("modules.retry", name=name)["state"] == "running"
    assert shelf.member.call(f"{name}.list") == {"items": []}


def test_a_modules_bad_figures_spoil_none_of_the_others(shelf):
    more = """
        @module.measure
        async def broken(work):
            raise ValueError("no figure")

        @module.measure
        async def taken(work):
            return [Figure("paused", "Not Vyre's.", 7), Figure("NAME_items", "Items.", 3)]
    """
    shelf.install("counting", more)
    approve(shelf, "counting")
    lines = shelf.owner.http.get("/metrics").text.splitlines()
    assert [line for line in lines if line.startswith(("vyre_paused", "vyre_counting"))] == [
        "vyre_paused 0.0",
        "vyre_counting_items 3.0",
    ]
    assert shelf.daemon.complaints()[-1]["module"] == "counting"


def test_approving_at_a_terminal_says_whether_it_started(shelf):
    shelf.install("typed", undeclared="raise ImportError('no such library')")
    no_browser = shelf.daemon.environment | {"BROWSER": "true"}
    with Terminal(["module", "approve", "typed"], no_browser) as terminal:
        terminal.expect("Waiting for approval")
        hold = shelf.owner.call("gate.get", id=re.search(r"h_\w+", terminal.shown)[0])
        shelf.owner.approve(hold)
        assert terminal.finish() == 1 and "did not start: ImportError" in terminal.shown
    shelf.install("typed")
    assert "typed is running" in shelf.daemon.vyre("module", "retry", "typed").stdout
    shelf.daemon.vyre("module", "disable", "typed")
    assert_absent(shelf, "typed")


def test_a_migration_that_fails_on_real_data_changes_nothing(shelf):
    shelf.install("moving")
    approve(shelf, "moving")
    for _ in range(2):
        shelf.owner.call("moving.add", text="Twice")
    step = "DROP TABLE NAME_heard; CREATE UNIQUE INDEX NAME_once ON NAME_items (text)"
    shelf.install("moving", f"MIGRATIONS.append({step!r})", version="2.0")
    assert view(shelf, "moving")["state"] == "running" and view(shelf, "moving")["approvable"]
    assert "UNIQUE" in approve(shelf, "moving")["reason"]
    assert_absent(shelf, "moving")
    assert rows(shelf, "SELECT count(*) FROM sqlite_master WHERE name = 'moving_heard'") == [(1,)]

    shelf.install("moving", version="2.1")
    approve(shelf, "moving")
    assert shelf.owner.call("moving.list") == {"items": ["Twice", "Twice"]}
    shelf.install("moving", "MIGRATIONS.clear()", version="0.9")
    assert approve(shelf, "moving")["reason"].endswith("Upgrade moving.")


@pytest.mark.parametrize("name", ["vault", "log", "holds", "tools", "kernel", "office"])
def test_a_name_that_is_in_use_cannot_be_taken(shelf, name):
    if name == "office":
        account = {"host": "localhost", "port": 25, "security": "none", "from": "a@example.com"}
        shelf.owner.do("connections.add", name=name, type="smtp", **account)
    code = shelf.install(name)
    assert f"{name} is taken" in shelf.owner.error("modules.approve", name=name)["message"]
    assert not (code / ".imported").exists()
    shelf.uninstall(name)


def test_a_connection_cannot_take_a_modules_name(shelf):
    shelf.install("stock")
    approve(shelf, "stock")
    operations = {"count": {"kind": "read", "method": "GET", "path": "/count"}}
    api = {"type": "http", "base_url": "https://api.example.com", "operations": operations}
    assert shelf.owner.error("connections.add", name="stock", **api)["code"] == "conflict"


def test_a_package_that_cannot_be_approved_says_why(shelf):
    shelf.install("greedy", "module.allow([roles.GUEST], [Kind.READ], 'vault')")
    (shelf.install("bare") / "bare.vyre.json").unlink()
    (shelf.install("garbled") / "garbled.vyre.json").write_text("{")
    (shelf.install("huge") / "huge.vyre.json").write_text(" " * 300_000)
    shelf.install("twin")
    shelf.install("twin", package="other_package")
    for name, reason in {
        "greedy": 'The resource "vault" must be "greedy"',
        "bare": "bare.vyre.json cannot be read",
        "garbled": "garbled.vyre.json is no declaration",
        "huge": "larger than 262,144 bytes",
        "twin": "other_package and twin_package both",
    }.items():
        assert view(shelf, name)["state"] == "unusable" and reason in view(shelf, name)["reason"]
        assert reason in shelf.owner.error("modules.approve", name=name)["message"]
        shelf.uninstall(name)


def test_a_restart_loads_only_what_was_signed_and_survives_the_rest(own_shelf):
    shelf, daemon = own_shelf, own_shelf.daemon
    later = '''
        @module.tool(kind=Kind.WRITE, resource="NAME")
        async def later(call: Call, args: Item) -> JsonObject:
            """Add an item in a minute."""
            due = call.now + 60_000
            await call.use(Jobs).schedule(call, call.chain.lasting, "NAME.add", dict(args), due=due)
            return {}
    '''
    for name in ("fatal", "good", "gone", "stuck", "newer", "off"):
        shelf.install(name, later)
        approve(shelf, name)
    shelf.owner.call("modules.disable", name="off")
    shelf.owner.call("newer.later", text="Waited")
    daemon.stop()
    with closing(sqlite3.connect(next((daemon.home / "data").glob("*.db")))) as db, db:
        db.execute("UPDATE jobs SET due = 0 WHERE module = 'newer'")
    shelf.install("fatal", later, undeclared="os._exit(1)")
    shelf.uninstall("gone")
    newer, off = shelf.install("newer", later, version="1.1"), shelf.install("off", later)
    # The wait for an import begins before it, so the module in front shortens it.
    shelf.install("good", later, undeclared=IMPATIENT.replace("0.5", "2"))
    shelf.install("stuck", later, undeclared=f"{PATIENT}; time.sleep(600)")
    with pytest.raises(DidNotStart):
        daemon.start()
    daemon.start()

    listed = json.loads(daemon.vyre("module", "list", "--json").stdout)["modules"]
    states = {"fatal": "failed", "good": "running", "gone": "unusable", "stuck": "failed"}
    states |= {"newer": "changed", "off": "off"}
    assert {one["name"]: one["state"] for one in listed} == states
    assert not (newer / ".imported").exists() and not (off / ".imported").exists()
    assert shelf.owner.call("good.list") == {"items": []}
    doctor, table = daemon.vyre("doctor", check=False), daemon.vyre("module", "list").stdout
    assert doctor.returncode == 1
    for words in (
        "Vyre stopped while this module was starting",
        "No package in Vyre's environment has a module named gone",
        "Its import did not end within",
        "newer_package 1.1 is installed, and newer_package 1.0 was approved",
    ):
        assert words in doctor.stdout and words in table

    approve(shelf, "newer")
    assert eventually(lambda: shelf.owner.call("newer.list")["items"]) == ["Waited"]


def test_the_page_shows_what_is_declared_and_why_it_failed(own_shelf, browsers):
    shelf = own_shelf
    page = browsers.signed_in(shelf.owner, "/modules")
    expect(page.get_by_text("No modules yet")).to_be_visible()
    marked = '''
        class Order(Content):
            pass

        async def prepare(call: Call, args: Item) -> Order:
            return Order(title=args.text)

        @module.tool(kind=Kind.SPEND, resource="NAME/orders", prepare=prepare)
        async def order(call: Call, content: Order) -> JsonObject:
            """Order <b>more</b>\\u202e."""
    '''
    shelf.install("stock", marked, undeclared="raise ImportError('no such library')")
    page.reload()
    press(page, "Review stock")
    card = page.locator("#approval")
    for words in (
        *("This is no sandbox", "Order <b>more</b>U+202E.", "It spends money, after a person"),
        *("Members may read and write stock", "GET /m/stock/hello", "at a later time"),
    ):
        expect(card.locator(".hold-face")).to_contain_text(words, use_inner_text=True)
    screenshots(page, "module-card")
    approve_in_dialog(page)
    expect(page.get_by_text("ImportError: no such library").first).to_be_visible()
    screenshots(page, "modules")

    shelf.install("stock", marked)
    page.get_by_role("link", name="stock").click()
    press(page, "Try again")
    expect(page.get_by_text("Running", exact=True)).to_be_visible()
    check_accessible(page)
    screenshots(page, "module")
    press(page, "Switch off")
    press(page.get_by_role("dialog"), "Switch off")
    expect(page.get_by_text("Off", exact=True)).to_be_visible()
