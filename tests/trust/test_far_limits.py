"""Stated limits that no single call to a daemon can pass. A figure out of reach is lowered."""

import asyncio
import shutil
import socket
import ssl
import subprocess
import sys
import threading
from contextlib import ExitStack
from pathlib import Path
from secrets import token_hex
from types import SimpleNamespace

import pytest
import trustme

from tests.harness.browser import run_async
from tests.harness.daemon import eventually
from tests.harness.files import put, upload
from tests.harness.jobs import finish
from tests.harness.models import Say, Tool
from tests.harness.oauth import OutsideAi
from tests.harness.packages import Shelf
from tests.harness.service import Service
from tests.harness.space import LocalSpace
from tests.trust.attempts import dripping
from tests.trust.backups import made, set_up_backups
from vyre_adapters import tls
from vyre_adapters.devices import mirror
from vyre_adapters.public_ports import PublicPorts, Served
from vyre_engine.tools import Failed, commands, files
from vyre_kernel import egress
from vyre_kernel.errors import Limit
from vyre_kernel.limits import MIB
from vyre_modules.goals.graph import Step, faults
from vyre_relay.openings import Tls

pytestmark = pytest.mark.soak
ENGINE_TOOLS = {tool.definition.name: tool for tool in (*commands.TOOLS, *files.TOOLS)}


@pytest.fixture
def space(tmp_path):
    with LocalSpace(tmp_path / "home", "audit", "backup", "devices", "files", "oauth") as running:
        running.owner = running.set_up()
        yield running


def test_a_backup_needs_room_for_the_database_and_more(space, monkeypatch):
    set_up_backups(space.owner)
    monkeypatch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(free=512 * MIB))
    space.owner.call("backup.run")
    assert "no room for a copy" in made(space.owner, 1)[0]["error"]


def test_a_report_of_too_many_rows_is_refused(space, monkeypatch):
    monkeypatch.setattr("vyre_modules.audit.report.MOST_ROWS", 2)
    for number in range(3):
        space.owner.add_agent(f"agent{number}")
    assert "at most 2 rows" in space.owner.error("log.report")["message"]


def test_too_large_a_file_is_not_kept(space, monkeypatch):
    monkeypatch.setattr("vyre_modules.files.contents.FILE_BYTES", 2 * MIB)
    put(space.owner, "full.bin", bytes(2 * MIB))
    assert "limit of 2 MB" in upload(space.owner, "over.bin", bytes(2 * MIB + 1)).text
    assert [file["name"] for file in space.owner.call("files.list")["files"]] == ["full.bin"]


def test_one_computer_too_many_does_not_join(space):
    def join():
        space.owner.do("devices.invite", sha256=(code := token_hex()))
        applicant = {"name": token_hex(4), "public_key": token_hex(), "token": token_hex()}
        space.call([space.owner.id, "module:devices"], "devices.admit", code=code, **applicant)

    for _ in range(20):
        join()
    with pytest.raises(Limit, match="20 computers"):
        join()


def test_a_clients_document_that_never_ends_is_given_up_on(space, monkeypatch):
    authority, server = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(server)
    trusting = tls.context(authority.cert_pem.bytes().decode())
    monkeypatch.setattr(tls, "context", lambda _: trusting)
    monkeypatch.setattr(egress, "is_public", lambda address: address == "127.0.0.1")
    space.owner.do("oauth.configure", documents=True)
    hung_up = threading.Event()

    def drip():
        try:
            yield from dripping()[1]
        finally:
            hung_up.set()

    with Service(server) as site:
        site.answer = lambda request: (200, drip())
        asked = OutsideAi(space, f"{site.url}/client.json").request()
        assert "the limit is 10 s" in space.owner.error("oauth.review", **asked)["message"]
        assert hung_up.wait(120)


def test_an_agent_keeps_only_so_many_notes(workshop):
    owner = workshop.owner
    chain = [owner.id, owner.do("agents.add", name="noter", provider="claude")["id"]]
    for number in range(100):
        workshop.call(chain, "agents.remember", topic=f"T{number}", text="A")
    for topic, text in (("One more", "A"), ("T0", "x" * 19_902)):
        with pytest.raises(Limit, match="100 notes and 20,000 characters"):
            workshop.call(chain, "agents.remember", topic=topic, text=text)
    workshop.call(chain, "agents.remember", topic="T0", text="x" * 19_901)


def test_too_large_a_document_is_refused(workshop, monkeypatch):
    monkeypatch.setattr("vyre_adapters.typesetting.jobs.OUTPUT_BYTES", 100)
    template = put(workshop.owner, "letter.md", b"Hello")["id"]
    error = workshop.owner.error("documents.make", template=template, name="letter.pdf")
    assert "limit of 50 MB" in error["message"]


def test_one_workspace_too_many_is_refused(workshop, monkeypatch):
    monkeypatch.setattr("vyre_modules.projects.bounds.WORKSPACES", 2)
    member = workshop.add_person("Member")
    member.call("workspaces.add"), member.call("workspaces.add")
    assert "You have 2 workspaces" in member.error("workspaces.add")["message"]


def test_the_queue_of_jobs_is_bounded(workshop, monkeypatch):
    monkeypatch.setattr("vyre_modules.tasks.bounds.JOBS_AT_ONCE", 0)
    monkeypatch.setattr("vyre_modules.tasks.bounds.QUEUED", 2)
    owner, task = workshop.owner, {"title": "Wait", "assignee": "idler"}
    owner.do("agents.add", name="idler", provider="claude")
    queued = [owner.call("tasks.request", **task)["id"] for _ in range(2)]
    assert "2 of your tasks wait" in owner.error("tasks.request", **task)["message"]
    for each in queued:
        owner.call("tasks.cancel", id=each)


def test_a_job_makes_only_so_many_sub_tasks(workshop):
    owner, models = workshop.owner, workshop.models
    owner.do("agents.add", name="splitter", provider="claude")
    models.doing("Split", *(Tool("tasks_request", title=f"P{n}") for n in range(51)), Say("Done."))
    task = owner.call("tasks.request", title="Split", assignee="splitter")["id"]
    eventually(lambda: len(models.told("Split")) > 51, 300)
    *_, before, last = models.told("Split")[:52]
    assert "at most 50 sub-tasks" in last and "at most 50 sub-tasks" not in before
    owner.call("tasks.cancel", id=task)


def test_a_task_that_is_sent_back_again_and_again_is_stuck(workshop):
    owner, models = workshop.owner, workshop.models
    for name in ("painter", "critic"):
        owner.do("agents.add", name=name, provider="claude")
    models.doing("Paint", *(step for _ in range(4) for step in finish()))
    sending_back = [(Tool("tasks_send_back", reason="Too thin."), Say("No.")) for _ in range(4)]
    models.checking("Paint", *(step for steps in sending_back for step in steps))
    task = owner.call("tasks.request", title="Paint", assignee="painter", checker="critic")["id"]
    eventually(lambda: owner.call("tasks.get", id=task)["state"] == "stuck", 300)
    assert "sent back 3 times" in owner.call("tasks.get", id=task)["reason"]


def test_a_plan_of_too_many_steps_is_refused():
    steps = [Step(key=f"s{number}", title="A", assignee="me") for number in range(41)]
    assert "2 to 40 steps" in faults(steps, [])[0]


def test_the_engine_ends_a_command_after_two_minutes_and_allows_an_hour_at_most():
    async def wait():
        with pytest.raises(Failed, match="3600"):
            await ENGINE_TOOLS["shell"].run({"command": "true", "seconds": 3601})
        with pytest.raises(Failed, match="Ended after 120 seconds") as ended:
            await ENGINE_TOOLS["shell"].run({"command": "echo /proc/$$; sleep 999"})
        process = Path(str(ended.value).split()[0])
        await asyncio.to_thread(eventually, lambda: not process.exists())
        await ENGINE_TOOLS["shell"].run({"command": "true"})

    run_async(wait())


def test_the_engine_reads_no_huge_image(tmp_path):
    (image := tmp_path / "huge.png").write_bytes(b"\x89PNG\r\n\x1a\n" + bytes(3_750_000))
    with pytest.raises(Failed, match="3,750,000 bytes"):
        run_async(ENGINE_TOOLS["read_file"].run({"path": str(image)}))


def test_a_sync_that_moves_too_much_changes_nothing(tmp_path):
    program, source = tmp_path / "mirror.py", Path(mirror.__file__).read_text()
    program.write_text(source.replace("MOST_BYTES = 8 << 30", "MOST_BYTES = 1000"))
    server, device = ends = tmp_path / "server", tmp_path / "device"
    server.mkdir(), device.mkdir()
    (server / "large").write_bytes(bytes(1001))
    pair = socket.socketpair()
    with pair[0], pair[1]:
        running = [
            subprocess.Popen(
                [sys.executable, "-IS", program, end.name, f"{end}.ledger"],
                cwd=end,
                stdin=side,
                stdout=side,
                stderr=subprocess.PIPE,
            )
            for end, side in zip(ends, pair, strict=True)
        ]
    said = [process.communicate(timeout=60)[1] for process in running]
    assert b"GB have changed" in said[1] and list(device.iterdir()) == []


def test_one_visitor_too_many_is_turned_away():
    async def crowd(stack):
        ports = PublicPorts(SimpleNamespace(http=lambda url, site: asyncio.Protocol()), None)
        ports.served["example.com"] = Served("", ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), False)
        visits = []
        for number in range(2049):
            ours, _ = map(stack.enter_context, socket.socketpair())
            visit = ports._receive(ours, f"visitor {number}", Tls("example.com"))
            visits.append(asyncio.ensure_future(visit))
        await asyncio.sleep(0)
        turned_away = [number for number, visit in enumerate(visits) if visit.done()]
        for visit in visits:
            visit.cancel()
        await asyncio.wait(visits)
        return turned_away

    with ExitStack() as stack:
        assert run_async(crowd(stack)) == [2048]


@pytest.fixture
def shelf(tmp_path):
    shelf = Shelf(tmp_path)
    with shelf.daemon:
        shelf.owner = shelf.daemon.start().set_up()
        yield shelf


@pytest.mark.parametrize(
    ("code", "words"),
    [
        ("time.sleep(600)", "15 s"),
        ("import vyre_modules.packages.hosting as host; host.MIGRATE_SECONDS = 0", "migration"),
    ],
    ids=["import", "migration"],
)
def test_a_module_that_is_slow_to_load_fails(shelf, code, words):
    shelf.install("slow", undeclared=code)
    outcome = shelf.owner.do("modules.approve", name="slow")
    assert outcome["state"] == "failed" and words in outcome["reason"]


def test_a_module_that_does_not_stop_is_cancelled(shelf):
    lingering = """
        @module.lifespan
        async def life(work):
            yield
            try:
                await asyncio.Event().wait()
            finally:
                Path(__file__).with_name("cancelled").touch()
    """
    code = shelf.install("slow", undeclared=lingering)
    assert shelf.owner.do("modules.approve", name="slow")["state"] == "running"
    shelf.owner.call("modules.disable", name="slow")
    assert (code / "cancelled").exists()
