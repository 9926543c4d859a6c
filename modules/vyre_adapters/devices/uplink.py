"""How a device finds its server, knows it, and joins it. A code is `vyre1.SERVER.SECRET`."""

import asyncio
import re
import secrets
import socket
import ssl
from base64 import urlsafe_b64decode, urlsafe_b64encode
from contextlib import suppress
from pathlib import Path
from typing import Annotated, ClassVar

import msgspec
from msgspec import Meta, Raw, Struct

from vyre_adapters.devices import certificates, messages
from vyre_adapters.devices.line import Line
from vyre_kernel.contract import Invalid, Unavailable, fingerprint, write_durably
from vyre_proof import Unverified
from vyre_proof.versions import newer
from vyre_proof.witnessing import Seen

_DIAL_SECONDS = 15
_ANSWER_SECONDS = 30
_KEEPALIVE_SECONDS = 30  # Home routers forget a silent connection after a few minutes.
_CODE = re.compile(r"vyre1\.([\w-]{1,4000})\.([A-Z2-7]{32})", re.ASCII)
_Name = Annotated[str, Meta(pattern=r"^[\w:-]{1,63}(\.[\w-]{1,63}){0,20}$")]


class Way(Struct, array_like=True):
    host: _Name
    port: Annotated[int, Meta(ge=1, le=65535)]
    server_name: _Name


class Server(Struct, array_like=True):
    ways: Annotated[list[Way], Meta(min_length=1)]
    pin: str

    def start_of_code(self) -> str:
        return f"vyre1.{urlsafe_b64encode(msgspec.json.encode(self)).decode().rstrip('=')}."


class TurnedAway(Unavailable):
    def __init__(self, why: messages.Why, message: str) -> None:
        super().__init__(message)
        self.why = why


class Membership(Struct):
    """A home that has this file is a device."""

    FILE: ClassVar[str] = "device.json"
    FORMAT: ClassVar[int] = 1

    server: Server
    device: str
    name: str
    person: str
    url: str
    format: int = FORMAT

    @classmethod
    def load(cls, home: Path) -> "Membership":
        try:
            text = (home / cls.FILE).read_text("utf-8-sig")
            if refusal := newer(text, str(home / cls.FILE), cls.FORMAT):
                raise Invalid(refusal)
            return msgspec.json.decode(text, type=cls)
        except ValueError as error:
            raise Invalid(f"{home / cls.FILE} is damaged ({error}). Run `vyre leave`.") from None


class Uplink:
    def __init__(self, server: Server, keys: Path | None) -> None:
        self._server = server
        self._context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        self._context.minimum_version = ssl.TLSVersion.TLSv1_3
        # The handshake proves that the server has its certificate's key. The pin says whose it is.
        self._context.check_hostname, self._context.verify_mode = False, ssl.CERT_NONE
        if keys:
            self._context.load_cert_chain(keys / "device.pem", keys / "device.key")

    async def dial(self, purpose: messages.Purpose) -> Line:
        """A connection that the server has welcomed, or `Unavailable` with the cause."""
        line = await self._connect()
        try:
            line.send(messages.Hello(messages.VERSION, Raw(msgspec.json.encode(purpose))))
            async with asyncio.timeout(_ANSWER_SECONDS):
                answer = await line.receive(messages.Welcome | messages.Refusal)
            if isinstance(answer, messages.Refusal):
                raise TurnedAway(answer.why, answer.message)
        except BaseException as error:
            line.cut()
            if isinstance(error, OSError):
                raise Unavailable("The connection to the server was cut. Try again.") from None
            raise
        return line

    async def _connect(self) -> Line:
        failures = []
        for way in list(self._server.ways):
            try:
                async with asyncio.timeout(_DIAL_SECONDS):
                    streams = await asyncio.open_connection(
                        way.host, way.port, ssl=self._context, server_hostname=way.server_name
                    )
            except OSError as error:
                unexplained = "no answer" if isinstance(error, TimeoutError) else "cut"
                cause = error.strerror or unexplained
                failures.append(f"Cannot reach the server at {way.host}:{way.port} ({cause}).")
                continue
            line = Line(*streams)
            shown = line.writer.get_extra_info("ssl_object").getpeercert(binary_form=True)
            if certificates.pin_of(shown) == self._server.pin:
                _keep_alive(line.writer.get_extra_info("socket"))
                # Next time, it is tried first.
                self._server.ways.sort(key=lambda other: other is not way)
                return line
            line.cut()
            failures.append(
                f"The server at {way.host}:{way.port} has another key than the code named,"
                " so nothing was sent to it."
            )
        raise Unavailable(" ".join(failures))


def _keep_alive(connection: socket.socket) -> None:
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    if hasattr(socket, "TCP_KEEPIDLE"):
        for option in (socket.TCP_KEEPIDLE, socket.TCP_KEEPINTVL):
            connection.setsockopt(socket.IPPROTO_TCP, option, _KEEPALIVE_SECONDS)


def read_code(code: str) -> tuple[Server, str]:
    """Mail and chat programs wrap and quote a long word, so spaces and quotes do not count."""
    bad = Invalid("CODE: that is not a whole code. Copy all of it, from `vyre1.` to its end.")
    if not (parts := _CODE.fullmatch(re.sub(r"[\s'\"`\u200b\ufeff\u2018-\u201d]", "", code))):
        raise bad
    try:
        return msgspec.json.decode(urlsafe_b64decode(parts[1] + "=="), type=Server), parts[2]
    except (ValueError, RecursionError):
        raise bad from None


async def join(home: Path, code: str, name: str) -> None:
    """The key is kept from the first try, so a try whose answer was lost can be made again."""
    server, secret = read_code(code)
    keys, token = home / "keys", secrets.token_urlsafe(32)
    public = certificates.private_key(keys / "device.key").public_key().public_bytes_raw()
    asking = messages.Joining(secret, name, public, fingerprint(token))
    with await Uplink(server, None).dial(asking) as line:
        try:
            async with asyncio.timeout(_ANSWER_SECONDS):
                joined: messages.Joined = await line.receive(messages.Joined)
        except OSError:
            raise Unavailable("The connection was cut. Run the same command again.") from None
    write_durably(keys / "device.pem", joined.certificate.encode())
    write_durably(keys / "cli.token", token.encode())
    write_durably(keys / "log.pub", f"{joined.log_key}\n".encode())
    _recall_checkpoint(home, joined.log_key)
    membership = Membership(server, joined.device, joined.name, joined.person, joined.url)
    write_durably(home / Membership.FILE, msgspec.json.encode(membership) + b"\n")


def _recall_checkpoint(home: Path, log_key: str) -> None:
    """The one that `vyre leave` kept counts again, if it is this log's."""
    kept = home / "checkpoint"
    with suppress(FileNotFoundError, Unverified):
        Seen.parse(kept.read_bytes(), log_key)
        kept.replace(home / "keys" / "checkpoint")
