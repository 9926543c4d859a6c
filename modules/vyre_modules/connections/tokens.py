"""One request to an OAuth 2 token endpoint."""

from typing import NamedTuple
from urllib.parse import quote_plus, urlencode

from vyre_adapters.http import FORM, JSON, HttpClient, Login
from vyre_adapters.untrusted_json import object_in
from vyre_kernel.contract import Call, Refused, limits, placeholder
from vyre_modules.connections.directory import Connection, permit_for
from vyre_modules.connections.web_settings import REFRESH, TOKEN, OAuth, WebSettings

_SECONDS = 20
_REPLY_BYTES = 64 * limits.KIB
_LONGEST_TOKEN = 16 * limits.KIB
# The last two are how GitHub and Slack say the first.
_ENDED = ("invalid_grant", "bad_refresh_token", "invalid_refresh_token")


class Ended(Refused):
    """The service no longer honours the grant, so a person must sign in again."""


class Tokens(NamedTuple):
    access: str
    refresh: str | None
    renew_at: int | None


async def fetch(call: Call, connection: Connection, grant: dict[str, str]) -> Tokens:
    settings = connection.settings
    assert isinstance(settings, WebSettings) and settings.oauth
    oauth, permit = settings.oauth, await permit_for(call, connection, TOKEN)
    login = _login(oauth, grant)._replace(authority=settings.ca)
    fields = grant | ({} if login.basic else {"client_id": oauth.client_id})
    fields |= {"resource": oauth.resource} if oauth.resource else {}
    async with call.use(HttpClient).stream(
        permit,
        "POST",
        oauth.token_url,
        headers={"Content-Type": FORM, "Accept": JSON},
        body=urlencode(fields).encode(),
        login=login,
        seconds=_SECONDS,
    ) as response:
        reply = object_in(await response.read(_REPLY_BYTES))
    access, refresh = _token(reply.get("access_token")), _token(reply.get("refresh_token"))
    if response.status == 200 and access:
        return Tokens(access, refresh, _renew_at(reply.get("expires_in"), call.now))
    words = (reply.get("error"), reply.get("error_description"))
    why = call.scrubber.text(": ".join(word for word in words if isinstance(word, str)))[:300]
    failure = Ended if reply.get("error") in _ENDED and response.status < 500 else Refused
    raise failure(
        f"The sign-in service of {settings.name} gave no token ({why or response.status})."
    )


def _login(oauth: OAuth, grant: dict[str, str]) -> Login:
    form = {"refresh_token": placeholder(REFRESH)} if grant["grant_type"] == "refresh_token" else {}
    if oauth.client_secret is None:
        return Login(form=form)
    if oauth.client_auth == "basic":
        return Login(basic=(quote_plus(oauth.client_id), oauth.client_secret), form=form)
    return Login(form=form | {"client_secret": oauth.client_secret})


def _token(value: object) -> str | None:
    usable = isinstance(value, str) and limits.SECRET_MIN_LENGTH <= len(value) <= _LONGEST_TOKEN
    return str(value) if usable else None


def _renew_at(expires_in: object, now: int) -> int | None:
    """A little before it ends. Some services give the seconds as text."""
    try:
        life = min(int(float(str(expires_in)) * limits.SECOND), 365 * limits.DAY)
    except (ValueError, OverflowError):
        return None
    return now + life - min(life // 10, limits.MINUTE)
