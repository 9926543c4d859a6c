"""What a chat needs from the machine that runs its provider. Every value converts to JSON."""

import socket
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator
from typing import Literal, Protocol

from msgspec import Struct

from vyre_adapters.sandbox import ORIGIN
from vyre_adapters.sessions.frames import Frame

# What a provider calls, through the session's socket. The socket identifies the session.
MODEL_URL = f"{ORIGIN}/model"  # Followed by /v1/messages, /v1/responses or /v1/chat/completions.
MCP_URL = f"{ORIGIN}/mcp"
DUMMY_KEY = "vyre-adds-the-key-outside-the-sandbox"

ModelApi = Literal["anthropic", "responses", "chat"]


class AcpAgent(Struct, frozen=True):
    """Any program that speaks the Agent Client Protocol on its standard streams.

    In `command` and the values of `env`, these are filled in: {model}, {model_url}, {key},
    {instructions} (a file's path) and {ask_first} (1 or 0).
    """

    command: tuple[str, ...]
    env: dict[str, str] = {}
    read_only: dict[str, str] = {}  # A path inside, and the host's path to show there.


class Device(Struct, frozen=True):
    """A computer that has joined the server."""

    id: str
    name: str
    lease_seconds: int


class SessionSpec(Struct, frozen=True, kw_only=True):
    """Read when a process starts. To change it, stop the session and open it again."""

    id: str  # Letters, digits, - and _. One for each agent in a chat.
    provider: str  # vyre, claude, codex, copilot, opencode, or another name with `agent`.
    model: str
    workspace: str
    instructions: str = ""  # The workspace's own AGENTS.md is added to these.
    ask_first: bool = False
    unattended: bool = False  # Its questions are deferred.
    authority: str = ""  # The web proxy's certificate, in PEM.
    agent: AcpAgent | None = None
    api: ModelApi = "chat"  # These two are for Vyre's own engine.
    fallback_model: str = ""
    device: Device | None = None  # Where it runs, if not on the server.


class Image(Struct, frozen=True):
    media_type: str
    base64: str


class Turn(Struct, frozen=True, tag="turn"):
    id: str
    text: str
    images: tuple[Image, ...] = ()


class Answer(Struct, frozen=True, tag="answer"):
    question: str
    allow: bool = True  # False refuses a permission, or declines to answer a question.
    replies: dict[str, list[str]] = {}  # For each prompt's id: ids of choices, or free text.


class Interrupt(Struct, tag="interrupt"):
    pass


class Stop(Struct, tag="stop"):
    stalled: bool = False


Command = Turn | Answer | Interrupt | Stop


class Batch(Struct, frozen=True):
    """Store the frames, of which there may be none, and the cursor in one transaction."""

    frames: list[Frame]
    cursor: str


class Session(ABC):
    @abstractmethod
    def batches(self) -> AsyncIterator[Batch]:
        """Everything after the cursor, until the process has ended. Keep reading: it is what
        moves the session on. Asking for a batch says that the one before it is stored."""

    @abstractmethod
    def command(self, command: Command) -> None:
        """Passes it on to the provider's driver."""

    async def send(self, turn: Turn) -> None:
        """Starts a turn, after any that are under way. A process takes each id only once.

        If `batches` runs out before the turn's `TurnStart`, it was not taken.
        """
        self.command(turn)

    async def interrupt(self) -> None:
        """Ends the turn that is under way, if there is one."""
        self.command(Interrupt())

    async def answer(self, answer: Answer) -> None:
        """The first answer counts, and gives a `QuestionEnd`. Later ones do nothing."""
        self.command(answer)

    @abstractmethod
    async def stop(self, *, at_once: bool = False) -> None:
        """Ends the process; `batches` then runs out. Opening it again resumes the conversation.

        The process has a few seconds to save its work, unless it must end `at_once`.
        """

    @abstractmethod
    async def detach(self) -> None:
        """Lets go, and leaves the process running."""


class Runner(Protocol):
    def listen(self, session: str) -> socket.socket:
        """The socket on which to serve the session its model, its tools and the web."""

    async def open(self, spec: SessionSpec, cursor: str | None) -> Session:
        """Attaches to the session's process, or starts one that resumes from the cursor.

        Raises `Unavailable`, with what to do, if the sandbox or the provider is missing.
        """

    async def running(self) -> list[str]:
        """The ids of the sessions that have a process to attach to."""

    async def erase(self, session: str) -> None:
        """Ends the session's process, and deletes its HOME."""
