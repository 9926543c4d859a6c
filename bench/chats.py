"""A chat's first word beside the same CLI driven directly, and twenty chats that stream at once."""

import asyncio
import json
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack, ExitStack, asynccontextmanager, closing, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import median

import httpx2

from bench.kit import Row, memory, processor_seconds, seconds
from tests.harness.chats import Chat, add_account, install_providers
from tests.harness.daemon import Daemon
from tests.harness.models import Models, Pause, Say, offered
from tests.harness.providers import installed
from tests.harness.service import Request
from vyre_adapters import sandbox
from vyre_adapters.sandbox import sockets
from vyre_adapters.sessions import install, launches
from vyre_adapters.sessions.interface import MCP_URL, SessionSpec

TURNS, WARMING, CHATS = 85, 5, 20
DELTAS_A_SECOND, STREAM_SECONDS = 50, 10
WRITING_SECONDS = 2  # From a chat's opening to its first message.
REST_SECONDS = 0.05  # What a CLI does after its turn must not fall on the next one's time.


Turn = Callable[[], Awaitable[float]]  # Gives the seconds until the first word.


def posted(chat: Chat, verb: str, **arguments: str) -> bytes:
    body = {"id": chat.id, **arguments}
    request = chat.person.http.build_request("POST", f"/v1/call/threads.{verb}", json=body)
    headers = b"".join(b"%b: %b\r\n" % header for header in request.headers.raw)
    return b"POST %b HTTP/1.1\r\n%b\r\n%b" % (request.url.raw_path, headers, request.content)


@asynccontextmanager
async def through_vyre(chat: Chat, port: int) -> AsyncIterator[Turn]:
    """Writes and reads bytes, as for the peer. An HTTP library's own time would count as Vyre's."""

    async def turn() -> float:
        start = time.perf_counter()
        sending.write(message)
        await frames.readuntil(b'"type":"text"')
        took = time.perf_counter() - start
        assert b" 200 OK" in await replies.readuntil(b'"turns"')
        await frames.readuntil(b'"outcome":"done"')
        return took

    message = posted(chat, "send", text="Hello.")
    replies, sending = await asyncio.open_connection("127.0.0.1", port)
    frames, following = await asyncio.open_connection("127.0.0.1", port)
    following.write(posted(chat, "follow"))
    await frames.readuntil(b"\r\n\r\n")
    with closing(sending), closing(following):
        yield turn


@asynccontextmanager
async def driven_directly(
    box: sandbox.Sandbox, instructions: Path, model: str, port: int
) -> AsyncIterator[Turn]:
    """The sandbox only keeps it off the network. Its socket leads straight to the model's port."""

    async def pipe(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with suppress(ConnectionError):
            while data := await reader.read(1 << 16):
                writer.write(data)
        writer.close()

    async def forward(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        replies, requests = await asyncio.open_connection("127.0.0.1", port)
        with suppress(asyncio.CancelledError):
            await asyncio.gather(pipe(reader, requests), pipe(replies, writer))

    async def turn() -> float:
        said = json.dumps({"type": "user", "message": {"role": "user", "content": "Hello."}})
        start = time.perf_counter()
        cli.stdin.write(said.encode() + b"\n")
        await cli.stdout.readuntil(b'"text_delta"')
        took = time.perf_counter() - start
        await cli.stdout.readuntil(b'"type":"result"')
        return took

    assert box.door
    launch = launches.claude(SessionSpec(id="a", provider="claude", model=model, workspace=""), "")
    programs, program = install.located("claude", installed("claude"))
    shown = {launches.INSTALL: programs, launches.INSTRUCTIONS: instructions}
    server = await asyncio.start_unix_server(forward, sock=sandbox.listen(box.door))
    box = replace(box, read_only=shown, env=launch.env)
    cli = await sandbox.spawn(box, [program, *launch.arguments])
    try:
        yield turn
    finally:
        await cli.end()
        server.close()


def lend_tools(session: Path, models: Models, request: Request) -> object:
    """Answers as the model, and passes a starting CLI's MCP requests to the chat's own socket."""
    if (request.method, request.target) != ("POST", "/mcp"):
        return models.reply(request)
    with (
        sockets.address(session / "door") as address,
        httpx2.Client(transport=httpx2.HTTPTransport(uds=address)) as client,
    ):
        reply = client.post(MCP_URL, content=request.body, headers=dict(request.headers))
    return reply.status_code, reply.content, {"Content-Type": "application/json"}


async def first_words(folder: Path, daemon: Daemon, chat: Chat, models: Models) -> list[Row]:
    """The peer is launched as the chat's CLI is. The bare one lacks Vyre's tools and words."""
    async with AsyncExitStack() as stack:
        ours = await stack.enter_async_context(through_vyre(chat, daemon.port))
        our_first, model = await ours(), chat.facts["agents"][0]["model"]
        our_tools, (session,) = offered(models.prompts[-1].json), daemon.home.glob("sessions/s_*")

        (folder / "AGENTS.md").touch()
        box = sandbox.Sandbox(vyre_home=daemon.home, door=folder / "bare")
        bare = await stack.enter_async_context(
            driven_directly(box, folder / "AGENTS.md", model, models.port)
        )
        bare_first = await bare()

        models.answer = partial(lend_tools, session, models)
        (folder / "peer-home").mkdir()
        (workspace,) = daemon.home.glob(f"**/{chat.workspace}/work")
        box = replace(box, door=folder / "peer", home=folder / "peer-home", workspace=workspace)
        peer = await stack.enter_async_context(
            driven_directly(box, session / "config/AGENTS.md", model, models.port)
        )
        await peer()
        assert offered(models.prompts[-1].json) == our_tools
        models.answer = models.reply

        times: dict[Turn, list[float]] = {ours: [], peer: [], bare: []}
        for _ in range(TURNS):
            for turn, taken in times.items():
                await asyncio.sleep(REST_SECONDS)
                taken.append(1000 * await turn())
    warm, same, without = (median(taken[WARMING:]) for taken in times.values())
    work, alone = "First word of a warm turn", "Claude Code driven directly, without Vyre's tools"
    return [
        Row(work, warm, "ms", "Claude Code driven directly, launched alike", same, at_most=1.5),
        Row(work, warm, "ms", alone, without),
        Row(
            f"First word of the daemon's first chat, sent {WRITING_SECONDS} s after it was opened",
            1000 * our_first,
            "ms",
            alone,
            1000 * bare_first,
        ),
    ]


class Beat(Pause):
    def hold(self) -> None:
        time.sleep(1 / DELTAS_A_SECOND)


def streaming(daemon: Daemon, chats: list[Chat], models: Models) -> Iterator[Row]:
    """Each chat has a reader, as if its page were open."""
    pid, go, deltas = daemon.process.pid, [Pause() for _ in chats], DELTAS_A_SECOND * STREAM_SECONDS
    models.script(*(Say(pause, *("words ", Beat()) * deltas) for pause in go))
    with ThreadPoolExecutor(len(chats)) as pool:
        answers = []
        for chat, pause in zip(chats, go, strict=True):
            answers.append(pool.submit(chat.turn, "Tell a story."))
            assert pause.reached.wait(60)
        before, start = processor_seconds(pid), time.perf_counter()
        for pause in go:
            pause.release()
        for answer in answers:
            text = "".join(frame.get("text", "") for frame in answer.result()[1:])
            assert text.count("words ") == deltas
        used, took = processor_seconds(pid) - before, time.perf_counter() - start
    work = f"{len(chats)} chats streaming {deltas / took:.0f} deltas/s each"
    yield Row(f"{work}: the daemon's CPU", 100 * used / took, "% of a core")
    yield Row(f"{work}: the daemon's memory", memory(pid), "MB")


def rows(folder: Path) -> Iterator[Row]:
    with ExitStack() as stack:
        models = stack.enter_context(Models())
        daemon = stack.enter_context(Daemon(folder / "home").start())
        owner = daemon.set_up()
        install_providers(daemon, "claude")
        add_account(owner, models)

        chat = Chat(owner)
        time.sleep(WRITING_SECONDS)
        yield from asyncio.run(first_words(folder, daemon, chat, models))

        chats = [Chat(owner) for _ in range(CHATS)]
        yield from streaming(daemon, chats, models)
        for tool, arguments in (
            ("threads.frames", {"id": chats[0].id}),
            ("threads.search", {"query": "words"}),
        ):
            yield Row(
                f"{tool} after that", 1000 * seconds(partial(owner.call, tool, **arguments)), "ms"
            )
