"""The only code that speaks IMAP. It opens folders read-only, so reading marks nothing as read."""

import asyncio
import imaplib
import socket
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import date, datetime
from typing import NamedTuple, TypeVar

from imapclient import IMAPClient, exceptions
from imapclient.imapclient import _literal

from vyre_adapters import network, tls
from vyre_kernel.contract import Invalid, Permit, Refused, Scrubber, Upstream, VyreError, limits

SESSION_SECONDS = 45  # MCP clients give up on a call after a minute.
IDLE_SECONDS = 9 * 60  # RFC 2177 allows 29 minutes, but routers forget a silent connection sooner.
MESSAGE_BYTES = 36 * limits.MIB  # More than common providers accept.
_SESSION_BYTES = MESSAGE_BYTES + 4 * limits.MIB
_HEADER_BYTES = 16 * limits.KIB
_FIRST_STEP, _LONGEST_STEP = 1000, 64_000
_LISTED_HEADERS = f"BODY.PEEK[HEADER.FIELDS (FROM TO SUBJECT)]<0.{_HEADER_BYTES}>"

T = TypeVar("T")
Criteria = Sequence[tuple[str, str | date | None]]


class Place(NamedTuple):
    """Where a folder stands. Its numbers hold for as long as `validity` does."""

    validity: int
    next: int


class Fetched(NamedTuple):
    uid: int
    raw: bytes
    size: int
    received: datetime | None
    unread: bool


class _Wire(imaplib.IMAP4):
    """imaplib on a socket that is already connected, with a bound on all that it reads."""

    def __init__(self, connected: socket.socket, host: str) -> None:
        self._connected, self._room = connected, _SESSION_BYTES
        super().__init__(host)

    def _create_socket(self, timeout: float | None) -> socket.socket:
        return self._connected

    def read(self, size: int) -> bytes:
        self._spend(size)
        return super().read(size)

    def readline(self) -> bytes:
        line = super().readline()
        self._spend(len(line) + 64)  # Each line is kept, at a cost beyond its length.
        return line

    def _spend(self, size: int) -> None:
        self._room -= size
        if self._room < 0:
            raise Upstream(f"The reply is larger than the limit of {_SESSION_BYTES:,} bytes.")


class _Client(IMAPClient):  # type: ignore[misc]
    def __init__(self, wire: _Wire, host: str) -> None:
        self._wire = wire
        super().__init__(host, ssl=False)
        wire.debug, self.normalise_times = 0, False  # Its debug lines would hold the password.

    def _create_IMAP4(self) -> _Wire:
        return self._wire


class Mailbox:
    """A signed-in session. Its methods block, so they are for the function given to `run`."""

    def __init__(self, client: _Client, wire: _Wire, scrubber: Scrubber) -> None:
        self._client, self._wire, self.scrubber = client, wire, scrubber

    def folders(self) -> dict[str, set[str]]:
        """Each folder that can hold mail, with its marks, such as `drafts`."""
        marked = {
            str(name): {flag.decode(errors="replace").lstrip("\\").lower() for flag in flags}
            for flags, _, name in self._client.list_folders()
        }
        return {name: marks for name, marks in marked.items() if "noselect" not in marks}

    def open(self, folder: str) -> Place:
        try:
            told = self._client.select_folder(folder, readonly=True)
        except exceptions.IMAPClientAbortError:
            raise
        except exceptions.IMAPClientError:
            raise Invalid(f"folder: there is none named {folder}. List the folders.") from None
        self._wire.untagged_responses.clear()
        upcoming = told.get(b"UIDNEXT") or max(self.search([]), default=0) + 1
        return Place(told[b"UIDVALIDITY"], upcoming)

    def search(self, criteria: Criteria) -> list[int]:
        """Numbers of the open folder's messages, oldest first. Text is sent as text."""
        words: list[bytes | str | date] = []
        for key, value in criteria:
            words.append(key)
            if isinstance(value, str) and key != "UID":
                words.append(_literal(value.encode()))
            elif value is not None:
                words.append(value)
        ascii_only = all(word.isascii() for word in words if isinstance(word, bytes))
        return sorted(self._client.search(words or "ALL", None if ascii_only else "UTF-8"))

    def newest(self, criteria: Criteria, before: int, most: int) -> list[int]:
        """Searches backwards in growing steps, so that a page costs no more in a huge folder."""
        found: list[int] = []
        step = _FIRST_STEP
        while before > 1 and len(found) < most:
            first = max(before - step, 1)
            found += reversed(self.search([("UID", f"{first}:{before - 1}"), *criteria]))
            before, step = first, min(step * 8, _LONGEST_STEP) if found else step * 8
        return found[:most]

    def fetch(self, uids: Sequence[int], *, whole: bool = False) -> list[Fetched]:
        part = f"BODY.PEEK[]<0.{MESSAGE_BYTES}>" if whole else _LISTED_HEADERS
        found = self._client.fetch(uids, [part, "FLAGS", "RFC822.SIZE", "INTERNALDATE"])
        return [
            Fetched(
                uid,
                next((v for k, v in found[uid].items() if k.startswith(b"BODY[")), None) or b"",
                found[uid].get(b"RFC822.SIZE", 0),
                found[uid].get(b"INTERNALDATE"),
                b"\\Seen" not in found[uid].get(b"FLAGS", ()),
            )
            for uid in uids
            if uid in found
        ]

    def save_draft(self, folder: str, message: bytes) -> None:
        self._client.append(folder, message, flags=[b"\\Draft", b"\\Seen"])

    def await_mail(self) -> bool:
        """Waits until the open folder has grown. After False the session is of no more use."""
        if not self._client.has_capability("IDLE"):
            raise Invalid("This server cannot tell of new mail: it lacks IDLE.")
        if self._wire.untagged_responses.pop("EXISTS", None):
            return True
        self._client.socket().settimeout(IDLE_SECONDS)
        self._wire.send(b"wait IDLE\r\n")
        try:
            while not self._line().upper().endswith(b" EXISTS"):
                pass
        except TimeoutError:
            return False
        self._wire.send(b"DONE\r\n")
        while not self._line(ending=True).startswith(b"wait "):
            pass
        return True

    def _line(self, ending: bool = False) -> bytes:
        line = self._wire.readline()
        if not line or (line.startswith(b"wait ") and not ending):
            raise Upstream("The server ended the wait for mail.")
        return line.rstrip()


async def run(
    permit: Permit,
    server: network.Server,
    login: tuple[str, str],
    work: Callable[[Mailbox], T],
    seconds: float = SESSION_SECONDS,
) -> T:
    """Signs in and does `work`, on a thread of its own, so that a slow server holds up no other.

    What `work` gives comes back scrubbed.
    """
    filled = permit.fill(login[0]), permit.fill(login[1])
    connected = await network.dial(permit, server.host, server.port)
    thread = ThreadPoolExecutor(1, "imap")
    with connected.dup() as handle:
        try:
            async with asyncio.timeout(seconds):
                job = thread.submit(_session, connected, server, filled, permit.scrubber, work)
                return await asyncio.wrap_future(job)
        except VyreError:
            raise
        except exceptions.LoginError:
            raise Refused(f"{server.host} refused the user name or password.") from None
        except TimeoutError:
            raise Upstream(
                f"{server.host} did not answer in time: the limit is {seconds} s."
            ) from None
        except (imaplib.IMAP4.error, OSError, ValueError, LookupError) as fault:
            why = permit.scrubber.text(str(fault))[:300]
            raise Upstream(f"The connection to {server.host}:{server.port} failed: {why}") from None
        finally:
            with suppress(OSError):
                handle.shutdown(socket.SHUT_RDWR)  # This ends a thread that still waits.
            thread.shutdown(wait=False)


def _session(
    connected: socket.socket,
    server: network.Server,
    login: tuple[str, str],
    scrubber: Scrubber,
    work: Callable[[Mailbox], T],
) -> T:
    username, password = login
    connected.setblocking(True)
    if server.security == "tls":
        connected = tls.context(server.ca).wrap_socket(connected, server_hostname=server.host)
    with connected:
        wire = _Wire(connected, server.host)
        try:
            client = _Client(wire, server.host)
            if server.security == "starttls":
                client.starttls(tls.context(server.ca))
            if client.has_capability("AUTH=PLAIN"):
                client.plain_login(username, password)
            elif password.isprintable() and username.isprintable():
                client.login(username, password)
            else:
                raise Refused("The password has a line break. Store it again.")
            return scrubber.value(work(Mailbox(client, wire, scrubber)))
        finally:
            with suppress(OSError):
                wire.shutdown()
