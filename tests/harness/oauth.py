"""An OAuth client of Vyre, step by step. The person calls what the consent page would."""

import secrets
from base64 import urlsafe_b64encode
from hashlib import sha256

from tests.harness.callers import Agent, Caller

REDIRECT = "http://127.0.0.1:7777/callback"


def challenge_of(verifier):
    return urlsafe_b64encode(sha256(verifier.encode()).digest()).decode().rstrip("=")


class OutsideAi:
    def __init__(self, daemon, client_id=None, **metadata):
        self.daemon, self.http = daemon, Caller(daemon).http
        if client_id is None:
            metadata = {"client_name": "Desk AI", "redirect_uris": [REDIRECT], **metadata}
            reply = self.http.post("/oauth/register", json=metadata)
            assert reply.status_code == 201, reply.text
            self.registration = reply.json()
        self.id = client_id or self.registration["client_id"]
        self.verifier = secrets.token_urlsafe(48)

    def request(self, **changes):
        return {
            "client_id": self.id,
            "redirect_uri": REDIRECT,
            "response_type": "code",
            "code_challenge": challenge_of(self.verifier),
            "code_challenge_method": "S256",
            "resource": f"{self.daemon.url}/mcp",
            "state": "a b&c",
            **changes,
        }

    def agreement(self, person, scope="", **choices):
        """The arguments of `oauth.consent`."""
        self.code = secrets.token_urlsafe(32)
        asked = person.call("oauth.review", **self.request(scope=scope))
        return {
            "client_id": self.id,
            "redirect_uri": REDIRECT,
            "scope": scope,
            "code_challenge": challenge_of(self.verifier),
            "code_sha256": sha256(self.code.encode()).hexdigest(),
            "agent": asked["agent"],
            **choices,
        }

    def consent(self, person, **choices):
        self.name = person.do("oauth.consent", **self.agreement(person, **choices))["agent"]

    def token(self, auth=None, **form):
        return self.http.post("/oauth/token", data={"client_id": self.id, **form}, auth=auth).json()

    def redeem(self, **changes):
        form = {"code": self.code, "code_verifier": self.verifier, "redirect_uri": REDIRECT}
        return self.token(grant_type="authorization_code", **form | changes)

    def refresh(self, tokens, **changes):
        given = tokens["refresh_token"]
        return self.token(grant_type="refresh_token", refresh_token=given, **changes)

    def connect(self, person, **choices):
        self.consent(person, **choices)
        return self.redeem()

    def works(self, tokens):
        agent = Agent(self.daemon, tokens["access_token"])
        return agent.post("system.echo", {"text": "hello"}).status_code == 200
