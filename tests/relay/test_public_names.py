"""Names and certificates, through a real relay and from a real authority."""

import json
import os
import re
import ssl
import subprocess
import threading
import time
from base64 import b32encode
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from hashlib import sha256
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from tests.harness.anywhere import NAME, SITE, URL, outside
from tests.harness.browser import (
    approve_in_dialog,
    check_accessible,
    press,
    screenshots,
)
from tests.harness.computers import models_on
from tests.harness.daemon import BIN, eventually
from tests.harness.flows import HOOK_SECRET, ended, only_run, signed, turn_on
from tests.harness.network import Https, Pebble, Relay, settled
from tests.harness.team import invite
from vyre_kit.passkey import Passkey


def test_the_cli_shows_the_words_that_the_phone_shows(world):
    command, pipes = (
        [BIN / "vyre", "phone", "--json"],
        dict.fromkeys(["stdout", "stderr"], subprocess.PIPE),
    )
    with subprocess.Popen(command, env=world.daemon.environment, text=True, **pipes) as cli:
        link = next(line for line in cli.stderr if URL in line)
        offer = {"name": "Phone", "sha256": "0" * 64, "ticket": link.strip().partition("#")[2]}
        with outside(world) as there:
            words = json.loads(there.ask("/v1/pair", offer)[1])["words"]
        assert words in cli.stderr.read()
        held = json.load(cli.stdout)["held"]
    assert world.owner.call("gate.reject", id=held["id"])["content"]["words"] == words


def test_a_member_moves_to_the_new_name_and_is_never_locked_out(world, browsers):
    member = invite(world.owner, "member")
    assert member.name in settled(world.owner, NAME)["without_passkey"]
    page = browsers.signed_in(member)
    page.get_by_role("link", name="Move to the new address").click()
    check_accessible(page)
    screenshots(page, "move")
    press(page, "Add a passkey")
    approve_in_dialog(page)
    expect(page.locator("#code")).to_contain_text(f"{URL}/join#")
    code, passkey = page.locator("#code").inner_text().partition("#")[2], Passkey(URL)
    with outside(world) as there:
        options = json.loads(there.ask("/v1/auth/enrol/options", {"code": code, "name": "-"})[1])
        assert (
            there.ask("/v1/auth/enrol", {"code": code, "credential": passkey.create(options)})[0]
            == 200
        )
        options = json.loads(there.ask("/v1/auth/login/options", {})[1])
        assert there.ask("/v1/auth/login", {"credential": passkey.sign(options)})[0] == 200
        # A passkey of the old address does not pass for one of the new.
        options = json.loads(there.ask("/v1/auth/login/options", {})[1])
        old = member.passkey.sign(options, origin=URL)
        assert there.ask("/v1/auth/login", {"credential": old})[0] == 403
    assert member.call("expose.mine") == {"url": URL, "passkey": True}
    member.sign_in()


@pytest.mark.parametrize(
    ("host", "path", "reply"),
    [
        (NAME, "/v1/health", f"308 Permanent Redirect.*Location: {URL}/v1/health"),
        (NAME, "/.well-known/acme-challenge/../../v1/health", "308"),
        (NAME, "/.well-known/acme-challenge/unknown", "404"),
        ("localhost", "/v1/health", "404"),
    ],
)
def test_port_80_never_reaches_the_app(world, host, path, reply):
    with world.away.connect(NAME, 80) as plain, plain.makefile() as lines:
        plain.sendall(f"GET {path} HTTP/1.1\r\nHost: {host}\r\n\r\n".encode())
        assert re.match(f"HTTP/1.1 {reply}", lines.read(), re.DOTALL)


def test_a_webhook_comes_through_the_relay_once_and_never_in_part(world):
    owner, order = world.owner, {"order": 7}
    owner.do("vault.put", name="shop", value=HOOK_SECRET, hosts=[])
    trigger = "trigger: {webhook: {secret: shop, style: standard}}"
    flow = turn_on(owner, f"name: orders\n{trigger}\nsteps: [value: 1]\noutput: ${{{{ input }}}}")
    address = urlsplit(flow["webhook"])
    assert flow["webhook"] == owner.call("system.status")["url"] + address.path
    for path in (address.path, "/v1/pair"):  # A sender that vanishes is no fault in the log.
        with outside(world) as there:
            there.request("POST", path, b"{", {"Content-Length": "100", **signed(b"{")})
    with outside(world) as there:
        assert there.ask(address.path, order, **signed(b"{}"))[0] == 404
        for _ in range(2):
            assert there.ask(address.path, order, **signed(json.dumps(order).encode()))[0] == 200
    assert ended(owner, only_run(owner, flow["id"]))["output"] == {"body": order}
    assert world.daemon.complaints() == []


def stop_during_a_send(world):
    """Until the send has finished, people elsewhere still get in."""
    daemon, owner, answer = world.daemon, world.owner, threading.Event()
    order = {"order": {"kind": "send", "method": "POST", "path": "/orders"}}
    with models_on(world.server) as shop, ThreadPoolExecutor(1) as thread:
        shop.answer = lambda request: answer.wait(60) and (200, {})
        owner.do("connections.add", name="slow", type="http", base_url=shop.url, operations=order)
        approving = thread.submit(owner.approve, owner.ask("slow.order"))
        eventually(lambda: shop.requests)
        stops = (daemon.home / "vyred.log").read_text().count('"stopping"')
        daemon.process.terminate()
        eventually(lambda: (daemon.home / "vyred.log").read_text().count('"stopping"') > stops)
        try:
            with outside(world) as there:
                assert there.ask("/v1/health")[0] == 200
        finally:
            answer.set()
        assert approving.result()["state"] == "done"
    assert daemon.process.wait(60) == 0


def test_a_restarted_server_comes_back_with_the_certificate_that_it_has(world):
    issued = len(world.owner.events("certificate.issued"))
    stop_during_a_send(world)
    world.daemon.start()
    settled(world.owner, NAME)
    with outside(world) as there:
        assert there.ask("/v1/health")[0] == 200
    assert len(world.owner.events("certificate.issued")) == issued
    (pem,) = (world.daemon.home / "keys/tls").glob(f"*/{NAME}.pem")
    assert pem.stat().st_mode & 0o777 == 0o600


def test_a_name_that_fails_says_why_everywhere_and_recovers(world, browsers):
    name, owner, vyre = "other.example.test", world.owner, world.daemon.vyre
    (ca := world.folder / "ca.pem").write_text(world.pebble.ca)
    options = (
        "--relay",
        Relay.NAME,
        "--authority",
        world.pebble.directory,
        "--ca",
        ca,
        "--private",
    )
    held = json.loads(vyre("expose", "add", name, *options, "--json").stdout)["held"]
    page = browsers.signed_in(owner, f"/holds/{held['id']}")
    screenshots(page, "address-card")
    press(page, "Approve")
    server = vyre("expose", "id", Relay.NAME).stdout.strip()
    assert f"add this line to its names: {name} {server}" in settled(owner, name, "failed")["error"]

    world.relay.allow(owner, name)
    assert "DNS record" in vyre("expose", "retry", check=False).stderr  # The name leads nowhere.
    world.relay.host.name(name)
    forgotten = time.monotonic() + Pebble.MEMORY_SECONDS
    doctor = vyre("doctor", check=False)
    assert doctor.returncode and f"could not confirm {name}" in doctor.stdout
    page.goto("/address")
    expect(page.get_by_text("could not confirm")).to_be_visible()
    check_accessible(page)
    screenshots(page, "address")

    press(page, "Add a public name")
    page.get_by_label("Relay", exact=True).fill(Relay.NAME)
    press(page, "Add")
    expect(page.locator("#approval")).to_contain_text(f"https://{world.given}")
    press(page.locator("#approval"), "Cancel")
    page.goto("/address")

    time.sleep(max(0, forgotten - time.monotonic()))
    press(page, f"Try {name} again")
    expect(page.get_by_text("Ready", exact=True)).to_have_count(2)
    record = f'{name}. CAA 0 issue "authority.test; accounturi=https://authority.test/my-account/'
    assert record in vyre("expose").stdout
    figures = owner.call("metrics.read")["figures"]
    assert figures["certificate_expiry_timestamp_seconds"] > time.time()
    with outside(world, name) as there:
        assert there.ask("/v1/health")[0] == 200
        owner.do("expose.remove", name=name)
        assert there.sock.recv(1) == b""  # Its open connections end.
    with pytest.raises(OSError), outside(world, name) as there:
        there.ask("/v1/health")


def test_a_relay_gives_out_a_name_that_needs_no_list(world):
    name = world.given
    assert world.owner.do("expose.add", relay=Relay.NAME, **world.pebble.arguments)["name"] == name
    settled(world.owner, name)
    code = b32encode(os.urandom(20))
    invitee = {"name": "Colleague", "sha256": sha256(code).hexdigest()}
    world.owner.do("team.invite", **invitee)
    with outside(world, name) as there:
        joining = {"code": code.decode(), "name": "Colleague"}
        options = json.loads(there.ask("/v1/auth/enrol/options", joining)[1])
        made = {"code": code.decode(), "credential": Passkey(f"https://{name}").create(options)}
        assert there.ask("/v1/auth/enrol", made)[0] == 200
    removal = world.owner.approve(world.owner.ask("expose.remove", name=name))
    assert (removal["state"], removal["content"]["locks_out"]) == ("done", ["Colleague"])


def test_a_published_site_gets_its_own_certificate_and_no_way_into_the_app(world):
    owner = world.owner
    world.relay.allow(owner, "*.sites.test")
    assert "beneath" in owner.error("publish.set_domain", domain=f"sites.{NAME}")["message"]
    owner.do("publish.set_domain", domain="sites.test")
    snapshot = owner.call("publish.draft", site="shop", markdown="Open daily")["snapshot"]
    owner.do("publish.go_live", site="shop", snapshot=snapshot)
    settled(owner, SITE)
    with outside(world, SITE) as there:
        assert "Open daily" in there.ask("/")[1]
        assert there.ask("/v1/health")[0] == 404
        assert there.ask("/v1/health", Host=NAME)[0] == 401
    with outside(world) as there:
        assert there.ask("/", Host=SITE)[0] == 401
    assert "cookies" in owner.error("expose.add", name="sites.test")["message"]
    owner.do("publish.retire", site="shop")
    eventually(lambda: not owner.call("expose.list")["sites"])


def test_a_direct_port_gets_a_certificate_and_renews_it_while_serving(world):
    brief = Pebble(world.network, "brief.test", seconds=6)
    host = world.network.host("direct.example.test")
    daemon = host.daemon(world.folder / "direct")
    owner, name = daemon.set_up(), "direct.example.test"
    with host.socket() as taken:
        taken.bind(("0.0.0.0", 443))
        taken.listen()
        owner.do("expose.add", name=name, **brief.arguments)
        assert "Cannot listen on port 443" in settled(owner, name, "failed")["error"]
    owner.call("expose.retry")
    settled(owner, name)
    serials = set()

    def renewed():
        with suppress(ssl.SSLCertVerificationError), Https(world.away, name, brief.trust) as there:
            assert there.ask("/v1/health", Host="localhost")[0] == 401
            serials.add(there.sock.getpeercert()["serialNumber"])
        return len(serials) == 2

    eventually(renewed)
    daemon.stop()
    assert daemon.complaints() == []
