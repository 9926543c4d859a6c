"""The first word of Vyre's own engine in a real chat, cold and warm, and in a long conversation."""

import time
from collections.abc import Iterator
from pathlib import Path
from statistics import median

from bench.kit import Row
from tests.harness.chats import Chat, add_account, install_providers
from tests.harness.daemon import Daemon
from tests.harness.models import Models, Shell

STEPS, TURNS = 100, 15


def first_words(chat: Chat) -> list[float]:
    """The seconds from sending to the first word, for each of a few turns."""
    taken = []
    for _ in range(TURNS):
        with chat.person.stream("threads.follow", id=chat.id, after=chat.read) as frames:
            start = time.perf_counter()
            chat.call("send", text="Hello.")
            chat.read = next(frame for frame in frames if frame["type"] == "text")["n"]
            taken.append(time.perf_counter() - start)
        chat.finish()
    return taken


def rows(folder: Path) -> Iterator[Row]:
    with Models() as models, Daemon(folder / "home").start() as daemon:
        owner = daemon.set_up()
        install_providers(daemon, "claude")
        add_account(owner, models)
        Chat(owner).turn("Hello.")  # The daemon loads what every chat needs.
        claude = first_words(Chat(owner))
        for api in ("anthropic", "responses", "chat"):
            add_account(owner, models, api, apis=[api])
            chat = Chat(owner, provider="vyre", account=api)
            ours = first_words(chat)
            cold = 1000 * ours[0], "ms", "Claude Code", 1000 * claude[0]
            yield Row(f"The engine's first word on {api}, cold", *cold)
            warm = 1000 * median(ours[3:]), "ms", "Claude Code", 1000 * median(claude[3:])
            yield Row(f"The engine's first word on {api}, warm", *warm)

            models.script(*(Shell(f"seq {step} {step + 500}") for step in range(STEPS)))
            chat = Chat(owner, provider="vyre", account=api)
            chat.turn("Count.")
            long = 1000 * median(first_words(chat))
            yield Row(f"The engine's first word on {api}, after {STEPS} commands", long, "ms")
