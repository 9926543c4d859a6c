"""A phone and a laptop reach a server with no open port. Each is a host of its own."""

import json
import os
import secrets
import shlex
import signal
import subprocess
import threading
import time
from base64 import b64encode
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPException
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.harness.anywhere import NAME, URL, outside
from tests.harness.browser import (
    FLAGS,
    PHONE,
    Browsers,
    approve_in_dialog,
    check_accessible,
    press,
    screenshots,
)
from tests.harness.chats import MODEL_KEY, Chat, add_account, install_providers, of_type, said
from tests.harness.computers import Computer, connected, models_on, need_encryption, new_code, seen
from tests.harness.daemon import eventually
from tests.harness.models import Pause, Say, Shell, Tool
from tests.harness.network import Network, Relay, settled
from tests.harness.programs import program
from tests.harness.providers import installed
from tests.harness.team import invite
from vyre_adapters.devices.certificates import ServerKey

IPHONE = "Mozilla/5.0 (iPhone; CPU iPhone OS 18_0 like Mac OS X) Safari/604.1"
LONG, SHORT = 60, 8  # Leases, in seconds.


@pytest.fixture
def phones(world, browsers, _chromium, tmp_path):
    """Chromium on the distant host. It trusts the authority's root, and checks all else."""
    store, launcher, root = tmp_path / ".pki/nssdb", tmp_path / "chromium", tmp_path / "root.pem"
    store.mkdir(parents=True)
    root.write_text(world.pebble.root)
    certutil = [program("certutil"), "-d", f"sql:{store}"]
    subprocess.run([*certutil, "-N", "--empty-password"], check=True)
    subprocess.run([*certutil, "-A", "-n", "root", "-t", "C,,", "-i", root], check=True)
    command = shlex.join(world.away.command(program("chromium")))
    launcher.write_text(f'#!/bin/sh\nexec {command} "$@"\n')
    launcher.chmod(0o700)
    environment = {"HOME": str(tmp_path), "PATH": os.environ["PATH"]}
    chromium = _chromium[0].browser_type.launch(
        executable_path=launcher, args=FLAGS, env=environment
    )
    opened = Browsers(chromium)
    try:
        yield opened
    finally:
        chromium.close()
    assert opened.problems == []


def letter(agent, text):
    return agent.ask(
        "gate.request", via="mailbox", to=["client@example.com"], text=text, reason="-"
    )


def test_a_phone_is_added_and_approves_through_a_relay_that_sees_no_plaintext(
    world, browsers, phones
):
    with pytest.raises(TimeoutError):
        world.away.connect(world.server.address, 443, seconds=0.2)
    desk = browsers.signed_in(world.owner, "/phone")
    phone = phones.visitor(URL, viewport=PHONE, user_agent=IPHONE, has_touch=True)
    words = f"The figures for March are {secrets.token_hex(8)}."
    with world.relay.host.recording() as packets:
        press(desk, "Show the QR code")
        expect(desk.locator("#phone-link")).to_contain_text(URL)
        screenshots(desk, "phone-code")
        phone.goto(desk.locator("#phone-link").inner_text())
        press(phone, "Continue")
        expect(desk.locator("main .team-words")).to_have_text(
            phone.locator("#words:visible").inner_text()
        )
        check_accessible(phone)
        screenshots(phone, "phone-words")
        press(desk, "The words match")
        approve_in_dialog(desk)
        press(phone, "Create a passkey")
        expect(phone.get_by_role("heading", name="On this device")).to_be_visible()
        check_accessible(phone)

        eventually(lambda: world.owner.call("system.status")["url"] == URL)
        hold = letter(world.agent, words)
        assert hold["url"].startswith(URL)
        phone.goto("/next")  # Where a notification leads.
        assert phone.url == hold["url"]
        expect(phone.get_by_text(words).first).to_be_visible()
        screenshots(phone, "phone-card")
        press(phone, "Approve")
        assert world.agent.call("gate.wait", id=hold["id"], seconds=50)["state"] == "done"
        (cookie,) = phone.context.cookies()

    (mail,) = (world.daemon.home / "data/mailbox/new").iterdir()
    assert words in mail.read_text()
    assert world.owner.events("proof.accepted")[-1]["data"]["origin"] == URL
    seen = b"".join(packets)
    assert NAME.encode() in seen and len(seen) > 200_000  # It did record the visit.
    private = (words, cookie["value"], hold["id"], "client@example.com", "HTTP/1.1", "<html")
    assert [text for text in private if text.encode() in seen] == []

    assert cookie["secure"] and cookie["name"].startswith("__Host-")
    assert phone.evaluate("navigator.serviceWorker.controller.scriptURL").startswith(URL)
    assert phone.evaluate("caches.keys()") == []
    # The old address still signs in and approves, with the old passkey.
    world.owner.sign_in()

    # An open page learns of what came while the relay was away.
    phone.goto("/")
    world.relay.kill()
    missed = letter(world.agent, "Sent meanwhile.")
    world.relay.start()
    expect(phone.get_by_text("Sent meanwhile.").first).to_be_visible()
    assert world.owner.approve(missed)["state"] == "done"


def test_the_relay_restarts_under_load_and_nothing_is_lost_or_run_twice(world):
    ending, answered, cuts = threading.Event(), {}, []

    def ask_until_told(client):
        with outside(world) as there:
            while not ending.is_set():
                text = f"Load {client} {secrets.token_hex(6)}"
                mail = {"via": "mailbox", "to": ["client@example.com"], "text": text, "reason": "-"}
                headers, deadline = (
                    {"Authorization": world.key, "Idempotency_Key": text},
                    time.monotonic() + 60,
                )
                while text not in answered:
                    try:
                        status, reply = there.ask("/v1/call/gate.request", mail, **headers)
                        assert status == 202, reply
                        answered[text] = json.loads(reply)["held"]["id"]
                        for _ in range(10):
                            assert (
                                there.ask(
                                    "/v1/call/system.echo", {"text": text}, Authorization=world.key
                                )[0]
                                == 200
                            )
                    except (OSError, HTTPException):
                        assert time.monotonic() < deadline
                        cuts.append(client)
                        there.close()
                        time.sleep(0.05)

    with ThreadPoolExecutor(8) as pool:
        clients = [pool.submit(ask_until_told, number) for number in range(8)]
        try:
            for restart in (True, True, False):
                enough = len(answered) + 16
                eventually(lambda enough=enough: len(answered) >= enough)
                if restart:
                    world.relay.kill()
                    world.relay.start()
        finally:
            ending.set()
        for client in clients:
            client.result()

    assert set(cuts) == set(range(8))
    holds, cursor = [], {}
    while cursor is not None:
        page = world.owner.call("gate.list", state=["held"], **cursor)
        holds, cursor = holds + page["holds"], page["cursor"] and {"cursor": page["cursor"]}
    made = [(hold["content"]["text"].strip(), hold["id"]) for hold in holds]
    assert sorted(made) == sorted(answered.items())
    for hold in holds:
        world.owner.call("gate.reject", id=hold["id"])


def test_nothing_that_comes_through_the_relay_counts_as_local(world):
    home = f"Bearer {(world.daemon.home / 'keys/cli.token').read_text()}"
    echo, local = ("/v1/call/system.echo", {"text": "x"}), f"localhost:{world.daemon.port}"
    with outside(world) as there:
        assert there.ask(*echo, Authorization=world.key)[0] == 200
        for host in ("localhost", local, "127.0.0.1", "site.localhost", ""):
            assert there.ask(*echo, Authorization=world.key, Host=host)[0] == 401
        assert there.ask(*echo, Authorization=world.key, Origin=f"http://{local}")[0] == 401
        for path in (echo[0], "/mcp"):
            status, text = there.ask(path, echo[1], Authorization=home)
            assert status == 401 and "only on the server" in text
        assert there.ask(*echo, Authorization=home.replace(" ", " \t ", 1))[0] == 401
        with pytest.raises((OSError, HTTPException)):
            there.ask("/v1/health", Padding="x" * 2_000_000)
    assert "x" in world.daemon.vyre("call", "system.echo", '{"text": "x"}').stdout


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
    assert laptop.refusals_of_first_lease(folder.name) == ["fenced"] * 3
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
