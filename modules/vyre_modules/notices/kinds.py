"""The ways a notice travels. A new kind is its arguments, `prepare` and `send`, in `KINDS`."""

from collections.abc import Awaitable, Callable
from email.message import EmailMessage
from email.policy import SMTP
from email.utils import formatdate
from types import SimpleNamespace
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import AfterValidator, Field

from vyre_adapters import web_push
from vyre_adapters.http import JSON, HttpClient, Login, checked_url
from vyre_adapters.web_addresses import destination_of
from vyre_kernel.contract import (
    About,
    Args,
    Call,
    Conflict,
    Id,
    Invalid,
    JsonObject,
    Kind,
    Line,
    Need,
    Permit,
    Route,
    Seal,
    Secret,
    Upstream,
    is_evident,
    new_id,
    placeholder,
    to_json,
)

SECRET = "address"  # The name of a notice's own secret, if it has one.
_SUBJECT = "Something needs you in Vyre"
_SECONDS = 20


class Pace(Args):
    wait_seconds: Annotated[int, Field(ge=0, le=3600)] = 30
    """How long something waits before you are told, so that what you deal with at once is not."""
    quiet_minutes: Annotated[int, Field(ge=1, le=1440)] = 15
    """The least time between two notices."""


class ByMail(Pace):
    kind: Literal["mail"]
    via: Id
    """A mail connection that you may use."""
    to: Annotated[str, Field(max_length=254, pattern=r"^[A-Za-z0-9._%+'-]+@[A-Za-z0-9.-]+$")]
    """Your own address."""


class ByWebhook(Pace):
    kind: Literal["slack", "webhook"]
    url: Annotated[Secret, AfterValidator(checked_url)]
    """For Slack, an incoming webhook. It is kept as a secret."""
    private: bool = False
    """Whether it may lead to a private network. Only an admin may say so."""


class ByPush(Pace):
    kind: Literal["push"]
    url: Annotated[Secret, AfterValidator(checked_url)]
    """The endpoint of a browser's push subscription. It is kept as a secret."""
    private: bool = False
    """Whether it may lead to a private network. Only an admin may say so."""
    device: Annotated[Line, Field(min_length=1, max_length=64)]
    """What you call that phone or browser."""


NewNotice = Annotated[ByMail | ByWebhook | ByPush, Field(discriminator="kind")]


class Way(NamedTuple):
    to: str  # As the person would say it.
    route: Route
    settings: JsonObject
    secret: str | None = None


class NoticeKind(NamedTuple):
    prepare: Callable[[Call, Any], Awaitable[Way]]
    send: Callable[[Call, Permit, JsonObject, str], Awaitable[None]]  # Given settings and words.


async def _outbox(call: Call, via: str) -> JsonObject:
    return await call.call("connections.outbox", {"via": via})


async def _prepare_mail(call: Call, args: ByMail) -> Way:
    outbox = await _outbox(call, args.via)
    settings = {"via": args.via, "to": args.to, "from": outbox["from"], "server": outbox["server"]}
    return Way(args.to, Route(**outbox["route"]), settings)


async def _send_mail(call: Call, permit: Permit, settings: JsonObject, words: str) -> None:
    from vyre_adapters import smtp

    outbox, sender = await _outbox(call, settings["via"]), settings["from"]
    if (outbox["server"], outbox["from"]) != (settings["server"], sender):
        raise Conflict(f"The connection {settings['via']} has changed. Add the notice again.")
    message = EmailMessage(SMTP)
    message["From"], message["To"], message["Subject"] = sender, settings["to"], _SUBJECT
    message["Date"], message["Auto-Submitted"] = formatdate(call.now / 1000), "auto-generated"
    message["Message-ID"] = f"<{new_id('')}@{sender.rpartition('@')[2]}>"
    message.set_content(words)
    unset = {"username": None, "password": None, "ca": None}
    server = SimpleNamespace(**(unset | settings["server"]))
    await smtp.send(permit, server, sender, [settings["to"]], message.as_bytes())


async def _prepare_webhook(call: Call, args: ByWebhook | ByPush) -> Way:
    host, port = destination_of(args.url)
    inward = args.private or is_evident(host)
    if inward and not call.may(Need(Kind.ADMIN, "connections")):
        raise Invalid("url: give a public host name. Only an admin may aim at anything else.")
    return Way(host, Route(host=host, port=port, private=args.private), {}, args.url)


async def _send_webhook(call: Call, permit: Permit, settings: JsonObject, words: str) -> None:
    async with call.use(HttpClient).stream(
        permit,
        "POST",
        "",
        headers={"Content-Type": JSON},
        body=to_json({"text": words}),
        login=Login(url=placeholder(SECRET)),
        seconds=_SECONDS,
    ) as response:
        if not 200 <= response.status < 300:
            raise Upstream(f"The webhook answered {response.status}.")


async def _prepare_push(call: Call, args: ByPush) -> Way:
    way = await _prepare_webhook(call, args)
    settings = {"service": web_push.service_of(args.url)}
    return way._replace(to=f"{args.device} ({way.to})", settings=settings)


async def _send_push(call: Call, permit: Permit, settings: JsonObject, words: str) -> None:
    sender = web_push.Sender(call.use(Seal), call.use(About).url)
    endpoint = Login(url=placeholder(SECRET))
    await sender.push(call.use(HttpClient), permit, endpoint, settings["service"], call.now)


KINDS = {
    "push": NoticeKind(_prepare_push, _send_push),
    "mail": NoticeKind(_prepare_mail, _send_mail),
    "slack": NoticeKind(_prepare_webhook, _send_webhook),
    "webhook": NoticeKind(_prepare_webhook, _send_webhook),
}
