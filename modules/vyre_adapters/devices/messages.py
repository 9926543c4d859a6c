"""What a server and a device say to each other.

The device dials every connection. It says `Hello`, with what the connection is for, and the server
answers `Welcome` or `Refusal`. What follows depends on the purpose:

    Joining    `Joined`.
    Presence   `Ping` and `Pong`, and the server's `Run` and `Erase`.
    Api        HTTP.
    Leased     `lease` carries the messages below; `door` and `files` carry bytes.
"""

from typing import Annotated, Any, Literal

from msgspec import Meta, Raw, Struct

from vyre_adapters.sessions.interface import Batch, Command, SessionSpec

VERSION = 1
PING_SECONDS = 30

SessionId = Annotated[str, Meta(pattern=r"^[A-Za-z0-9_-]{1,200}$")]
Part = Literal["lease", "door", "files"]


class Joining(Struct, tag="joining"):
    secret: str
    name: str
    public_key: bytes  # Ed25519.
    token: str  # The hash of its CLI's credential.


class Presence(Struct, tag="presence"):
    problem: str | None  # Why no chat can run there.
    sessions: list[SessionId]  # Those that it has encrypted files of.


class Api(Struct, tag="api"):
    pass


class Leased(Struct, tag="leased"):
    session: SessionId
    fence: int
    part: Part


Purpose = Joining | Presence | Api | Leased
Why = Literal["version", "code", "revoked", "fenced", "other"]


class Hello(Struct):
    """This and `Refusal` keep their shape in every version."""

    version: int
    purpose: Raw


class Refusal(Struct, tag="refusal"):
    why: Why
    message: str


class Welcome(Struct, tag="welcome"):
    pass


class Joined(Struct, tag="joined"):
    device: str
    name: str
    person: str
    url: str
    certificate: str
    log_key: str


class Ping(Struct, tag="ping"):
    since: int | None = None  # Asks for a checkpoint that extends one of this size.


class Pong(Struct, tag="pong"):
    checkpoint: dict[str, Any] | None = None


class Run(Struct, tag="run"):
    session: SessionId
    fence: int


class Erase(Struct, tag="erase"):
    session: SessionId


class Renew(Struct, tag="renew"):
    pass


class Granted(Struct, tag="granted"):
    key: bytes
    seconds: int


class Sync(Struct, tag="sync"):
    """Asks for a `files` connection."""


class Open(Struct, tag="open"):
    spec: SessionSpec
    cursor: str | None


class Opened(Struct, tag="opened"):
    pass


class Output(Struct, tag="output"):
    batch: Batch


class Stored(Struct, tag="stored"):
    pass


class Finished(Struct, tag="finished"):
    """The provider has ended, and all that it said is stored."""


class Quit(Struct, tag="quit"):
    """The device gives the lease up."""

    failure: str | None = None


ToWarden = Granted | Sync | Open | Stored | Command
FromWarden = Renew | Opened | Output | Finished | Quit
