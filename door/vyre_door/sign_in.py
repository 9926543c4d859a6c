"""The routes under /v1/auth, which turn a code or a passkey into a session cookie."""

from typing import Annotated, TypeVar

from pydantic import Field, StringConstraints, ValidationError
from starlette.types import Receive, Send

from vyre_adapters.untrusted_json import parse_untrusted
from vyre_door.callers import Callers, Headers
from vyre_door.ceremonies import Browser, Ceremonies, SignIn
from vyre_door.wire import read_body, send_json
from vyre_kernel import limits
from vyre_kernel.errors import BadProof, NotFound, Unauthenticated
from vyre_kernel.shapes import Args, Line, invalid
from vyre_kernel.space import Space
from vyre_kernel.values import JsonObject, to_json

A = TypeVar("A", bound=Args)
Code = Annotated[str, Field(max_length=200)]

_BROWSERS = {"Edg": "Edge", "Firefox": "Firefox", "Chrome": "Chrome", "Safari": "Safari"}
_SYSTEMS = ("iPhone", "iPad", "Android", "Windows", "Mac", "Linux")


class Newcomer(Args):
    code: Code
    name: Annotated[Line, StringConstraints(min_length=1, max_length=64, pattern=r"\S")]


class Enrolment(Args):
    code: Code
    credential: JsonObject


class Login(Args):
    credential: JsonObject


class SignInRoutes:
    def __init__(self, space: Space) -> None:
        self._ceremonies = Ceremonies(space)

    async def serve(
        self, callers: Callers, step: str, headers: Headers, receive: Receive, send: Send
    ) -> None:
        body = await read_body(headers, receive, limits.SIGN_IN_BYTES)
        try:
            outcome = await self._take(step, Browser(_browser(headers), callers.host), body)
        except (BadProof, Unauthenticated) as error:
            raise callers.failed_sign_in(error) from None
        if not isinstance(outcome, SignIn):
            await send_json(send, 200, to_json(outcome))
            return
        reply = {"person": outcome.person}
        if outcome.recovery_code:
            reply["recovery_code"] = outcome.recovery_code
        await send_json(send, 200, to_json(reply), [callers.set_cookie(outcome.token)])

    async def _take(self, step: str, browser: Browser, body: bytes) -> SignIn | JsonObject:
        ceremonies = self._ceremonies
        if step == "enrol/options":
            newcomer = _read(body, Newcomer)
            return await ceremonies.enrol_options(
                newcomer.code, newcomer.name.strip(), browser.host
            )
        if step == "enrol":
            enrolment = _read(body, Enrolment)
            return await ceremonies.enrol(enrolment.code, enrolment.credential, browser)
        if step == "login/options":
            _read(body, Args)
            return await ceremonies.login_options(browser.host)
        if step == "login":
            return await ceremonies.login(_read(body, Login).credential, browser)
        raise NotFound("no such route")


def _read(body: bytes, model: type[A]) -> A:
    try:
        return model.model_validate(parse_untrusted(body or b"{}"))
    except ValidationError as error:
        raise invalid(error) from None


def _browser(headers: Headers) -> str:
    """A name by which a person can tell their sign-ins apart."""
    agent = headers.get(b"user-agent", b"").decode("latin-1")
    browser = next((name for mark, name in _BROWSERS.items() if mark in agent), "Browser")
    system = next((name for name in _SYSTEMS if name in agent), None)
    return f"{browser} on {system}" if system else browser
