"""A daemon under a cap on memory, and what one request costs it."""

import json
import os
import resource
import select
import socket
from contextlib import contextmanager
from http.client import HTTPResponse
from itertools import count
from pathlib import Path
from urllib.parse import quote

from tests.harness.daemon import eventually
from tests.harness.flows import turn_on
from tests.harness.service import Service
from tests.trust.stalling import head

MIB = 1 << 20
CAP = 1536 * MIB  # Of the daemon's data, which counts its threads' stacks.


class Capped:
    """Its ways to try an input each give the error, and note the cost in `seconds` and `grew`."""

    def __init__(self, daemon):
        self.daemon, self.owner, self._numbers = daemon, daemon.set_up(), count()
        self.service = daemon.cleanup.enter_context(Service())
        self._process = Path(f"/proc/{daemon.process.pid}")
        resource.prlimit(daemon.process.pid, resource.RLIMIT_DATA, (CAP, resource.RLIM_INFINITY))

    def name(self):
        return f"n{next(self._numbers)}"

    @contextmanager
    def metered(self):
        """Processor time, and megabytes by which the memory peaked above where it was."""
        self.seconds = self.grew = None
        (self._process / "clear_refs").write_text("5")
        seconds, memory = self._seconds(), self._peak()
        yield
        self.seconds, self.grew = self._seconds() - seconds, self._peak() - memory

    def connection(self):
        return socket.create_connection(("127.0.0.1", self.daemon.port), timeout=150)

    def call(self, tool, /, by=None, **arguments):
        return self.post(f"/v1/call/{tool}", json.dumps(arguments).encode(), by)

    def post(self, path, body, by=None, **headers):
        with self.metered():
            reply = (by or self.owner).http.post(path, content=body, headers=headers)
        return error_of(reply.status_code, reply.content)

    def upload(self, tool, content, /, **arguments):
        return self.post(uploading(tool, **arguments), content)

    def endless(self, path, most, by=None, start=b""):
        """Sends a body of no stated length. The answer must come soon after `most` bytes."""
        opening = head(by or self.owner, path, 0)
        opening = opening.replace(b"content-length: 0", b"transfer-encoding: chunked")
        piece, sent = b" " * (64 << 10), 0
        with self.metered(), self.connection() as client:
            client.sendall(opening + _chunk(start + b" "))
            while not select.select([client], [], [], 0 if sent < most + MIB else 60)[0]:
                assert sent < most + MIB, "it waits for more"
                client.sendall(_chunk(piece))
                sent += len(piece)
            with HTTPResponse(client) as reply:
                reply.begin()
                return error_of(reply.status, reply.read())

    def page(self, path):
        with self.metered():
            reply = self.owner.http.get(path)
        return {"code": str(reply.status_code), "message": reply.text}

    def check(self, *steps, **flow):
        """The first problem of a Flow."""
        text = flow.get("text") or json.dumps({"name": self.name(), "steps": steps})
        with self.metered():
            reply = self.owner.post("flows.check", {"text": text})
        if reply.is_success and (problems := reply.json()["result"]["problems"]):
            return {"code": "problem", **problems[0]}
        return error_of(reply.status_code, reply.content)

    def run(self, *steps, **given):
        """Why a run of a Flow failed."""
        flow = {"name": self.name(), "inputs": dict.fromkeys(given, "Given"), "steps": steps}
        flow = turn_on(self.owner, json.dumps(flow))["id"]
        with self.metered():
            self.owner.call("flows.start", flow=flow, input=given)
            run = eventually(lambda: self._ended(flow), 600)
        return run["error"] or {"code": run["state"], "message": ""}

    def _ended(self, flow):
        (run,) = self.owner.call("flows.runs", flow=flow)["runs"]
        return run["ended"] and self.owner.call("flows.run", id=run["id"])

    def _seconds(self):
        """Its own, and those of the programs that it has run, as for a workbook."""
        fields = (self._process / "stat").read_text().rpartition(")")[2].split()
        return sum(map(int, fields[11:15])) / os.sysconf("SC_CLK_TCK")

    def _peak(self):
        status = (self._process / "status").read_text()
        return int(status.partition("VmHWM:")[2].split()[0]) / 1000


def uploading(tool, /, **arguments):
    return f"/v1/upload/{tool}?args={quote(json.dumps(arguments))}"


def _chunk(data):
    return b"%x\r\n%b\r\n" % (len(data), data)


def error_of(status, body):
    if status < 400:
        return {"code": "accepted", "message": body[:200].decode(errors="replace")}
    try:
        error = json.loads(body)["error"]
    except ValueError:
        error = body.decode()
    return error if isinstance(error, dict) else {"code": str(status), "message": body.decode()}
