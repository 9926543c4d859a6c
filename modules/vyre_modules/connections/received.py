"""A mail that somebody else wrote, as a model can read it and answer it."""

import email
import email.policy
import re
from contextlib import suppress
from email.message import EmailMessage, MIMEPart
from email.utils import getaddresses
from typing import TYPE_CHECKING

from vyre_adapters.content import decode_as
from vyre_kernel.contract import JsonObject, Scrubber, Upstream
from vyre_modules.connections import addresses
from vyre_modules.connections.message import MESSAGE_ID, RECIPIENTS, REFERENCES

if TYPE_CHECKING:
    from vyre_adapters.imap import Fetched

TEXT_LENGTH = 100_000
_HEADER_LENGTH = 16_000  # The standard library's parser is slow on far longer ones.
_HTML_LENGTH = 1_000_000
# A malformed mail makes the standard library raise any of these.
_UNREADABLE = (ValueError, LookupError, AttributeError, TypeError, RecursionError)


def parse(raw: bytes) -> EmailMessage:
    try:
        return email.message_from_bytes(raw, EmailMessage, policy=email.policy.default)
    except _UNREADABLE:
        raise Upstream("This mail is too malformed to be read.") from None


def _raw(message: MIMEPart, name: str) -> str:
    found = (value for key, value in message.raw_items() if key.lower() == name)
    return ", ".join(found)[:_HEADER_LENGTH]


def _decoded(text: str) -> str:
    """As one line, with its encoded words and its raw UTF-8 read."""
    with suppress(*_UNREADABLE):  # One such mail must not hide the others in its folder.
        text = str(email.policy.default.header_fetch_parse("subject", text))
    return " ".join(re.sub("[\x00-\x1f\x7f]", " ", _unicode(text)).split())


def _unicode(text: str) -> str:
    return text.encode(errors="replace").decode()


def overview(fetched: "Fetched", validity: int, message: EmailMessage | None = None) -> JsonObject:
    message = parse(fetched.raw) if message is None else message
    return {
        "id": f"{validity}-{fetched.uid}",
        "from": _decoded(_raw(message, "from")),
        "to": _decoded(_raw(message, "to")),
        "subject": _decoded(_raw(message, "subject")),
        "received": fetched.received and fetched.received.isoformat(),
        "unread": fetched.unread,
    }


def in_full(fetched: "Fetched", validity: int, me: str, scrubber: Scrubber) -> JsonObject:
    message = parse(fetched.raw)
    try:
        text = scrubber.text(_text(message))  # Before it is cut, or half a secret could survive.
        files = [
            {"name": file_name(part), "type": part.get_content_type()} for part in attached(message)
        ]
    except _UNREADABLE:
        raise Upstream("This mail is too malformed to be read.") from None
    return {
        **overview(fetched, validity, message),
        "cc": _decoded(_raw(message, "cc")),
        "text": text[:TEXT_LENGTH],
        "truncated": len(text) > TEXT_LENGTH or fetched.size > len(fetched.raw),
        "attachments": files,
        **_replies(message, addresses.parse(me).mailbox.lower()),
    }


def attached(message: EmailMessage) -> list[MIMEPart]:
    return [part for part in message.walk() if part.get_filename() and not part.is_multipart()]


def file_name(part: MIMEPart) -> str:
    return _decoded(part.get_filename(""))


def content_of(part: MIMEPart) -> bytes:
    content = part.get_payload(decode=True)
    return content if isinstance(content, bytes) else b""


def _text(message: EmailMessage) -> str:
    if (body := message.get_body(("plain", "html"))) is None:
        return ""
    try:
        text = decode_as(content_of(body), body.get_content_charset("utf-8"))
    except Upstream:  # Mail programs write such names as unknown-8bit.
        text = content_of(body).decode(errors="replace")
    if body.get_content_subtype() == "html":
        from markdownify import markdownify

        text = markdownify(
            text[:_HTML_LENGTH], strip=["img"], escape_underscores=False, escape_asterisks=False
        )
    return _unicode(text).replace("\r\n", "\n")


def _people(message: EmailMessage, header: str) -> dict[str, str]:
    """By mailbox, in the form that a request takes. What is not an address is left out."""
    people = {}
    with suppress(*_UNREADABLE):
        for name, mailbox in getaddresses([re.sub(r"[\r\n]", "", _raw(message, header))]):
            for spelling in (mailbox, f"{_decoded(name)[:100]} <{mailbox}>"):
                with suppress(ValueError):
                    people[mailbox.lower()] = str(addresses.parse(_unicode(spelling)))
    return people


def _replies(message: EmailMessage, me: str) -> JsonObject:
    """The arguments of a reply, and whom to add for a reply to all."""
    to = _people(message, "reply-to") or _people(message, "from")
    if to.keys() == {me}:  # Answering one's own mail goes on with the people it went to.
        to = _people(message, "to") or to
    others = _people(message, "to") | _people(message, "cc")
    subject = _decoded(_raw(message, "subject"))[:990]
    reply: JsonObject = {
        "to": list(to.values())[:RECIPIENTS],
        "subject": subject if subject.lower().startswith("re:") else f"Re: {subject}".strip(),
    }
    own, earlier, parent = (
        re.findall(MESSAGE_ID, _raw(message, header))
        for header in ("message-id", "references", "in-reply-to")
    )
    if own:
        oldest, *later = [*(earlier or parent[:1]), own[0]]
        # Clients thread by the first and the latest.
        reply |= {"in_reply_to": own[0], "references": [oldest, *later[1 - REFERENCES :]]}
    rest = [person for mailbox, person in others.items() if mailbox != me and mailbox not in to]
    return {"reply": reply, "reply_all_cc": rest}
