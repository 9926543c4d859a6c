"""A computer joins over a direct port, and then works against the server."""

import json
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from hashlib import sha256

import pytest

from tests.cli.conftest import Terminal
from tests.harness.computers import Computer, connected, new_code
from tests.harness.daemon import BIN, eventually
from tests.harness.network import Network
from tests.harness.team import invite
from tests.trust.backups import download, restored, set_up_backups
from vyre_adapters.devices.lease import Terms
from vyre_adapters.devices.uplink import read_code
from vyre_kernel.errors import Invalid


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("join")
    with Network(folder) as network:
        server = network.host("server.test").daemon(folder / "server")
        server.owner, server.laptop = server.set_up(), network.host(inbound=False)
        assert "vyre expose" in server.owner.error("devices.address")["message"]
        server.owner.do("expose.add", name="server.test", certificate=False)
        yield server
        assert server.complaints() == []


@pytest.fixture
def laptop(server, tmp_path):
    laptop = Computer(server.laptop, tmp_path / "laptop")
    yield laptop
    laptop.switch_off()


def post(computer, path, key, body, *headers):
    """The status and the body that a program on the computer gets from its daemon."""
    lines = [f"Authorization: Bearer {key}", "Content-Type: application/json", *headers]
    curl = ["curl", "-s", "--noproxy", "*", "-w", "\n%{http_code}", "-d", json.dumps(body)]
    curl += [word for line in lines for word in ("-H", line)]
    command = computer.host.command(*curl, f"http://127.0.0.1:{computer.port}{path}")
    text, _, status = subprocess.check_output(command, text=True).rpartition("\n")
    return int(status), json.loads(text)


def chain_of_last_echo(server):
    return [event for event in server.owner.events() if "system.echo" in str(event)][-1]["chain"]


def test_calls_from_a_computer_start_with_it_and_end_when_it_is_revoked(server, laptop):
    owner = server.owner
    asked = json.loads(server.vyre("devices", "add", "--json").stdout)
    early = laptop.vyre("join", "--port", 0, stdin=asked["code"], check=False)
    assert "not approved" in early.stderr
    assert "extra argument" in laptop.vyre("join", asked["code"], check=False).stderr
    owner.approve(asked["held"])
    laptop.join(asked["code"])

    assert "hello" in laptop.vyre("call", "system.echo", '{"text": "hello"}').stdout
    assert chain_of_last_echo(server)[0] == laptop.id
    agent = owner.add_agent("local")
    echo = {"name": "system_echo", "arguments": {"text": "over MCP"}}
    request = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": echo}
    reply = post(laptop, "/mcp", agent.key, request, "Accept: application/json, text/event-stream")
    assert reply[1]["result"]["structuredContent"] == {"text": "over MCP"}
    chain = chain_of_last_echo(server)
    assert chain[0] == laptop.id and chain[-1].startswith("agent:")
    assert not (laptop.home / "data/vyre.db").exists()

    token, text = (laptop.home / "keys/cli.token").read_text(), {"text": "x"}
    theirs = invite(owner, "member").add_agent("theirs").key
    servers_own = (server.home / "keys/cli.token").read_text()
    for key, *headers in ("wrong",), (theirs,), (servers_own,), (token, "Origin: http://a.test"):
        assert post(laptop, "/v1/call/system.echo", key, text, *headers)[0] == 401
    # Without the computer's key, its CLI's credential is worth nothing.
    assert owner.post("system.echo", text, Authorization=f"Bearer {token}").status_code == 401

    url = f"http://127.0.0.1:{laptop.port}/v1/call/gate.watch"
    curl = ["curl", "-sNi", "--noproxy", "*", "-H", f"Authorization: Bearer {token}", "-d", "{}"]
    watching = laptop.host.start(*curl, url, stdout=subprocess.PIPE)
    assert b"200" in watching.stdout.readline()
    owner.call("team.revoke_device", id=laptop.id)
    watching.wait(60)
    assert "revoked" in laptop.vyre("status", check=False).stderr
    laptop.vyre("leave", "--yes")
    assert laptop.processes() == [] and not (laptop.home / "keys").exists()


def test_a_code_that_is_used_expired_or_wrong_joins_nothing(server, laptop, tmp_path):
    owner = server.owner

    def refusal(code):
        done = laptop.vyre("join", "--port", 0, stdin=code, check=False)
        assert done.returncode and not (laptop.home / "device.json").exists()
        return done.stderr

    first, used = Computer(server.laptop, tmp_path / "first"), new_code(owner)
    first.join(used, "First")
    before = owner.call("devices.list")["computers"]
    assert "has been used" in refusal(used)
    assert "is wrong" in refusal(used[:-32] + "A" * 32)

    late = new_code(owner)
    with closing(sqlite3.connect(server.home / "data/vyre.db")) as db, db:
        hashed = sha256(late[-32:].encode()).hexdigest()
        db.execute("UPDATE device_codes SET expires = expires - 900000 WHERE sha256 = ?", [hashed])
    assert "has expired" in refusal(late)

    named, secret = read_code(new_code(owner))
    named.pin = "0" * 64
    assert "another key" in refusal(named.start_of_code() + secret)

    # A computer that never got the answer asks again, and is the same device.
    first.vyre("down")
    (first.home / "device.json").unlink()
    first.join(used, "First").switch_off()
    assert [c["id"] for c in owner.call("devices.list")["computers"]] == [c["id"] for c in before]


def test_a_code_is_read_however_it_was_wrapped_and_never_in_part(server):
    code = new_code(server.owner)
    assert read_code(f" “{code[:70]}\r\n  {code[70:]}”\n") == read_code(code)
    for broken in ("", code[:-1], code[1:], code[:20] + code[30:], "vyre1.e30." + "A" * 32):
        with pytest.raises(Invalid, match="not a whole code"):
            read_code(broken)


def test_versions_that_do_not_fit_say_which_end_to_upgrade(server, laptop):
    newer = (
        "from vyre_adapters.devices import messages; messages.VERSION = 2;"
        "from vyre_door.daemon import main; main()"
    )
    options = ["--home", laptop.home, "--port", 0, "--join", "Newer"]
    command = laptop.host.command(sys.executable, "-c", newer, *options)
    done = subprocess.run(command, input=new_code(server.owner), capture_output=True, text=True)
    assert "version 2" in done.stderr and "Upgrade Vyre on the server" in done.stderr

    key = (laptop.join(new_code(server.owner)).home / "keys/cli.token").read_text()
    assert "Upgrade Vyre on the server" in str(post(laptop, "/v2/call/system.echo", key, {}))
    assert "Upgrade Vyre on the client" in server.owner.http.post("/v0/call/system.echo").text


def test_a_computer_without_gocryptfs_is_told_what_to_install(server, laptop, tmp_path):
    owner = server.owner
    for needed in ("bwrap", "nsenter"):
        (tmp_path / needed).symlink_to(shutil.which(needed))
    laptop.environment["PATH"] = f"{tmp_path}:{BIN}"
    connected(owner, laptop.join(new_code(owner)))
    assert "vyre devices allow" in laptop.vyre("devices", "host", check=False).stderr
    owner.do("devices.allow_chats")
    assert "apt install gocryptfs" in laptop.vyre("devices", "host", check=False).stderr
    unit = laptop.vyre("service", "install", "--print").stdout
    assert "DeviceAllow=/dev/fuse rw" in unit and "KillMode=process" in unit
    assert "PrivateDevices" not in unit
    assert invite(owner, "member").error("devices.start_chats", id=laptop.id)["code"] == "not_found"


def test_a_lease_that_outlived_its_consent_serves_nothing(server, laptop):
    laptop.join(new_code(server.owner))
    server.stop()
    (folder := server.home / "sessions/stale").mkdir(parents=True)
    Terms(laptop.id, 1, 600).save(folder)  # As a crash leaves it, just as consent ends.
    server.start()
    assert laptop.refusals_of_first_lease("stale") == ["fenced"] * 3


def test_a_server_that_was_put_back_is_reported(server, laptop, tmp_path):
    laptop.join(new_code(server.owner))
    server.stop()
    assert "Cannot reach the server" in laptop.vyre("status", check=False).stderr
    shutil.copytree(server.home, tmp_path / "backup")
    kept = (laptop.home / "keys/checkpoint").read_bytes()
    server.start()
    eventually(lambda: (laptop.home / "keys/checkpoint").read_bytes() != kept)

    server.stop()
    shutil.rmtree(server.home)
    shutil.copytree(tmp_path / "backup", server.home)
    server.start()

    assert "history has changed" in eventually(laptop.complaints)[0]["event"]
    assert "ALARM" in laptop.vyre("status").stderr
    laptop.vyre("log", "trust", "--yes")
    assert "ALARM" not in laptop.vyre("status").stderr


def test_after_a_restore_a_computer_works_only_once_its_person_has_accepted(
    server, laptop, tmp_path
):
    owner = server.owner
    laptop.join(new_code(owner))
    key = set_up_backups(owner)
    backup = download(owner, tmp_path / "backup.age")
    server.stop()
    shutil.rmtree(server.home)
    restored(server.home, backup, key)
    server.start()
    owner.sign_in()

    assert "restored" in laptop.vyre("status", check=False).stderr
    laptop.vyre("leave", "--yes")
    code = new_code(owner)
    with Terminal(["join", "--port", 0], laptop.environment, laptop.host.command) as terminal:
        terminal.expect("Code")
        terminal.type(code)
        terminal.expect("Accept")
        assert "new epoch" in terminal.shown
        terminal.type("n")
        assert terminal.finish() == 1
    assert "new epoch" in laptop.vyre("log", "verify", check=False).stderr

    laptop.vyre("leave", "--yes")
    code = new_code(owner)
    with Terminal(["join", "--port", 0], laptop.environment, laptop.host.command) as terminal:
        terminal.expect("Code")
        terminal.type(code)
        terminal.expect("Accept")
        terminal.type("y")
        assert terminal.finish() == 0
    laptop.vyre("log", "verify")
