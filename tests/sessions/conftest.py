"""A stand-in for the daemon's side of a session: its socket, and a store of frames."""

import asyncio
import json
from contextlib import suppress
from dataclasses import dataclass
from itertools import count
from threading import Thread

import msgspec
import pytest
import uvloop

from tests.harness.programs import program
from tests.harness.providers import INSTALLS
from vyre_adapters.sessions import frames
from vyre_adapters.sessions.interface import SessionSpec, Turn
from vyre_adapters.sessions.local import LocalRunner

ECHO = {
    "name": "system_echo",
    "description": "Says the text back.",
    "inputSchema": {"type": "object", "properties": {"text": {"type": "string"}}},
}


def mcp(request):
    if request.method != "POST":
        return 405, b""
    message = request.json
    params = message.get("params", {})
    match message["method"]:
        case _ if "id" not in message:
            return 202, b""
        case "initialize":
            about = {"capabilities": {"tools": {}}, "serverInfo": {"name": "vyre", "version": "1"}}
            reply = {"result": {"protocolVersion": "2025-06-18", **about}}
        case "tools/list":
            reply = {"result": {"tools": [ECHO]}}
        case "tools/call":
            text = json.dumps({"echoed": params["arguments"]["text"].upper()})
            reply = {"result": {"content": [{"type": "text", "text": text}]}}
        case _:
            reply = {"error": {"code": -32601, "message": "Method not found"}}
    return 200, {"jsonrpc": "2.0", "id": message["id"], **reply}


class Frames(list):
    def of(self, kind):
        return [frame for frame in self if isinstance(frame, kind)]

    @property
    def text(self):
        return "".join(frame.text for frame in self.of(frames.Text))


@dataclass
class Chat:
    """Drives one session from a test, through an event loop on another thread."""

    runner: LocalRunner
    spec: SessionSpec
    loop: asyncio.AbstractEventLoop
    cursor: str | None = None
    session = None

    def __post_init__(self):
        self.unread, self._turns = [], count(1)

    def do(self, work, seconds=40):
        limited = asyncio.wait_for(work, seconds)
        return asyncio.run_coroutine_threadsafe(limited, self.loop).result()

    def open(self, **changes):
        self.spec = msgspec.structs.replace(self.spec, **changes)
        self.session = self.do(self.runner.open(self.spec, self.cursor))
        self.batches = self.session.batches()
        return self

    def until(self, kind=None):
        """The frames up to the next of this kind, or else to the end of the process."""
        seen = Frames()
        while not (kind and seen and isinstance(seen[-1], kind)):
            assert not (kind and seen and isinstance(seen[-1], frames.TurnEnd)), seen
            if self.unread:
                seen.append(self.unread.pop(0))
                continue
            try:
                batch = self.do(anext(self.batches, None))
            except TimeoutError:
                pytest.fail(f"No {kind} came after {seen}")
            if batch is None:
                assert kind is None, seen
                break
            self.unread, self.cursor = list(batch.frames), batch.cursor
        return seen

    def send(self, text, *images):
        self.do(self.session.send(Turn(f"turn-{next(self._turns)}", text, images)))

    def turn(self, text="Go on.", *images):
        self.send(text, *images)
        return self.until(frames.TurnEnd)

    def detach(self):
        self.do(self.session.detach())
        self.do(self.batches.aclose())

    def stop(self):
        self.do(self.session.stop())
        return self.until()


async def pipe(reader, writer):
    with suppress(ConnectionError):
        while data := await reader.read(1 << 16):
            writer.write(data)
    writer.close()


@pytest.fixture
def chat(tmp_path, models):
    program("bwrap")
    home = tmp_path / ("a-long-name" * 12)
    (home / "workspace").mkdir(parents=True)
    models.answer = lambda request: (mcp if request.target == "/mcp" else models.reply)(request)
    runner = LocalRunner(home / "sessions", vyre_home=home, installs=INSTALLS)
    spec = SessionSpec(id="one", provider="", model="", workspace=str(home / "workspace"))
    loop, links = uvloop.new_event_loop(), []
    thread = Thread(target=loop.run_forever, daemon=True)
    thread.start()
    chat = Chat(runner, spec, loop)
    chat.home, chat.workspace = home, home / "workspace"

    async def forward(reader, writer):
        links.append(asyncio.current_task())
        replies, requests = await asyncio.open_connection("127.0.0.1", models.port)
        await asyncio.gather(pipe(reader, requests), pipe(replies, writer))

    async def close():
        await runner.erase(spec.id)
        server.close()
        await asyncio.gather(*links)
        await loop.shutdown_default_executor()

    server = chat.do(asyncio.start_unix_server(forward, sock=runner.listen(spec.id)))
    yield chat
    if chat.session:
        chat.detach()
    chat.do(close())
    loop.call_soon_threadsafe(loop.stop)
    thread.join()
    loop.close()
