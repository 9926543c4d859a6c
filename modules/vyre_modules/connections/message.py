"""A signed mail, and its bytes on the wire."""

from email import policy
from email.header import Header
from email.message import EmailMessage
from email.utils import formatdate, quote

from pydantic import Field

from vyre_kernel.contract import Args, Content
from vyre_modules.connections import addresses
from vyre_modules.connections.directory import Version
from vyre_modules.connections.settings import SmtpServer

# Headers are set in their final form. Parsed again, "=?...?=" in a user's text would be decoded.
_POLICY = policy.SMTP.clone(refold_source="none", cte_type="7bit")


class AttachedFile(Args):
    name: str
    type: str
    size: int
    sha256: str
    blob: str


class Mail(Content):
    via: str
    sender: str = Field(alias="from")
    to: list[str]
    cc: list[str]
    bcc: list[str]
    subject: str
    text: str
    attachments: list[AttachedFile]
    reason: str
    message_id: str
    connection: Version
    server: SmtpServer | None = None

    def recipients(self) -> list[str]:
        everyone = (addresses.parse(a).mailbox for a in (*self.to, *self.cc, *self.bcc))
        return list(dict.fromkeys(everyone))


def render(mail: Mail, files: list[bytes], now: int) -> bytes:
    message = EmailMessage(_POLICY)
    for header, people in (("From", [mail.sender]), ("To", mail.to), ("Cc", mail.cc)):
        if people:
            message.set_raw(header, ",\r\n ".join(_address(person) for person in people))
    plain = _is_plain(mail.subject) and len(mail.subject) < 900
    message.set_raw("Subject", mail.subject if plain else _encoded(mail.subject))
    message.set_raw("Date", formatdate(now / 1000))
    message.set_raw("Message-ID", mail.message_id)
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
