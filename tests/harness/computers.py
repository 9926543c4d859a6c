"""Computers that join a server, each machine in a network namespace of its own."""

import base64
import hashlib
import json
import os
import subprocess
import sys
from contextlib import contextmanager, suppress
from pathlib import Path

from tests.harness.daemon import Daemon, eventually
from tests.harness.models import Models
from tests.harness.programs import lacking, program

_LEASE = """
import asyncio, sys
from pathlib import Path
from vyre_adapters.devices import messages, uplink

async def ask(home, session):
    way = uplink.Uplink(uplink.Membership.load(home).server, home / "keys")
    for part in ("door", "files", "lease"):
        try:
            await way.dial(messages.Leased(session, 1, part))
        except uplink.TurnedAway as refusal:
            print(refusal.why)

asyncio.run(ask(Path(sys.argv[1]), sys.argv[2]))
"""


class Computer(Daemon):
    """Its CLI and its daemon run on `host`."""

    def __init__(self, host, home):
        super().__init__(home)
        self.host, self.program = host, host.command(*self.program)
        host.cleanup.callback(self.switch_off)

    def cli_command(self, *words):
        return self.host.command(*super().cli_command(*words))

    def join(self, code, name="Laptop"):
        options = ("--name", name, "--port", 0, "--json")
        joined = json.loads(self.vyre("join", *options, stdin=f"{code}\n").stdout)
        self.id, self.port = joined["device"], joined["port"]
        return self

    def refusals_of_first_lease(self, session):
        """Why the server turns each of its three connections away, if it does."""
        asking = self.host.command(sys.executable, "-c", _LEASE, self.home, session)
        return subprocess.check_output(asking, text=True).split()

    @property
    def pid(self):
        return json.loads((self.home / "vyred.json").read_text())["pid"]

    def switch_off(self):
        for pid in self.processes():
            with suppress(ProcessLookupError):
                os.kill(pid, 9)
        if self.process:
            self.process.wait()

    def processes(self, *also):
        """Those whose command line names this home, and each word of `also`."""
        found = []
        for file in Path("/proc").glob("[0-9]*/cmdline"):
            with suppress(OSError):
                words = file.read_bytes()
                if all(os.fsencode(word) in words for word in (self.home, *also)):
                    found.append(int(file.parent.name))
        return found

    def disk(self):
        """Every name and every byte in its home, but for the providers' programs."""
        paths = [path for path in self.home.rglob("*") if "providers" not in path.parts]
        return b"\n".join(bytes(p) + (p.read_bytes() if p.is_file() else b"") for p in paths)


def new_code(person):

    secret = base64.b32encode(os.urandom(20))
    person.do("devices.invite", sha256=hashlib.sha256(secret).hexdigest())
    return person.call("devices.address")["start"] + secret.decode()


def seen(person, computer):
    (found,) = (c for c in person.call("devices.list")["computers"] if c["id"] == computer.id)
    return found


def connected(person, computer):
    return eventually(lambda: seen(person, computer)["online"])


def need_encryption():
    program("gocryptfs"), program("fusermount3")
    if not os.access("/dev/fuse", os.R_OK | os.W_OK):
        lacking("FUSE")


@contextmanager
def models_on(host):
    """The scripted model, on that machine's loopback."""
    models = Models()
    models._server.socket.close()
    models._server.socket = host.socket()
    models._server.socket.bind(("127.0.0.1", models.port))
    models._server.socket.listen(128)
    with models:
        yield models
