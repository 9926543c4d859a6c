"""People and agents, as the daemon sees them over HTTP. What does not go as named is an error."""

import json
import secrets
import ssl
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from hashlib import sha256
from typing import Any, Protocol

import httpx2

from vyre_kernel.contract import JsonObject
from vyre_kit.passkey import Passkey

_NO_AUTHORITIES = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)  # Loading the system's is slow.


class Served(Protocol):
    url: str
    cleanup: ExitStack


def _body(reply: httpx2.Response, expected: bool, part: str | None = None) -> JsonObject:
    if not expected:
        raise AssertionError(reply.text)
    body: JsonObject = reply.json()[part] if part else reply.json()
    return body


class Caller:
    def __init__(self, daemon: Served, headers: dict[str, str] | None = None) -> None:
        self.daemon = daemon
        self.http = httpx2.Client(
            base_url=daemon.url,
            headers=headers,
            timeout=90,
            trust_env=False,
            verify=_NO_AUTHORITIES,
        )
        daemon.cleanup.callback(self.http.close)

    def post(
        self, tool: str, arguments: JsonObject | None = None, /, **headers: str
    ) -> httpx2.Response:
        """The raw reply."""
        return self.http.post(f"/v1/call/{tool}", json=arguments or {}, headers=headers)

    def call(self, tool: str, /, **arguments: object) -> JsonObject:
        """The result of a call that must be allowed."""
        reply = self.post(tool, arguments)
        return _body(reply, reply.status_code == 200, "result")

    def ask(self, tool: str, /, **arguments: object) -> JsonObject:
        """`{id, digest, url}` of a call that must be held."""
        reply = self.post(tool, arguments)
        return _body(reply, reply.status_code == 202, "held")

    def error(self, tool: str, /, **arguments: object) -> JsonObject:
        """`{code, message}` of a call that must fail."""
        reply = self.post(tool, arguments)
        return _body(reply, reply.is_error, "error")

    @contextmanager
    def stream(self, tool: str, /, **arguments: object) -> Iterator[Iterator[JsonObject]]:
        """The items of a streaming tool."""
        with self.http.stream("POST", f"/v1/call/{tool}", json=arguments) as reply:
            if reply.status_code != 200:
                raise AssertionError(reply.read())
            yield (json.loads(line[5:]) for line in reply.iter_lines() if line.startswith("data:"))


class Agent(Caller):
    def __init__(self, daemon: Served, key: str) -> None:
        super().__init__(daemon, {"Authorization": f"Bearer {key}"})
        self.key = key


class Person(Caller):
    """A signed-in browser, and its passkey."""

    def __init__(self, daemon: Served, code: str, name: str) -> None:
        super().__init__(daemon, {"Origin": daemon.url})
        self.name, self.passkey = name, Passkey(daemon.url)
        options = self.auth("enrol/options", code=code, name=name)
        enrolled = self.auth("enrol", code=code, credential=self.passkey.create(options))
        self.id, self.recovery_code = enrolled["person"], enrolled.get("recovery_code")

    def auth(self, step: str, **body: object) -> JsonObject:
        reply = self.http.post(f"/v1/auth/{step}", json=body)
        return _body(reply, reply.status_code == 200)

    def sign_in(self) -> None:
        self.auth("login", credential=self.passkey.sign(self.auth("login/options")))

    def proof(self, *holds: JsonObject, **how: Any) -> JsonObject:
        """The arguments of `gate.approve`."""
        listed = [{"id": hold["id"], "digest": hold["digest"]} for hold in holds]
        options = self.call("gate.challenge", holds=listed)
        return {"holds": listed, "credential": self.passkey.sign(options, **how)}

    def approve_all(self, *holds: JsonObject) -> list[JsonObject]:
        return list(self.call("gate.approve", **self.proof(*holds))["holds"])

    def approve(self, hold: JsonObject) -> JsonObject:
        return self.approve_all(hold)[0]

    def do(self, tool: str, /, **arguments: object) -> JsonObject:
        """Asks, approves, and gives the result of an act that must succeed."""
        hold = self.approve(self.ask(tool, **arguments))
        if hold["state"] != "done":
            raise AssertionError(hold)
        result: JsonObject = hold["result"]
        return result

    def add_agent(self, name: str = "assistant", **options: object) -> Agent:
        key = "vyre_" + secrets.token_urlsafe(32)
        self.do("keys.add", agent=name, sha256=sha256(key.encode()).hexdigest(), **options)
        return Agent(self.daemon, key)

    def events(self, kind: str | None = None) -> list[JsonObject]:
        """The whole log, or its events of one type, each with its `data`."""
        lines = [json.loads(line) for line in self.post("log.export").content.splitlines()[:-1]]
        events = [{**line["event"], "data": line["data"]} for line in lines]
        return [event for event in events if kind in (None, event["type"])]
