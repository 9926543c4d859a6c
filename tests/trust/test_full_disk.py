"""A disk that is really full, at each moment that matters."""

import json
import time

import pytest

from tests.harness.chats import Chat, add_account, install_providers, said
from tests.harness.daemon import eventually
from tests.harness.flows import ended, only_run, turn_on
from tests.harness.models import Pause, Say
from tests.harness.smtp import MailServer
from tests.trust.damage import MAIL, refusal, refused_start, tracebacks, until_refused
from tests.trust.disks import OnOwnDisks


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    with OnOwnDisks(tmp_path_factory.mktemp("disks") / "home") as daemon, MailServer() as mail:
        daemon.owner, daemon.mail = daemon.start().set_up(), mail
        mail.connect(daemon.owner)
        yield daemon


@pytest.fixture
def server(shared):
    shared.mail.deliveries.clear()
    shared.mail.on_data = lambda delivery: None
    yield shared
    shared.make_room()
    assert tracebacks(shared) == []


def state(server, hold):
    return server.owner.call("gate.get", id=hold["id"])["state"]


def test_an_upload_that_meets_a_full_disk_keeps_nothing(server):
    def pieces():
        yield bytes(4 << 20)
        eventually(lambda: any(file.stat().st_size > 2 << 20 for file in staging.iterdir()))
        server.fill()
        yield bytes(2 << 20)

    def upload(content):
        where = {"args": json.dumps({"name": "large.bin"})}
        return server.owner.http.post("/v1/upload/files.upload", params=where, content=content)

    staging = server.home / "data/blobs/staging"
    assert "disk" in refusal(upload(pieces()))
    assert list(staging.iterdir()) == []
    server.make_room()
    assert upload(bytes(1 << 20)).json()["result"]["size"] == 1 << 20


def test_a_disk_that_fills_during_a_send_gets_its_outcome_later_and_no_second_send(server):
    server.mail.on_data = lambda delivery: server.fill()
    hold = server.owner.ask("gate.request", via="work", **MAIL)
    assert server.owner.approve(hold)["state"] == "running"
    server.make_room()
    eventually(lambda: state(server, hold) == "done")
    assert len(server.mail.deliveries) == 1


def test_no_room_for_the_head_in_keys_sends_nothing_until_it_is_signed_again(server):
    hold = server.owner.ask("gate.request", via="work", **MAIL)
    server.owner.add_agent("leaving")
    with server.full("keys"):
        returned = server.owner.approve(hold)
        assert (returned["state"], server.mail.deliveries) == ("held", [])
        assert "keys/. The server's disk is full" in returned["error"]["message"]
        assert "This was done" in refusal(server.owner.post("keys.revoke", {"agent": "leaving"}))
        assert "keys is full" in server.doctor().stdout
    assert server.owner.approve(hold)["state"] == "done"


def test_no_room_for_the_daemons_own_log_stops_no_call_and_spills_nothing(tmp_path, capfd):
    with OnOwnDisks(tmp_path / "home") as daemon:
        owner = daemon.start().set_up()
        with (daemon.home / "vyred.log").open("a") as log:
            log.write(" " * (-log.tell() % 4096))
        with daemon.full("."):
            with daemon.full("data"):
                until_refused(owner)
                daemon.fill(".")
            assert owner.call("system.echo", text="still")
    assert capfd.readouterr().err == ""


def test_a_start_on_a_full_disk_says_so_and_works_once_there_is_room(server):
    server.stop()
    for disk in (".", "data"):
        with server.full(disk):
            assert "is full" in refused_start(server)
    with server.full():
        assert "is full" in server.doctor().stderr
    server.start().owner.call("system.echo", text="again")


@pytest.mark.soak
def test_a_flow_that_wakes_on_a_full_disk_goes_on_once_there_is_room(server):
    owner = server.owner
    steps = [{"wait": "2s"}, {"call": "gate.request", "with": {"via": "mailbox", **MAIL}}]
    flow = turn_on(owner, json.dumps({"name": "later", "steps": steps}))["id"]
    owner.call("flows.start", flow=flow)
    with server.full():
        until_refused(owner)
        time.sleep(2.5)  # Its time comes. Nothing can be asked meanwhile.
    (hold,) = eventually(lambda: owner.call("gate.list", state="held")["holds"])
    owner.approve(hold)
    assert ended(owner, only_run(owner, flow))["state"] == "done"
    figures = owner.call("metrics.read")["figures"]
    assert figures["flow_runs"] == {"done": 1} and figures["commit_failures_total"]


@pytest.mark.soak
def test_a_chat_whose_answer_meets_a_full_disk_loses_no_word_and_asks_only_once(tmp_path, models):
    with OnOwnDisks(tmp_path / "home") as daemon:
        owner, pause = daemon.start().set_up(), Pause()
        install_providers(daemon, "claude")
        add_account(owner, models)
        models.script(Say("One, ", pause, "two."))
        chat = Chat(owner)
        chat.call("send", text="Count.")
        chat.until("text")
        with daemon.full():
            until_refused(owner)
            pause.release()
            eventually(lambda: "cannot store a chat" in (daemon.home / "vyred.log").read_text())
        chat.finish()
        assert (said(chat.frames()), len(models.prompts)) == ("One, two.", 1)
        owner.do("threads.erase", id=chat.id)  # From outside the mounts, its keeper is not found.
        eventually(lambda: not list(daemon.home.glob("sessions/s_*")))
        assert tracebacks(daemon) == []
