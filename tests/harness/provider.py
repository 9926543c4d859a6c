"""An OAuth 2 server on loopback. It demands PKCE, and ends a login that reuses a token."""

import base64
import hashlib
import secrets
from urllib.parse import parse_qsl, urlencode, urlsplit

import pytest

from tests.harness.service import Service


def _form(request):
    """A token request's fields, with the client's id and secret wherever they were sent."""
    form = dict(parse_qsl(request.body.decode()))
    if packed := request.headers.get("Authorization", "").removeprefix("Basic "):
        form["client_id"], form["client_secret"] = base64.b64decode(packed).decode().split(":", 1)
    return form


class Provider(Service):
    """`api(request)` answers every other request that bears a live token."""

    client_id, client_secret = "vyre.apps.googleusercontent.com", "the-client-secret"

    def __init__(self):
        super().__init__()
        self.codes, self.access, self.refresh, self.issued = {}, set(), set(), []
        self.life, self.down, self.asked = 3600, False, None
        self.answer = self._answer
        self.api = lambda request: (200, {"you_sent": request.headers["Authorization"]})

    def oauth(self):
        return {
            "authorize_url": f"{self.url}/authorize",
            "token_url": f"{self.url}/token",
            "client_id": self.client_id,
            "client_secret": "{{vault:client}}",
            "scopes": ["read", "write"],
        }

    def consent(self, url):
        """What the browser is sent back with."""
        self.asked = dict(parse_qsl(urlsplit(url).query))
        assert (self.asked["client_id"], self.asked["response_type"]) == (self.client_id, "code")
        assert self.asked["code_challenge_method"] == "S256"
        code = secrets.token_urlsafe()
        self.codes[code] = self.asked
        return {"state": self.asked["state"], "code": code}

    def sign_in(self, person, name):
        answer = self.consent(person.call("connections.authorize", name=name)["url"])
        person.call("connections.finish", name=name, **answer)

    def _answer(self, request):
        if request.target.startswith("/authorize"):
            answer = urlencode(self.consent(request.target))
            return 302, b"", {"Location": f"{self.asked['redirect_uri']}?{answer}"}
        if request.target == "/token":
            return (503, b"") if self.down else self._token(_form(request))
        if request.headers.get("Authorization", "").removeprefix("Bearer ") not in self.access:
            return 401, {"error": "invalid_token"}
        return self.api(request)

    def _token(self, form):
        if (form["client_id"], form["client_secret"]) != (self.client_id, self.client_secret):
            return 401, {"error": "invalid_client"}
        if form["grant_type"] == "authorization_code":
            asked = self.codes.pop(form["code"], {})
            digest = hashlib.sha256(form["code_verifier"].encode()).digest()
            proof = base64.urlsafe_b64encode(digest).rstrip(b"=").decode(), form["redirect_uri"]
            if proof != (asked.get("code_challenge"), asked.get("redirect_uri")):
                return 400, {"error": "invalid_grant"}
        elif form["refresh_token"] in self.refresh:
            self.refresh.remove(form["refresh_token"])
        else:
            self.access.clear()
            return 400, {"error": "invalid_grant", "error_description": form["refresh_token"]}
        access, refresh = secrets.token_urlsafe(), secrets.token_urlsafe()
        self.access.add(access)
        self.refresh.add(refresh)
        self.issued += [access, refresh]
        tokens = {"access_token": access, "refresh_token": refresh}
        return 200, {**tokens, "token_type": "Bearer", "expires_in": self.life}


@pytest.fixture
def provider():
    with Provider() as running:
        yield running
