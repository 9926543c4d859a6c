"""A signed mail, and its bytes on the wire."""

import re
from email import policy
from email.header import Header
from email.message import EmailMessage
from email.utils import formatdate, quote
from operator import not_
from typing import Annotated, Self

from pydantic import AfterValidator, Field, model_validator

from vyre_kernel.contract import Args, Content, Line, new_id
from vyre_modules.connections import addresses
from vyre_modules.connections.addresses import EmailAddress
from vyre_modules.connections.directory import Version
from vyre_modules.connections.mail_settings import SmtpServer
from vyre_modules.connections.sealed import Pinned

# Headers are set in their final form. Parsed again, "=?...?=" in a user's text would be decoded.
_POLICY = policy.SMTP.clone(refold_source="none", cte_type="7bit")


RECIPIENTS = 100  # What RFC 5321 requires a server to take.
TEXT_LENGTH = 200_000
REFERENCES = 50
MESSAGE_ID = r"<[!-;=?-~]{1,900}>"


def _body(text: str) -> str:
    if "\0" in text:
        raise ValueError("must not hold a NUL character")
    return re.sub("\r\n?", "\n", text)


def _message_id(text: str) -> str:
    if not re.fullmatch(MESSAGE_ID, text):
        raise ValueError("give a Message-ID, such as <1234@example.com>")
    return text


Addresses = Annotated[list[EmailAddress], Field(max_length=RECIPIENTS)]
MessageId = Annotated[str, AfterValidator(_message_id)]


Text = Annotated[str, Field(max_length=TEXT_LENGTH), AfterValidator(_body)]


class Words(Args):
    """What a caller says of a mail, to send it or to save it as a draft."""

    to: Addresses = []
    subject: Annotated[Line, Field(max_length=1000), AfterValidator(str.strip)] = ""
    cc: Addresses = []
    bcc: Addresses = []
    in_reply_to: MessageId | None = None
    """For a reply. Reading a mail gives this and `references`, in its `reply`."""
    references: Annotated[list[MessageId], Field(max_length=REFERENCES)] | None = None

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if len(self.to) + len(self.cc) + len(self.bcc) > RECIPIENTS:
            raise ValueError(f"to, cc and bcc: a mail has at most {RECIPIENTS} recipients")
        if self.references and not self.in_reply_to:
            raise ValueError("references: goes with in_reply_to")
        return self


class Draft(Words):
    text: Text
    """The whole message, as plain text."""


class AttachedFile(Args):
    name: str
    type: str
    size: int
    sha256: str
    blob: str
    file: str = Field(default="", exclude_if=not_)  # The id in Files that it was copied from.
    sealed: list[str] = Field(default=[], exclude_if=not_)  # The sealed fields that it holds.


class Letter(Args):
    """All that goes into a message."""

    sender: str = Field(alias="from")
    to: list[str]
    cc: list[str]
    bcc: list[str]
    subject: str
    text: str
    attachments: list[AttachedFile] = []
    message_id: str
    in_reply_to: str | None = None
    references: list[str] | None = None


class Mail(Letter, Content):
    via: str
    reason: str
    connection: Version
    server: SmtpServer | None = None
    sealed: list[Pinned] | None = None

    def recipients(self) -> list[str]:
        everyone = (addresses.parse(a).mailbox for a in (*self.to, *self.cc, *self.bcc))
        return list(dict.fromkeys(everyone))


def new_message_id(sender: str) -> str:
    return f"<{new_id('')}@{addresses.parse(sender).mailbox.rpartition('@')[2]}>"


def render(mail: Letter, files: list[bytes], now: int, *, draft: bool = False) -> bytes:
    message = EmailMessage(_POLICY)
    named = {"From": [mail.sender], "To": mail.to, "Cc": mail.cc, "Bcc": mail.bcc if draft else []}
    for header, people in named.items():
        if people:
            message.set_raw(header, ",\r\n ".join(_address(person) for person in people))
    plain = _is_plain(mail.subject) and len(mail.subject) < 900
    message.set_raw("Subject", mail.subject if plain else _encoded(mail.subject))
    message.set_raw("Date", formatdate(now / 1000))
    message.set_raw("Message-ID", mail.message_id)
    if mail.in_reply_to:
        earlier = [one for one in mail.references or () if one != mail.in_reply_to]
        message.set_raw("In-Reply-To", mail.in_reply_to)
        message.set_raw("References", "\r\n ".join([*earlier, mail.in_reply_to]))
    readable = mail.text.isascii() and max(map(len, mail.text.split("\n"))) < 990
    message.set_content(mail.text, cte="7bit" if readable else "quoted-printable")
    for file, content in zip(mail.attachments, files, strict=True):
        family, _, kind = file.type.partition("/")
        message.add_attachment(content, family, kind, filename=file.name)
    return message.as_bytes()


def _address(text: str) -> str:
    name, mailbox = addresses.parse(text)
    if not name:
        return mailbox
    return f'"{quote(name)}" <{mailbox}>' if _is_plain(name) else f"{_encoded(name)} <{mailbox}>"


def _is_plain(text: str) -> bool:
    return text.isascii() and text.isprintable() and "=?" not in text


def _encoded(text: str) -> str:
    return Header(text, "utf-8", header_name="Subject").encode(linesep="\r\n")
