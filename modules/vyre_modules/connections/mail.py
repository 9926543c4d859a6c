"""`gate.request`: a mail, from asking to sending."""

import asyncio
import mimetypes
import re
from base64 import b64decode
from collections.abc import Sequence
from typing import Annotated, Self

from pydantic import AfterValidator, Field, PlainSerializer, model_validator
from typing_extensions import TypedDict

from vyre_kernel.contract import (
    About,
    Args,
    Call,
    Egress,
    Invalid,
    Kind,
    Line,
    Need,
    NotFound,
    TooLarge,
    limits,
    new_id,
)
from vyre_modules.connections import addresses, inbox
from vyre_modules.connections.addresses import EmailAddress
from vyre_modules.connections.directory import Directory, route_to
from vyre_modules.connections.manifest import module
from vyre_modules.connections.message import AttachedFile, Mail, render
from vyre_modules.connections.settings import HttpSettings, SmtpServer, SmtpSettings

RECIPIENTS = 100  # What RFC 5321 requires a server to take.
ATTACHMENT_BYTES = 18 * limits.MIB  # 25 MB once encoded, the most that common providers accept.
TEXT_LENGTH = 200_000


def _body(text: str) -> str:
    if "\0" in text:
        raise ValueError("must not hold a NUL character")
    return re.sub("\r\n?", "\n", text)


def _file_name(name: str) -> str:
    if re.search(r"[/\\]|=\?", name) or not name.strip(". "):
        raise ValueError("give a plain file name, with no folder")
    return name.strip()


Addresses = Annotated[list[EmailAddress], Field(max_length=RECIPIENTS)]
_TOKEN = r"[A-Za-z0-9][A-Za-z0-9!#$&^_.+-]{0,126}"


class Attachment(Args):
    name: Annotated[Line, Field(max_length=200), AfterValidator(_file_name)]
    content: Annotated[str, PlainSerializer(lambda text: f"({len(text):,} characters of base64)")]
    """The file, in base64."""
    type: Annotated[str, Field(pattern=f"^{_TOKEN}/{_TOKEN}$")] | None = None
    """Its media type. By default it follows from the name."""


class MailRequest(Args):
    via: Annotated[str, Field(max_length=100)]
    """The connection to send through. connections.list names them; `mailbox` is for practice."""
    to: Annotated[Addresses, Field(min_length=1)]
    subject: Annotated[Line, Field(max_length=1000), AfterValidator(str.strip)] = ""
    text: Annotated[str, Field(max_length=TEXT_LENGTH), AfterValidator(_body)]
    """The whole message, as plain text."""
    reason: Annotated[str, Field(max_length=2000)]
    """Why it should be sent. The approver reads this; the recipients do not."""
    cc: Addresses = []
    bcc: Addresses = []
    attachments: Annotated[list[Attachment], Field(max_length=20)] = []

    @model_validator(mode="after")
    def _not_too_many(self) -> Self:
        if len(self.to) + len(self.cc) + len(self.bcc) > RECIPIENTS:
            raise ValueError(f"to, cc and bcc: a mail has at most {RECIPIENTS} recipients")
        return self


class Sent(TypedDict):
    message_id: str
    recipients: list[str]
    reply: str


async def _the_connection(call: Call, args: MailRequest) -> Sequence[Need]:
    connection = call.use(Directory).get(args.via)
    if isinstance(connection.settings, HttpSettings):
        raise NotFound("not a mail connection")
    return [Need(Kind.SEND, connection.resource)]


async def _prepare(call: Call, args: MailRequest) -> Mail:
    connection = call.use(Directory).get(args.via)
    settings, route, server = connection.settings, None, None
    assert not isinstance(settings, HttpSettings)
    if isinstance(settings, SmtpSettings):
        route = route_to(call, settings)
        server = SmtpServer(**settings.model_dump(include=set(SmtpServer.model_fields)))
    others = len(args.to) + len(args.cc) + len(args.bcc) - 1
    domain = addresses.parse(settings.sender).mailbox.rpartition("@")[2]
    words = args.model_dump(exclude={"attachments"})
    words["from"] = settings.sender
    return Mail(
        title=f"Mail to {addresses.parse(args.to[0]).mailbox}"
        + (f" and {others} more" if others else ""),
        route=route,
        server=server,
        connection=connection.pinned(),
        message_id=f"<{new_id('')}@{domain}>",
        attachments=await _attach(call, args.attachments),
        **words,
    )


async def _attach(call: Call, attachments: list[Attachment]) -> list[AttachedFile]:
    files, room = [], ATTACHMENT_BYTES
    for index, file in enumerate(attachments):
        place = f"attachments[{index}].content"
        try:
            content = b64decode("".join(file.content.split()), validate=True)
        except ValueError:
            raise Invalid(f"{place}: not base64") from None
        if (room := room - len(content)) < 0:
            raise TooLarge(f"attachments: at most {ATTACHMENT_BYTES // limits.MIB} MiB in all")
        call.refuse_secrets(content, place)
        guess, compression = mimetypes.guess_type(file.name)
        media_type = file.type or (None if compression else guess)
        # These two families must not be base64-encoded, which is what keeps the bytes exact.
        if media_type is None or media_type.lower().startswith(("multipart/", "message/")):
            media_type = "application/octet-stream"
        blob = await call.attach(content)
        files.append(
            AttachedFile(
                name=file.name, type=media_type, size=blob.size, sha256=blob.sha256, blob=blob.id
            )
        )
    return files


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
    files = [await call.attachment(file.blob) for file in mail.attachments]
    for content in files:
        call.refuse_secrets(content, "An attachment")
    message = await asyncio.to_thread(render, mail, files, call.now)
    recipients = mail.recipients()
    if mail.server:
        from vyre_adapters import smtp

        sender, permit = addresses.parse(mail.sender).mailbox, call.use(Egress).for_act(call)
        reply = await smtp.send(permit, mail.server, sender, recipients, message)
    else:
        reply = await asyncio.to_thread(inbox.deliver, call.use(About), recipients, message)
    return {"message_id": mail.message_id, "recipients": recipients, "reply": reply}
