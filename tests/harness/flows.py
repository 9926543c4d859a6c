"""Flows as their people and their webhooks' senders use them."""

import hmac
import json
import time
from base64 import b64decode, b64encode

from tests.harness.callers import Caller
from tests.harness.daemon import eventually

HOOK_SECRET = "whsec_" + b64encode(b"a key that only the sender has").decode()


def turn_on(person, text):
    """`{id, version, webhook?}`"""
    return person.do("flows.turn_on", flow=person.call("flows.save", text=text)["id"])


def example(person, name):
    return next(e["text"] for e in person.call("flows.reference")["examples"] if e["name"] == name)


def ended(person, run):
    """The run, once it has ended."""
    return eventually(lambda: (found := person.call("flows.run", id=run))["ended"] and found)


def only_run(person, flow):
    (run,) = eventually(lambda: person.call("flows.runs", flow=flow)["runs"])
    return run["id"]


def signed(body, name="msg_1", when=None, secret=HOOK_SECRET):
    """The headers of a Standard Webhooks delivery."""
    when, key = str(int(when or time.time())), b64decode(secret.removeprefix("whsec_"))
    mac = b64encode(hmac.digest(key, f"{name}.{when}.".encode() + body, "sha256")).decode()
    return {"webhook-id": name, "webhook-timestamp": when, "webhook-signature": f"v1,{mac}"}


def deliver(daemon, url, value, **how):
    body = json.dumps(value).encode()
    return Caller(daemon).http.post(url, content=body, headers=signed(body, **how))
