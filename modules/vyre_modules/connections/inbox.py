"""The built-in mailbox: a Maildir in the home, for trying Vyre with no mail account."""

import asyncio
import email
import email.policy
import heapq
import os
from email.message import EmailMessage
from mailbox import Maildir
from pathlib import Path
from typing import Annotated

from pydantic import Field
from typing_extensions import TypedDict

from vyre_kernel.contract import About, Args, Call, Kind, Refused, iso_time, paged
from vyre_modules.connections.manifest import module


def _folder(about: About) -> Path:
    return about.home.data / "mailbox"


def deliver(about: About, recipients: list[str], message: bytes) -> str:
    envelope = "Envelope-To: " + ",\n ".join(recipients) + "\n"
    try:
        Maildir(_folder(about)).add(envelope.encode() + message.replace(b"\r\n", b"\n"))
    except OSError as error:
        raise Refused(f"The mailbox cannot be written: {error.strerror}.") from None
    return "Delivered to the built-in mailbox."


class Paging(Args):
    cursor: Annotated[str, Field(pattern=r"^[0-9]{20}/")] | None = None
    """From the page before."""
    limit: Annotated[int, Field(ge=1, le=100)] = 20


Message = TypedDict(
    "Message",
    {
        "received": str,
        "from": str,
        "to": str,
        "cc": str,
        "delivered_to": str,
        "subject": str,
        "text": str,
        "attachments": list[str],
    },
)


class Messages(TypedDict):
    messages: list[Message]
    cursor: str | None


@module.tool(name="mailbox.list", kind=Kind.READ, resource="mailbox", person_only=True)
async def list_(call: Call, args: Paging) -> Messages:
    """Read the built-in mailbox, newest first."""
    return await asyncio.to_thread(_page, _folder(call.use(About)), args)


def _page(folder: Path, paging: Paging) -> Messages:
    parts = [part for part in (folder / "new", folder / "cur") if part.exists()]
    files = [file for part in parts for file in os.scandir(part)]
    places = {f"{file.stat().st_mtime_ns:020}/{file.name}": file.path for file in files}
    older = (place for place in places if paging.cursor is None or place < paging.cursor)
    page, cursor = paged(heapq.nlargest(paging.limit + 1, older), paging.limit, str)
    return {"messages": [_read(Path(places[place])) for place in page], "cursor": cursor}


def _read(file: Path) -> Message:
    message = email.message_from_bytes(file.read_bytes(), EmailMessage, policy=email.policy.default)
    body = message.get_body(("plain",))
    return {
        "received": iso_time(file.stat().st_mtime_ns // 1_000_000),
        "from": str(message.get("From", "")),
        "to": str(message.get("To", "")),
        "cc": str(message.get("Cc", "")),
        "delivered_to": str(message.get("Envelope-To", "")),
        "subject": str(message.get("Subject", "")),
        "text": body.get_content() if body else "",
        "attachments": [part.get_filename("") for part in message.iter_attachments()],
    }
