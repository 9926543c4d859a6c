"""`gate.request`: a mail, from asking to sending."""

import asyncio
import re
from base64 import b64decode
from collections.abc import Sequence
from typing import Annotated

from pydantic import AfterValidator, BeforeValidator, Field, PlainSerializer
from typing_extensions import TypedDict

from vyre_adapters.content import media_type as type_of
from vyre_kernel.contract import (
    About,
    Args,
    Call,
    Egress,
    Id,
    Invalid,
    JsonObject,
    Kind,
    Line,
    Need,
    NotFound,
    Sha256,
    TooLarge,
    limits,
)
from vyre_modules.connections import addresses, inbox, reading, sealed
from vyre_modules.connections.directory import (
    Connection,
    Directory,
    account_of,
    permit_for,
    route_to,
)
from vyre_modules.connections.mail_settings import MailboxSettings, SmtpSettings
from vyre_modules.connections.manifest import module
from vyre_modules.connections.message import (
    TEXT_LENGTH,
    Addresses,
    AttachedFile,
    Mail,
    Text,
    Words,
    new_message_id,
    render,
)

ATTACHMENT_BYTES = 18 * limits.MIB  # 25 MB once encoded, the most that common providers accept.


def _file_name(name: str) -> str:
    if re.search(r"[/\\]|=\?", name) or not name.strip(". "):
        raise ValueError("give a plain file name, with no folder")
    return name.strip()


_TOKEN = r"[A-Za-z0-9][A-Za-z0-9!#$&^_.+-]{0,126}"


class Attachment(Args):
    name: Annotated[Line, Field(max_length=200), AfterValidator(_file_name)]
    content: Annotated[str, PlainSerializer(lambda text: f"({len(text):,} characters of base64)")]
    """The file, in base64."""
    type: Annotated[str, Field(pattern=f"^{_TOKEN}/{_TOKEN}$")] | None = None
    """Its media type. By default it follows from the name."""


class StoredFile(Args):
    file: Annotated[str, Field(max_length=4096)]
    """Its id in Files."""
    sha256: Sha256
    """The hash of the version to send, as Files gives it."""


def _stored_or_given(attachment: object) -> Attachment | StoredFile:
    """Picks one model, so that an error names the field and not each side of a union."""
    is_stored = isinstance(attachment, dict) and "file" in attachment
    return (StoredFile if is_stored else Attachment).model_validate(attachment)


AnyAttachment = Annotated[Attachment | StoredFile, BeforeValidator(_stored_or_given)]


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
    settings = connection.settings.for_account(account_of(call, connection).details)
    assert isinstance(settings, MailboxSettings | SmtpSettings) and settings.sender
    return settings, settings.sender


async def _prepare(call: Call, args: MailRequest) -> Mail:
    connection = call.use(Directory).get(args.via)
    (settings, sender), route, server = _settings(call, connection), None, None
    if isinstance(settings, SmtpSettings):
        route, server = route_to(call, connection), settings.server()
    others = len(args.to) + len(args.cc) + len(args.bcc) - 1
    words = args.model_dump(exclude={"attachments"})
    words["from"] = sender
    if isinstance(args.text, list):
        if sum(len(part) for part in args.text if isinstance(part, str)) > TEXT_LENGTH:
            raise Invalid(f"text: its parts have at most {TEXT_LENGTH:,} characters in all")
        words["text"], words["sealed"] = await sealed.marked(call, args.text)
    return Mail(
        title=f"Mail to {addresses.parse(args.to[0]).mailbox}"
        + (f" and {others} more" if others else ""),
        route=route,
        server=server,
        connection=connection.pinned(),
        message_id=new_message_id(sender),
        attachments=await _attach(call, args.attachments),
        **words,
    )


async def _attach_stored(call: Call, stored: StoredFile, room: int) -> AttachedFile:
    """The hold gets a copy, so nothing that becomes of the file changes what is sent."""
    file = await call.call("files.get", {"id": stored.file})
    version = next((one for one in file["versions"] if one["sha256"] == stored.sha256), None)
    if version is None:
        raise Invalid(f"attachments: no version of {file['name']} has this sha256")
    if version["size"] > room:
        raise _too_large()
    if "=?" in file["name"]:
        raise Invalid(f"attachments: rename {file['name']}, as mail programs misread =? in a name")
    pinned = {"id": file["id"], "sha256": stored.sha256, "even_sealed": True}
    taken = (await call.nest("files.take", pinned)).download
    assert taken
    blob = await call.attach(taken.chunks)
    return AttachedFile(
        name=taken.name,
        type=_sendable_type(taken.media_type),
        size=blob.size,
        sha256=blob.sha256,
        blob=blob.id,
        file=file["id"],
        sealed=version["sealed"],
    )


def _too_large() -> TooLarge:
    return TooLarge(f"attachments: at most {ATTACHMENT_BYTES // limits.MIB} MiB in all")


def _sendable_type(media_type: str) -> str:
    """Two families must not be base64-encoded, which is what keeps the bytes exact."""
    is_composite = media_type.lower().startswith(("multipart/", "message/"))
    return "application/octet-stream" if is_composite else media_type


async def _attach(call: Call, attachments: list[AnyAttachment]) -> list[AttachedFile]:
    files, room = [], ATTACHMENT_BYTES
    for index, file in enumerate(attachments):
        if isinstance(file, StoredFile):
            files.append(await _attach_stored(call, file, room))
            room -= files[-1].size
            continue
        place = f"attachments[{index}].content"
        try:
            content = b64decode("".join(file.content.split()), validate=True)
        except ValueError:
            raise Invalid(f"{place}: not base64") from None
        if (room := room - len(content)) < 0:
            raise _too_large()
        call.refuse_secrets(content, place)
        media_type = _sendable_type(file.type or type_of(file.name))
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
