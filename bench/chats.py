"""A chat's first word beside the same CLI driven directly, and twenty chats that stream at once."""

import asyncio
import json
import os
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path
from statistics import median

from bench.kit import Row, memory, seconds
from tests.harness.chats import Chat, add_account, install_providers
from tests.harness.daemon import Daemon
from tests.harness.models import Models, Pause, Say
from tests.harness.providers import installed
from vyre_adapters import sandbox
from vyre_adapters.sessions import install, launches
from vyre_adapters.sessions.interface import SessionSpec

TURNS, CHATS = 15, 20
DELTAS_A_SECOND, STREAM_SECONDS = 50, 10


def first_words(chat: Chat) -> list[float]:
    times = []
    with chat.person.stream("threads.follow", id=chat.id) as frames:
        for _ in range(TURNS):
            start = time.perf_counter()
            chat.call("send", text="Hello.")
            next(frame for frame in frames if frame["type"] == "text")
            times.append(time.perf_counter() - start)
            next(frame for frame in frames if frame["type"] == "turn_end")
    return times


async def first_words_directly(folder: Path, models: Models) -> list[float]:
    """The sandbox only keeps it off the network. Its socket leads straight to the model."""

    async def pipe(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with suppress(ConnectionError):
            while data := await reader.read(1 << 16):
                writer.write(data)
        writer.close()

    async def forward(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        replies, requests = await asyncio.open_connection("127.0.0.1", models.port)
        with suppress(asyncio.CancelledError):
            await asyncio.gather(pipe(reader, requests), pipe(replies, writer))

    launch = launches.claude(
        SessionSpec(id="a", provider="claude", model="sonnet", workspace=""), ""
    )
    programs, program = install.located("claude", installed("claude"))
    server = await asyncio.start_unix_server(forward, sock=sandbox.listen(folder / "door"))
    (folder / "AGENTS.md").touch()
    shown = {launches.INSTALL: programs, launches.INSTRUCTIONS: folder / "AGENTS.md"}
    box = sandbox.Sandbox(
        vyre_home=folder / "home", door=folder / "door", read_only=shown, env=launch.env
    )
    cli, times = await sandbox.spawn(box, [program, *launch.arguments]), []
    turn = json.dumps({"type": "user", "message": {"role": "user", "content": "Hello."}})
    for _ in range(TURNS):
        start = time.perf_counter()
        cli.stdin.write(turn.encode() + b"\n")
        await cli.stdout.readuntil(b'"text_delta"')
        times.append(time.perf_counter() - start)
        await cli.stdout.readuntil(b'"type":"result"')
    await sandbox.end(cli)
    server.close()
    return times


class Beat(Pause):
    def hold(self) -> None:
        time.sleep(1 / DELTAS_A_SECOND)


def cpu_seconds(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def streaming(daemon: Daemon, chats: list[Chat], models: Models) -> Iterator[Row]:
    """Each chat has a reader, as if its page were open."""
    pid, go, deltas = daemon.process.pid, [Pause() for _ in chats], DELTAS_A_SECOND * STREAM_SECONDS
    models.script(*(Say(pause, *("words ", Beat()) * deltas) for pause in go))
    with ThreadPoolExecutor(len(chats)) as pool:
        answers = []
        for chat, pause in zip(chats, go, strict=True):
            answers.append(pool.submit(chat.turn, "Tell a story."))
            assert pause.reached.wait(60)
        before, start = cpu_seconds(pid), time.perf_counter()
        for pause in go:
            pause.release()
        for answer in answers:
            text = "".join(frame.get("text", "") for frame in answer.result()[1:])
            assert text.count("words ") == deltas
        used, took = cpu_seconds(pid) - before, time.perf_counter() - start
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
        ours, theirs = first_words(chat), asyncio.run(first_words_directly(folder, models))
        beside = "Claude Code driven directly"
        warm = 1000 * median(ours[3:]), "ms", beside, 1000 * median(theirs[3:])
        yield Row("First word of a warm turn", *warm, at_most=1.5)
        yield Row(
            "First word of the daemon's first chat", 1000 * ours[0], "ms", beside, 1000 * theirs[0]
        )

        chats = [Chat(owner) for _ in range(CHATS)]
        yield from streaming(daemon, chats, models)
        for tool, arguments in (
            ("threads.frames", {"id": chats[0].id}),
            ("threads.search", {"query": "words"}),
        ):
            yield Row(
                f"{tool} after that", 1000 * seconds(partial(owner.call, tool, **arguments)), "ms"
            )
