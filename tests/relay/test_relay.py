"""`vyre relay` on loopback, with the test as both server and visitor."""

import json
import os
import signal
import socket
import subprocess
import time
from contextlib import ExitStack, suppress

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from tests.harness.daemon import BIN
from tests.harness.network import client_hello, in_records
from tests.harness.programs import program
from vyre_relay import limits, wire

NAME, KEY = "vyre.example.test", Ed25519PrivateKey.generate()
HELLO = client_hello(NAME)


def public(key):
    return key.public_key().public_bytes_raw()


@pytest.fixture(scope="module")
def process(tmp_path_factory):
    names = tmp_path_factory.mktemp("relay") / "names"
    names.write_text(f"{NAME} {wire.server_id(public(KEY))}\n", "utf-8-sig")
    place = ["--address", "127.0.0.1", "--port", "0", "--http-port", "0"]
    command = [BIN / "vyre", "relay", "--names", names, *place, "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as running:
        try:
            running.names, running.ports = names, json.loads(running.stdout.readline())
            yield running
        finally:
            running.terminate()
        assert b"Traceback" not in running.stderr.read() and running.wait() == 0


class Ends:
    def __init__(self, process, stack):
        self._ports, self._stack = process.ports, stack

    def dial(self, data=b"", port="port"):
        connection = socket.create_connection(("127.0.0.1", self._ports[port]), 30)
        self._stack.enter_context(connection).sendall(data)
        return connection

    def server(self, key=KEY, signer=None):
        """The relay's verdict. `self.lines` gives what it says next."""
        link = self.dial(wire.line(wire.GREETING, "serve", NAME, public(key).hex()))
        self.link, self.lines = link, self._stack.enter_context(link.makefile())
        nonce = self.lines.readline().split()[1]
        link.sendall(wire.line("proof", (signer or key).sign(wire.claim(NAME, nonce)).hex()))
        return self.lines.readline()

    def pick_up(self):
        self.ticket = self.lines.readline().split()[1]
        return self.dial(wire.line(wire.GREETING, "take", self.ticket))


@pytest.fixture
def ends(process):
    with ExitStack() as stack:
        yield Ends(process, stack)


def rest(connection):
    """All that comes before the end."""
    with connection.makefile("rb") as file, suppress(ConnectionResetError):
        return file.read()
    return b""


def test_a_wrong_key_gets_no_name_and_does_not_displace_the_server(ends):
    stranger = Ed25519PrivateKey.generate()
    assert ends.server() == "welcome\n"
    lines = ends.lines
    assert "not by that key" in ends.server(KEY, signer=stranger)
    assert f"{NAME} {wire.server_id(public(stranger))}" in ends.server(stranger)
    assert b"Upgrade" in rest(ends.dial(b"VYRE-RELAY/2 serve\n"))
    assert b"not a server's greeting" in rest(ends.dial(b"VYRE-RELAY/1 serve \xff zz\n"))
    ends.dial(HELLO)
    assert lines.readline().startswith("visitor ")


def test_a_hello_in_pieces_arrives_whole_and_a_ticket_works_once(ends):
    ends.server()
    visitor, pieces = ends.dial(), in_records(HELLO, 100)
    for start in range(0, len(pieces), 70):
        visitor.sendall(pieces[start : start + 70])
        time.sleep(0.005)
    inner = ends.pick_up()
    inner.sendall(b"from the server")
    assert visitor.recv(100) == b"from the server"
    assert rest(ends.dial(wire.line(wire.GREETING, "take", ends.ticket))) == b""
    visitor.sendall(b"last words")
    visitor.close()
    assert rest(inner) == pieces + b"last words"


def test_junk_and_the_wrong_port_never_reach_the_server(ends):
    ends.server()
    challenge = f"GET /.well-known/acme-challenge/t HTTP/1.1\r\nHost: {NAME}\r\n\r\n".encode()
    for data in (b"\x00" + os.urandom(999), client_hello("other.test"), challenge):
        assert rest(ends.dial(data)) == b""
    for data in (HELLO, wire.line(wire.GREETING, "serve", NAME, public(KEY).hex())):
        assert rest(ends.dial(data, "http_port")) == b""
    (cut := ends.dial(HELLO[:50])).shutdown(socket.SHUT_WR)
    assert rest(cut) == b""
    ends.link.sendall(b"ping\n")
    assert ends.lines.readline() == "pong\n"

    ends.dial(challenge.replace(b"Host", b"Cookie: x\r\nHost") + b"POST /v1/call", "http_port")
    assert ends.pick_up().recv(1000) == challenge


def test_a_visitor_who_does_not_read_slows_the_server_and_loses_nothing(ends):
    ends.server()
    visitor, inner, sent = ends.dial(HELLO), ends.pick_up(), 0
    assert inner.recv(len(HELLO), socket.MSG_WAITALL) == HELLO
    inner.settimeout(0.5)
    with pytest.raises(TimeoutError):
        while sent < 200 << 20:
            sent += inner.send(bytes(1 << 20))
    inner.close()
    assert len(rest(visitor)) == sent


def test_one_address_has_only_so_many_unfinished_handshakes(ends):
    ends.server()
    silent = [ends.dial(HELLO[:10]) for _ in range(limits.OPENINGS_PER_ADDRESS)]
    assert rest(ends.dial(HELLO)) == b""
    silent[0].sendall(HELLO[10:])
    assert ends.lines.readline().startswith("visitor ")
    for connection in silent[1:]:
        connection.shutdown(socket.SHUT_WR)
        rest(connection)


def test_a_name_that_leaves_the_list_is_dropped_but_a_broken_list_drops_none(ends, process):
    ends.server()
    listed = process.names.read_bytes()

    def change(content, said):
        process.names.write_bytes(content)
        process.send_signal(signal.SIGHUP)
        next(line for line in process.stderr if said in line)

    change(b"oops", b"line 1")
    ends.link.sendall(b"ping\n")
    assert ends.lines.readline() == "pong\n"
    change(b"", b"read again")
    assert rest(ends.link) == b""
    change(listed, b"read again")


@pytest.mark.soak  # It copies the whole environment.
def test_the_service_has_no_user_and_no_right_but_to_low_ports(tmp_path):
    analyze, service = program("systemd-analyze"), [BIN / "vyre", "service"]
    install = [*service, "install-relay", "--root", tmp_path, "--yes", "--domain"]
    refused = subprocess.run([*install, "x\nExecStart=y"], capture_output=True, text=True)
    assert "--domain: give a host name" in refused.stderr and not any(tmp_path.iterdir())
    subprocess.run([*install, "relay.test"], check=True)
    installed, unit = tmp_path / "etc/systemd/system/vyre-relay.service", tmp_path / "r.service"
    assert "--names /etc/vyre-relay/names --domain relay.test" in installed.read_text()
    python = tmp_path / "opt/vyre-relay/bin/python"
    subprocess.run([python, "-I", "-c", "import vyre_relay.process"], check=True)
    unit.write_text(installed.read_text().replace("=/opt/", f"={tmp_path}/opt/"))
    subprocess.run([analyze, "verify", unit], check=True)
    subprocess.run([analyze, "security", "--offline=true", "--threshold=40", unit], check=True)
    subprocess.run([*service, "uninstall-relay", "--root", tmp_path, "--yes"], check=True)
    assert not python.exists() and (tmp_path / "etc/vyre-relay/names").exists()
