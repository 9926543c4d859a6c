"""`gate.request`: a mail, from asking to sending."""

import asyncio
from collections.abc import Sequence
from typing import Annotated

from pydantic import Field
from typing_extensions import TypedDict

from vyre_kernel.contract import (
    About,
    Args,
    Call,
    Egress,
    Id,
    Invalid,
    JsonObject,
    Kind,
    Need,
    NotFound,
    limits,
)
from vyre_modules.connections import addresses, inbox, reading, sealed
from vyre_modules.connections.attachments import AnyAttachment, attach_all
from vyre_modules.connections.directory import (
    Connection,
    Directory,
    as_linked,
    permit_for,
    route_to,
)
from vyre_modules.connections.mail_settings import MailboxSettings, SmtpSettings
from vyre_modules.connections.manifest import module
from vyre_modules.connections.message import (
    TEXT_LENGTH,
    Addresses,
    Mail,
    Text,
    Words,
    new_message_id,
    render,
)


class Via(Args):
    via: Id
    """The connection to send through. connections.list names them; `mailbox` is for practice."""


class MailRequest(Words, Via):
    to: Annotated[Addresses, Field(min_length=1)]
    text: Text | Annotated[list[Text | sealed.Reference], Field(max_length=200)]
    """The whole message, as plain text. To send a record's sealed value, give a list of parts:
    ["Your account is ", {"sealed": "..."}, "."]."""
    reason: Annotated[str, Field(max_length=2000)]
    """Why it should be sent. The approver reads this; the recipients do not."""
    attachments: Annotated[list[AnyAttachment], Field(max_length=20)] = []


class Sent(TypedDict):
    message_id: str
    recipients: list[str]
    reply: str


async def _the_connection(call: Call, args: Via) -> Sequence[Need]:
    connection = call.use(Directory).get(args.via)
    if connection.settings.family != "mail":
        raise NotFound("not a mail connection")
    return [Need(Kind.SEND, connection.resource)]


def _settings(call: Call, connection: Connection) -> tuple[MailboxSettings | SmtpSettings, str]:
    """The settings of the caller's account, and its address."""
    settings = as_linked(call, connection, connection.settings)
    assert isinstance(settings, MailboxSettings | SmtpSettings) and settings.sender
    return settings, settings.sender


async def _prepare(call: Call, args: MailRequest) -> Mail:
    connection = call.use(Directory).get(args.via)
    settings, sender = _settings(call, connection)
    route, server = None, None
    if isinstance(settings, SmtpSettings):
        route, server = route_to(call, connection), settings.server()
    others = len(args.to) + len(args.cc) + len(args.bcc) - 1
    words = args.model_dump(exclude={"attachments"})
    words["from"] = sender
    if isinstance(args.text, list):
        if sum(len(part) for part in args.text if isinstance(part, str)) > TEXT_LENGTH:
            raise Invalid(f"text: its parts have at most {TEXT_LENGTH:,} characters in all")
        words["text"], words["sealed"] = await sealed.marked(call, args.text)
    first = addresses.parse(args.to[0]).mailbox
    return Mail(
        title=f"Mail to {first} and {others} more" if others else f"Mail to {first}",
        route=route,
        server=server,
        connection=connection.pinned(),
        message_id=new_message_id(sender),
        attachments=await attach_all(call, args.attachments),
        **words,
    )


@module.tool(
    name="gate.request",
    kind=Kind.SEND,
    resource="connections/mail",
    needs=_the_connection,
    prepare=_prepare,
    card="mail",
    default=True,
    most_bytes=limits.BODY_BYTES,
)
async def request(call: Call, mail: Mail) -> Sent:
    """Ask to send a mail. A person reads it, may edit it, and approves or rejects it."""
    call.use(Directory).unchanged(mail.connection)
    for stored in filter(None, (file.file for file in mail.attachments)):
        await call.call("files.get", {"id": stored})  # Whoever asked may have lost it since.
    files = [await call.attachment(file.blob) for file in mail.attachments]
    for content in files:
        call.refuse_secrets(content, "An attachment")
    async with sealed.opened(call, mail.sealed) as values:
        whole = mail.model_copy(update={"text": values.in_text(mail.text)})
        reply = await _deliver(call, mail, await asyncio.to_thread(render, whole, files, call.now))
    recipients = mail.recipients()
    return {"message_id": mail.message_id, "recipients": recipients, "reply": values.conceal(reply)}


async def _deliver(call: Call, mail: Mail, message: bytes) -> str:
    if mail.server is None:
        return await asyncio.to_thread(inbox.deliver, call.use(About), mail.recipients(), message)
    from vyre_adapters import smtp

    sender, permit = addresses.parse(mail.sender).mailbox, call.use(Egress).for_act(call)
    return await smtp.send(permit, mail.server, sender, mail.recipients(), message)


@module.tool(kind=Kind.READ, resource="connections/mail", needs=_the_connection, internal=True)
async def outbox(call: Call, args: Via) -> JsonObject:
    """Say how the caller's mail leaves through a connection: `{server, route, from}`."""
    connection = call.use(Directory).get(args.via)
    settings, sender = _settings(call, connection)
    if not isinstance(settings, SmtpSettings):
        raise Invalid(f"via: {args.via} delivers nothing outside this server")
    return {
        "server": settings.server().model_dump(exclude_none=True),
        "route": route_to(call, connection).model_dump(),
        "from": addresses.parse(sender).mailbox,
    }


async def check(call: Call, connection: Connection, defined: object) -> None:
    settings, sender = _settings(call, connection)
    if isinstance(settings, SmtpSettings):
        from vyre_adapters import smtp

        permit = await permit_for(call, connection)
        await smtp.check(permit, settings, addresses.parse(sender).mailbox)
        if settings.imap:
            await reading.in_mailbox(call, connection, lambda mailbox: len(mailbox.folders()))
