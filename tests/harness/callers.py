"""People and agents, as the daemon sees them over HTTP."""

import json
import secrets
import ssl
from contextlib import contextmanager
from hashlib import sha256

import httpx2

from tests.harness.passkey import Passkey

_NO_AUTHORITIES = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)  # Loading the system's is slow.


class Caller:
    def __init__(self, daemon, headers=None):
        self.daemon = daemon
        self.http = httpx2.Client(
            base_url=daemon.url,
            headers=headers,
            timeout=90,
            trust_env=False,
            verify=_NO_AUTHORITIES,
        )
        daemon.cleanup.callback(self.http.close)

    def post(self, tool, arguments=None, /, **headers):
        """The raw reply."""
        return self.http.post(f"/v1/call/{tool}", json=arguments or {}, headers=headers)

    def call(self, tool, /, **arguments):
        """The result of a call that must be allowed."""
        reply = self.post(tool, arguments)
        assert reply.status_code == 200, reply.text
        return reply.json()["result"]

    def ask(self, tool, /, **arguments):
        """`{id, digest, url}` of a call that must be held."""
        reply = self.post(tool, arguments)
        assert reply.status_code == 202, reply.text
        return reply.json()["held"]

    def error(self, tool, /, **arguments):
        """`{code, message}` of a call that must fail."""
        reply = self.post(tool, arguments)
        assert reply.status_code >= 400, reply.text
        return reply.json()["error"]

    @contextmanager
    def stream(self, tool, /, **arguments):
        """The items of a streaming tool."""
        with self.http.stream("POST", f"/v1/call/{tool}", json=arguments) as reply:
            assert reply.status_code == 200, reply.read()
            yield (json.loads(line[5:]) for line in reply.iter_lines() if line.startswith("data:"))


class Agent(Caller):
    def __init__(self, daemon, key):
        super().__init__(daemon, {"Authorization": f"Bearer {key}"})
        self.key = key


class Person(Caller):
    """A signed-in browser, and its passkey."""

    def __init__(self, daemon, code, name):
        super().__init__(daemon, {"Origin": daemon.url})
        self.name, self.passkey = name, Passkey(daemon.url)
        options = self.auth("enrol/options", code=code, name=name)
        enrolled = self.auth("enrol", code=code, credential=self.passkey.create(options))
        self.id, self.recovery_code = enrolled["person"], enrolled.get("recovery_code")

    def auth(self, step, **body):
        reply = self.http.post(f"/v1/auth/{step}", json=body)
        assert reply.status_code == 200, reply.text
        return reply.json()

    def sign_in(self):
        self.auth("login", credential=self.passkey.sign(self.auth("login/options")))

    def proof(self, *holds, **how):
        """The arguments of `gate.approve`."""
        listed = [{"id": hold["id"], "digest": hold["digest"]} for hold in holds]
        options = self.call("gate.challenge", holds=listed)
        return {"holds": listed, "credential": self.passkey.sign(options, **how)}

    def approve_all(self, *holds):
        return self.call("gate.approve", **self.proof(*holds))["holds"]

    def approve(self, hold):
        return self.approve_all(hold)[0]

    def do(self, tool, /, **arguments):
        """Asks, approves, and gives the result of an act that must succeed."""
        hold = self.approve(self.ask(tool, **arguments))
        assert hold["state"] == "done", hold
        return hold["result"]

    def add_agent(self, name="assistant", **options):
        key = "vyre_" + secrets.token_urlsafe(32)
        self.do("keys.add", agent=name, sha256=sha256(key.encode()).hexdigest(), **options)
        return Agent(self.daemon, key)

    def events(self, kind=None):
        """The whole log, or its events of one type, each with its `data`."""
        lines = [json.loads(line) for line in self.post("log.export").content.splitlines()[:-1]]
        events = [{**line["event"], "data": line["data"]} for line in lines]
        return [event for event in events if kind in (None, event["type"])]
