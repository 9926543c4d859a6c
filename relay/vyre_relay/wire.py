"""What a server and a relay say to each other, in lines of ASCII. `docs/relay.md` has them."""

import asyncio
import socket
from base64 import b32encode
from hashlib import sha256

from vyre_relay import limits

PROTOCOL = "VYRE-RELAY/"
GREETING = f"{PROTOCOL}1"
OWN_DOMAIN = "vyre.invalid"  # Every relay routes SERVICE.ID.vyre.invalid, which no DNS knows.
ID_LENGTH = 26  # 130 bits.


class Refusal(Exception):
    """Says why, in words for whoever runs the server."""


def server_id(public_key: bytes) -> str:
    return b32encode(sha256(public_key).digest()).decode().lower()[:ID_LENGTH]


def claim(name: str, nonce: str) -> bytes:
    """What a server signs. It has another key for each relay, so no relay can pass this on."""
    return f"{GREETING} {name} {nonce}".encode()


def line(*words: str) -> bytes:
    return " ".join(words).encode() + b"\n"


async def hear(reader: asyncio.StreamReader, seconds: float) -> tuple[str, str]:
    """The first word of the next line, and the rest. Any failure is an `OSError`."""
    try:
        async with asyncio.timeout(seconds):
            heard = await reader.readuntil(b"\n")
    except asyncio.IncompleteReadError:
        raise ConnectionError("it hung up") from None
    except asyncio.LimitOverrunError:
        raise ConnectionError(f"it sent a line of over {limits.HEAD_BYTES} bytes") from None
    word, _, rest = heard[:-1].decode("latin-1").partition(" ")
    return word, rest


def tell(writer: asyncio.StreamWriter, *words: str) -> None:
    """An end that does not read what it is told is dropped, so nothing piles up for it."""
    if writer.transport.get_write_buffer_size() > limits.BUFFER_BYTES:
        writer.transport.abort()
    if writer.is_closing():
        raise ConnectionError("it hung up")
    writer.write(line(*words))


async def streams(connection: socket.socket) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
    return await asyncio.open_connection(sock=connection, limit=limits.HEAD_BYTES)
