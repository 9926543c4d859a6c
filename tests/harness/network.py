"""A small internet of network namespaces, from which no packet reaches a real network."""

import json
import os
import select
import signal
import socket
import ssl
import subprocess
import sys
import threading
from contextlib import ExitStack, contextmanager, suppress
from http.client import HTTPConnection

import trustme

from tests.harness.daemon import BIN, Daemon, eventually
from tests.harness.programs import lacking, program

# It keeps a namespace alive, and makes sockets in it, until its standard input is closed.
_HOLDER = """
import socket
asker = socket.socket(fileno=0)
asker.send(b".")
while kind := asker.recv(100):
    with socket.socket(*map(int, kind.split())) as made:
        socket.send_fds(asker, [b"."], [made.fileno()])
"""
_AS_ROOT = os.geteuid() == 0


class Namespace:
    def __init__(self, cleanup, *making):
        self.cleanup, self._lock = cleanup, threading.Lock()
        self._holder, theirs = socket.socketpair()
        with theirs:
            process = subprocess.Popen(
                [*making, sys.executable, "-IS", "-c", _HOLDER], stdin=theirs
            )
        cleanup.callback(process.wait)
        cleanup.enter_context(self._holder)
        self.pid = process.pid
        if not self._holder.recv(1):
            lacking("network namespaces")

    def command(self, *words):
        """The words that run a command in here."""
        user = [] if _AS_ROOT else ["--user", "--preserve-credentials"]
        enter = [program("nsenter"), f"--target={self.pid}", *user, "--net", "--mount"]
        return [*enter, *map(str, words)]

    def run(self, script):
        subprocess.run(self.command("sh", "-ec", script), check=True)

    def start(self, *words, **options):
        """A process that ends with the network, if not before."""
        process = self.cleanup.enter_context(subprocess.Popen(self.command(*words), **options))
        self.cleanup.callback(process.kill)
        return process

    def socket(self, family=socket.AF_INET, kind=socket.SOCK_STREAM, protocol=0):
        """A socket that belongs in here, for the test's own use."""
        with self._lock:
            self._holder.send(b"%d %d %d" % (family, kind, protocol))
            return socket.socket(fileno=socket.recv_fds(self._holder, 1, 1)[1][0])


class Network:
    def __init__(self, folder):
        self.folder, self.cleanup, self.addresses = folder, ExitStack(), {}
        self.names, self._count = folder / "hosts", 0

    def __enter__(self):
        self.folder.mkdir(parents=True, exist_ok=True)
        self.names.write_text("127.0.0.1 localhost\n")
        user = [] if _AS_ROOT else ["--user", "--map-root-user"]
        self.hub = Namespace(self.cleanup, program("unshare"), *user, "--net", "--mount")
        self.hub.run(f"{program('ip')} link add name hub up type bridge")
        return self

    def __exit__(self, *error):
        self.cleanup.close()

    def host(self, *names, inbound=True):
        """A machine. Without `inbound` it can only dial out, as behind a home router."""
        self._count += 1
        host = Host(self, self._count, inbound)
        host.name(*names)
        return host


class Host(Namespace):
    def __init__(self, network, number, inbound):
        super().__init__(network.cleanup, *network.hub.command("unshare", "--net", "--mount"))
        self.network, self.address, self._cable = network, f"198.51.100.{number}", f"cable{number}"
        far_end = f"peer name eth0 netns {self.pid}"
        network.hub.run(f"ip link add name {self._cable} up master hub type veth {far_end}")
        self.run(
            f"mount --bind {network.names} /etc/hosts; mount --bind /dev/null /etc/resolv.conf;"
            f"ip link set lo up; ip address add {self.address}/24 dev eth0; ip link set eth0 up"
        )
        if not inbound:  # Only the ports that it dials from can answer.
            self.run(
                "echo 61000 65000 >/proc/sys/net/ipv4/ip_local_port_range;"
                "ip rule add ipproto tcp sport 1-60999 blackhole"
            )

    def name(self, *names):
        """Makes these names lead here, for every host."""
        self.network.addresses |= dict.fromkeys(names, self.address)
        with self.network.names.open("a") as file:
            file.writelines(f"{self.address} {name}\n" for name in names)

    def cut(self):
        """Pulls the cable, of which neither end is told."""
        self.network.hub.run(f"ip link set {self._cable} nomaster")

    def mend(self):
        self.network.hub.run(f"ip link set {self._cable} master hub")

    def connect(self, name, port, seconds=60):
        with ExitStack() as unless_connected:
            connection = unless_connected.enter_context(self.socket())
            connection.settimeout(seconds)
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            connection.connect((self.network.addresses.get(name, name), port))
            unless_connected.pop_all()
        return connection

    def listens(self, port):
        with suppress(ConnectionRefusedError), self.connect("127.0.0.1", port):
            return True
        return False

    def daemon(self, home):
        """A started `Daemon` in here. The test and its CLI reach its loopback port as ever."""
        daemon = Daemon(home)
        daemon.program = self.command(*daemon.program)
        daemon.port = self.cleanup.enter_context(self._forwarding())
        return self.cleanup.enter_context(daemon).start()

    @contextmanager
    def _forwarding(self):
        def carry(outer, port):
            with suppress(OSError), outer, self.connect("127.0.0.1", port, None) as inner:
                outer.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                other = {outer: inner, inner: outer}
                while chunk := (ready := select.select(other, [], [])[0][0]).recv(1 << 16):
                    other[ready].sendall(chunk)

        def accept(listener, port):
            with suppress(OSError):
                while True:
                    outer = listener.accept()[0]
                    threading.Thread(target=carry, args=(outer, port), daemon=True).start()

        with socket.create_server(("127.0.0.1", 0)) as listener:
            port = listener.getsockname()[1]
            threading.Thread(target=accept, args=(listener, port), daemon=True).start()
            try:
                yield port
            finally:
                listener.shutdown(socket.SHUT_RDWR)

    @contextmanager
    def recording(self):
        """Gives a list that fills with each packet that this host sends or receives."""
        packets, ending, everything = [], threading.Event(), socket.htons(3)

        def record(tap):
            while (ready := select.select([tap], [], [], 0.05)[0]) or not ending.is_set():
                packets.extend(one.recv(1 << 17) for one in ready)

        with self.socket(socket.AF_PACKET, socket.SOCK_RAW, everything) as tap:
            tap.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1 << 24)
            recorder = threading.Thread(target=record, args=(tap,))
            recorder.start()
            try:
                yield packets
            finally:
                ending.set()
                recorder.join()


class Https(HTTPConnection):
    """From `host`, to a name whose certificate must be good under `trust`."""

    def __init__(self, host, name, trust, port=443):
        super().__init__(name, port)
        self._from, self._trust = host, trust

    def connect(self):
        with self._from.connect(self.host, self.port) as plain:
            self.sock = self._trust.wrap_socket(plain, server_hostname=self.host)

    def ask(self, path, body=None, **headers):
        """The status and the text of a GET or, with a body, a POST."""
        headers = {"Host": self.host, **{k.replace("_", "-"): v for k, v in headers.items()}}
        method, body = ("GET", None) if body is None else ("POST", json.dumps(body))
        self.request(method, path, body, headers)
        self.reply = self.getresponse()
        return self.reply.status, self.reply.read().decode()

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.close()


class Relay:
    """`vyre relay` at `relay.test`, for the names in its list and those under its own."""

    NAME = "relay.test"

    def __init__(self, network):
        self.host, self.names = network.host(self.NAME), network.folder / "relay-names"
        self.log = network.folder / "relay.log"
        self.names.touch()
        self.start()

    def start(self):
        with self.log.open("a") as log:
            options = ("--domain", self.NAME, "--names", self.names)
            self.process = self.host.start(BIN / "vyre", "relay", *options, stdout=log, stderr=log)
        eventually(lambda: self.host.listens(443))

    def allow(self, owner, *names):
        """Lists these names for the server of `owner`."""
        server = owner.call("expose.id", relay=self.NAME)["id"]
        before = self.log.read_text().count("read again")
        with self.names.open("a") as file:
            file.writelines(f"{name} {server}\n" for name in names)
        self.process.send_signal(signal.SIGHUP)
        eventually(lambda: self.log.read_text().count("read again") > before)

    def kill(self):
        self.process.kill()
        self.process.wait()


class Pebble:
    """A certificate authority that really fetches each challenge, from port 80 of its name."""

    MEMORY_SECONDS = 5  # After a look-up, it learns of no new name for this long.

    def __init__(self, network, name="authority.test", seconds=90 * 86400):
        self.host, self.directory = network.host(name), f"https://{name}/dir"
        own, folder = trustme.CA(), network.folder / name
        folder.mkdir()
        own.issue_cert(name).private_key_and_cert_chain_pem.write_to_path(folder / "own.pem")
        settings = {
            "listenAddress": ":443",
            "managementListenAddress": ":15000",
            "certificate": str(folder / "own.pem"),
            "privateKey": str(folder / "own.pem"),
            "httpPort": 80,
            "certificateValidityPeriod": seconds,
        }
        (folder / "settings.json").write_text(json.dumps({"pebble": settings}))
        steady = {"PEBBLE_VA_NOSLEEP": "1", "PEBBLE_WFE_NONCEREJECT": "0", "PEBBLE_AUTHZREUSE": "0"}
        with (folder / "log").open("w") as log:
            self.host.start(
                *(program("pebble"), "-config", folder / "settings.json"),
                env={"PATH": os.environ["PATH"], **steady},
                stdout=log,
                stderr=log,
            )
        eventually(lambda: self.host.listens(443) and self.host.listens(15000))
        self.ca = own.cert_pem.bytes().decode()  # Of its own address, not of what it issues.
        with (
            self.host.connect(name, 15000) as plain,
            ssl.create_default_context(cadata=self.ca).wrap_socket(
                plain, server_hostname=name
            ) as tls,
            tls.makefile() as reply,
        ):
            tls.sendall(b"GET /roots/0 HTTP/1.0\r\n\r\n")
            self.root = reply.read().partition("\n\n")[2]
        self.trust = ssl.create_default_context(cadata=self.root)

    @property
    def arguments(self):
        """Of `expose.add`."""
        return {"authority": self.directory, "ca": self.ca, "private": True}


def settled(owner, name, state="ready"):
    """What `expose.list` says of a name, once it is in that state."""

    def look():
        listed = owner.call("expose.list")
        found = [one for one in listed["names"] + listed["sites"] if one["name"] == name]
        assert state != "ready" or not any(one["state"] == "failed" for one in found), found
        return next((one for one in found if one["state"] == state), None)

    return eventually(look)


def client_hello(name, newest=ssl.TLSVersion.TLSv1_3):
    """What OpenSSL sends first."""
    context, sent = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT), ssl.MemoryBIO()
    context.check_hostname, context.maximum_version = False, newest
    with suppress(ssl.SSLWantReadError):
        context.wrap_bio(ssl.MemoryBIO(), sent, server_hostname=name).do_handshake()
    return sent.read()


def in_records(hello, size):
    """The same hello, in records of `size` bytes."""
    pieces = [hello[start : start + size] for start in range(5, len(hello), size)]
    return b"".join(hello[:3] + len(piece).to_bytes(2) + piece for piece in pieces)
