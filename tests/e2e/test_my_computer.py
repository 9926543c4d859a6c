"""A laptop joins a home server through the relay, and runs a real provider's CLI."""

import os
import signal
import subprocess
import sys
from base64 import b64encode
from pathlib import Path

import pytest

from tests.harness.chats import MODEL_KEY, Chat, add_account, install_providers, of_type, said
from tests.harness.computers import Computer, connected, models_on, need_encryption, new_code, seen
from tests.harness.daemon import eventually
from tests.harness.models import Pause, Say, Shell, Tool
from tests.harness.network import Network, Relay, settled
from tests.harness.providers import installed
from tests.harness.team import invite
from vyre_adapters.devices.certificates import ServerKey

LONG, SHORT = 60, 8  # Leases, in seconds.


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    need_encryption()
    folder = tmp_path_factory.mktemp("computer")
    with Network(folder) as network:
        relay, host = Relay(network), network.host(inbound=False)
        server = host.daemon(folder / "server")
        server.owner, server.relay = server.set_up(), relay
        server.models = network.cleanup.enter_context(models_on(host))
        install_providers(server, "claude")
        add_account(server.owner, server.models)
        server.owner.do("expose.add", relay=Relay.NAME, certificate=False, private=True)
        settled(
            server.owner, f"{server.owner.call('expose.id', relay=Relay.NAME)['id']}.{Relay.NAME}"
        )
        server.laptop = laptop = Computer(network.host(inbound=False), folder / "laptop")
        connected(server.owner, laptop.join(new_code(server.owner)))
        (laptop.home / "providers").symlink_to(installed("claude"))
        server.owner.do("devices.allow_chats")
        server.owner.do("devices.start_chats", id=laptop.id)
        yield server
        assert server.complaints() == laptop.complaints() == []


def begin(server, lease):
    server.owner.do("devices.allow_chats", lease_seconds=lease)
    connected(server.owner, server.laptop)
    return Chat(server.owner)


def on_server(server, chat, name):
    (folder,) = server.home.rglob(chat.workspace)
    return next(folder.rglob(name), None)


def told(frames):
    return " ".join(frame.get("message", "") + frame.get("output", "") for frame in frames)


def session_of(laptop, before):
    (new,) = set(laptop.home.glob("leased/*")) - before
    return new


def test_a_chat_runs_there_and_leaves_no_plaintext_and_no_key(server):
    laptop, models, chat = server.laptop, server.models, begin(server, LONG)
    models.script(
        Shell("echo quarterly-figures-4711 > merger-plan.txt; ln -s /etc/passwd link; df -T ."),
        Tool("system_echo", text="through the server"),
        Say("Written."),
    )
    with server.relay.host.recording() as packets:
        frames = chat.turn("The codeword is zanzibar-8080.")
    assert "now runs on Laptop" in told(frames) and chat.call("get")["runs_on"] == "Laptop"
    assert "fuse.gocryptfs" in told(frames) and "through the server" in told(frames)
    assert said(frames) == "Written." and of_type(frames, "changes")
    plan = on_server(server, chat, "merger-plan.txt")
    assert plan.read_text() == "quarterly-figures-4711\n"
    assert (plan.parent / "link").is_symlink()

    private = [b"quarterly-figures", b"merger-plan", b"zanzibar", MODEL_KEY.encode()]
    (folder,) = laptop.home.glob("leased/*")
    lent = ServerKey(server.home / "keys").workspace_key(laptop.id, folder.name)
    private += [lent, lent.hex().encode(), b64encode(lent)]
    disk, carried = laptop.disk(), b"".join(packets)
    assert len(list((folder / "sealed").rglob("*"))) > 20 and len(carried) > 50_000
    assert [word for word in private if word in disk or word in carried] == []
    assert list((folder / "open").iterdir()) == []
    for pid in laptop.processes():
        for part in ("cmdline", "environ"):
            shown = Path(f"/proc/{pid}/{part}").read_bytes()
            assert not any(word in shown for word in private)

    # An edit at the server arrives, and a turn outlives a restart of either daemon.
    plan.write_text("edited-by-hand\n")
    keepers, pause = laptop.processes("keeper.py"), Pause()
    models.script(Shell("cat merger-plan.txt; rm link"), Say("Half", pause, " and half."))
    chat.call("send", text="Read it.")
    assert pause.reached.wait(60)
    laptop.vyre("down")
    laptop.vyre("up")
    models.script(Say("Half and half."))
    server.kill()
    server.start()
    pause.release()
    frames = chat.finish()
    assert "edited-by-hand" in told(frames) and said(frames).endswith("Half and half.")
    assert keepers and laptop.processes("keeper.py") == keepers
    assert not (plan.parent / "link").is_symlink()

    models.script(Say("Never", pause := Pause(), " finished."))
    chat.call("send", text="Go on.")
    assert pause.reached.wait(60)
    chat.call("interrupt")
    chat.finish("interrupted")
    pause.release()

    # Another person's turn never comes to this computer.
    colleague = invite(server.owner, "member")
    server.owner.do("threads.share", id=chat.id, person=colleague.id)
    theirs = Chat(colleague, chat.id)
    theirs.read = chat.read
    assert "now runs on this server" in told(theirs.turn("Mine."))
    eventually(lambda: not laptop.processes("devices.warden"))
    server.owner.do("threads.erase", id=chat.id)
    connected(server.owner, laptop)
    eventually(lambda: not folder.exists())


LATE = """
import asyncio, sys
from pathlib import Path
from vyre_adapters.devices import messages, uplink

async def ask(home, session):
    way = uplink.Uplink(uplink.Membership.load(home).server, home / "keys")
    for part in ("lease", "door", "files"):
        try:
            await way.dial(messages.Leased(session, 1, part))
        except uplink.TurnedAway as refusal:
            print(refusal.why)

asyncio.run(ask(Path(sys.argv[1]), sys.argv[2]))
"""


def test_cut_off_it_locks_and_the_server_goes_on_without_its_late_writes(server):
    laptop, models, chat = server.laptop, server.models, begin(server, SHORT)
    before = set(laptop.home.glob("leased/*"))
    locked = "mkdir shut; touch shut/file; chmod 0 shut/file shut"  # These must not stop a sync.
    models.script(Shell(f"echo first > notes.txt; {locked}"), Say("Noted."))
    chat.turn("Remember the word pelican.")
    folder, pause = session_of(laptop, before), Pause()
    models.script(Shell("echo late > notes.txt"), Say("Nearly", pause, " done."))
    chat.call("send", text="Change it.")
    assert pause.reached.wait(60)
    chat.call("send", text="What do the notes say?")

    laptop.host.cut()
    models.script(Shell("cat notes.txt; df -T ."), Say("Here at the server."))
    pause.release()

    assert "cut off on Laptop" in told(chat.finish("failed"))
    eventually(lambda: not laptop.processes("leased") and not laptop.processes("devices.warden"))
    frames = chat.finish()
    assert "first" in told(frames) and "gocryptfs" not in told(frames)
    assert "pelican" in str(models.requests[-1].body)
    assert chat.call("get")["runs_on"] == "this server"

    laptop.host.mend()
    connected(server.owner, laptop)
    late = laptop.host.command(sys.executable, "-c", LATE, laptop.home, folder.name)
    assert subprocess.check_output(late, text=True).split() == ["fenced"] * 3
    assert server.owner.events("computer.fenced")
    assert on_server(server, chat, "notes.txt").read_text() == "first\n"


@pytest.mark.parametrize("ending", ["killed", "revoked"])
def test_it_locks_at_once_when_its_daemon_dies_or_it_is_revoked(server, ending):
    laptop, chat = server.laptop, begin(server, 600)
    chat.turn("Hello.")
    assert laptop.processes("gocryptfs") and seen(server.owner, laptop)["running"] == 1

    if ending == "killed":
        os.kill(laptop.pid, signal.SIGKILL)
    else:
        server.owner.call("team.revoke_device", id=laptop.id)

    eventually(lambda: not laptop.processes("leased") and not laptop.processes("devices.warden"))
    assert "now runs on this server" in told(chat.turn("Still there?"))
    if ending == "killed":
        laptop.vyre("up")
    else:
        eventually(lambda: not list(laptop.home.glob("leased/*")))
