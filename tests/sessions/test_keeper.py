import os
import select
import shutil
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import msgspec
import pytest

from vyre_adapters.sessions import attached, frames
from vyre_adapters.sessions.interface import MODEL_URL, AcpAgent, Answer, Image, Turn
from vyre_adapters.sessions.local import LocalRunner
from vyre_kernel.contract import Invalid, TooLarge, Unavailable

AGENT = AcpAgent(
    command=("python3", "/opt/agent.py", "{instructions}"),
    env={"SETTINGS": "{model} {model_url} {other}\n"},
    read_only={"/opt/agent.py": str(Path(__file__).with_name("agent.py"))},
)

DOOMED_DAEMON = """
import asyncio, os, pathlib, sys, msgspec
from vyre_adapters.sessions import interface, local

async def main(home, spec):
    runner = local.LocalRunner(home / "sessions", vyre_home=home, installs=home)
    session = await runner.open(msgspec.json.decode(spec, type=interface.SessionSpec), None)
    await session.send(interface.Turn("first", "count 20000"))
    await session.send(interface.Turn("second", "ask"))
    seen = 0
    async for batch in session.batches():
        seen += len(batch.frames)
        if seen > 5000:
            os.kill(os.getpid(), 9)
        print(msgspec.json.encode(batch).decode(), flush=True)

asyncio.run(main(pathlib.Path(sys.argv[1]), sys.argv[2]))
"""


@pytest.fixture
def chat(chat):
    chat.spec = msgspec.structs.replace(chat.spec, provider="own", agent=AGENT, ask_first=True)
    return chat


def tree(chat):
    """The ids of this chat's keeper and of all below it."""
    parents, found = {}, []
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            status = (process / "stat").read_text().rpartition(")")[2].split()
            parents[int(process.name)] = int(status[1])
            if bytes(chat.home / "sessions/one/keeper") in (process / "cmdline").read_bytes():
                found.append(int(process.name))
    for pid in found:
        found += [child for child, parent in parents.items() if parent == pid]
    return found


@pytest.fixture
def hanging(chat):
    """Gives the keeper's id, and a check that it and all that it started come to an end."""
    handles = []

    def all_ended():
        return all(select.select([handle], [], [], 15)[0] for handle in handles)

    def start():
        chat.open().send("hang")
        chat.until(frames.Text)
        pids = tree(chat)
        assert len(pids) >= 5
        handles.extend(map(os.pidfd_open, pids))
        return pids[0], all_ended

    yield start
    for handle in handles:
        os.close(handle)


def test_killing_the_daemon_loses_no_output_and_no_question(chat):
    command = [sys.executable, "-c", DOOMED_DAEMON, chat.home, msgspec.json.encode(chat.spec)]
    doomed = subprocess.run(command, capture_output=True)
    assert doomed.returncode == -signal.SIGKILL, doomed.stderr
    stored = [msgspec.json.decode(line) for line in doomed.stdout.splitlines()]
    before = "".join(frame.get("text", "") for batch in stored for frame in batch["frames"])
    assert chat.do(chat.runner.running()) == ["one"]

    chat.cursor = stored[-1]["cursor"]
    chat.open().do(chat.session.send(Turn("first", "count 20000")))
    assert before + chat.until(frames.TurnEnd).text == "".join(f"{n} " for n in range(20000))
    question = chat.until(frames.Question)[-1]
    chat.detach()
    chat.open()
    chat.do(chat.session.answer(Answer(question.id)))
    chat.do(chat.session.answer(Answer(question.id, allow=False)))
    assert chat.until(frames.TurnEnd).text == "yes"
    chat.stop()
    assert (chat.workspace / "turns").read_text() == "count\nask\n"


def test_a_batch_that_was_never_stored_comes_again_and_repeats_no_input(chat):
    chat.open().turn("count 1")
    stored = chat.cursor
    chat.send("count 2")
    chat.until(frames.TurnStart)
    chat.detach()
    chat.cursor, chat.unread = stored, []
    seen = chat.open().until(frames.TurnEnd)
    assert (seen[0], seen.text) == (frames.TurnStart("turn-2"), "0 1 ")
    chat.stop()
    assert (chat.workspace / "turns").read_text() == "count\ncount\n"


def test_a_full_spool_holds_the_program_back_and_drops_nothing(chat):
    chat.open().send("flood 64")
    seen = chat.until(frames.Text)
    chat.detach()
    select.select([], [], [], 1)
    assert not (chat.workspace / "flooded").exists()
    assert len(seen.text + chat.open().until(frames.TurnEnd).text) == 64 << 20


def test_stopping_leaves_no_process_even_if_the_program_ignores_it(chat, hanging):
    _, all_ended = hanging()
    assert chat.stop() == [frames.TurnEnd("turn-1", "interrupted")]
    assert all_ended() and chat.do(chat.runner.running()) == []


def test_the_tree_dies_with_its_keeper_and_the_turn_fails(chat, hanging):
    keeper, all_ended = hanging()
    os.kill(keeper, signal.SIGKILL)
    error, end = chat.until()
    assert (error.cause, end.outcome, all_ended()) == ("crashed", "failed", True)
    assert chat.open().turn("count 1").text == "0 "


def test_a_keeper_that_nobody_follows_ends_and_the_next_one_closes_its_turn(chat, hanging):
    home = chat.home
    chat.runner = LocalRunner(home / "sessions", vyre_home=home, installs=home, lonely_seconds=2)
    _, all_ended = hanging()
    chat.detach()
    assert all_ended()
    error, end = chat.open().until(frames.TurnEnd)
    assert (error.cause, end) == ("crashed", frames.TurnEnd("turn-1", "failed"))


def test_a_keeper_whose_home_is_gone_ends(chat, hanging):
    _, all_ended = hanging()
    chat.detach()
    shutil.rmtree(chat.home)
    assert all_ended()


def test_an_ignored_interrupt_does_not_hang(chat, hanging, monkeypatch):
    monkeypatch.setattr(attached, "INTERRUPT_SECONDS", 0.1)
    _, all_ended = hanging()
    chat.do(chat.session.interrupt())
    assert chat.until() == [frames.TurnEnd("turn-1", "interrupted")]
    assert all_ended()


@pytest.mark.parametrize(
    ("command", "text", "cause", "words"),
    [
        (AGENT.command, "crash", "crashed", "out of memory"),
        (AGENT.command, "overlong", "provider", "32 MB"),
        (("no-such-program",), "hello", "crashed", "not found"),
        (("sh", "-c", "cat > /tmp/ignored"), "hello", "stalled", "stopped answering"),
    ],
)
def test_a_broken_program_gives_a_clear_error(chat, monkeypatch, command, text, cause, words):
    if cause == "stalled":
        monkeypatch.setattr(attached, "START_SECONDS", 0.3)
    chat.open(agent=msgspec.structs.replace(AGENT, command=command)).send(text)
    seen = chat.until()
    error = seen.of(frames.Error)[0]
    assert (error.cause, words in error.message) == (cause, True), error
    assert seen.of(frames.TurnEnd) == [frames.TurnEnd("turn-1", "failed")]


def test_a_configured_agent_gets_its_settings_and_no_linked_file_of_the_host(chat):
    (chat.home / "key").write_text("the daemon's key")
    (chat.workspace / "AGENTS.md").symlink_to(chat.home / "key")
    chat.open(model="{key}", instructions="Be brief.")
    assert chat.turn("env").text == f"{{key}} {MODEL_URL} {{other}}\nBe brief."


def test_what_cannot_run_is_refused_with_the_cause(chat):
    with pytest.raises(TooLarge, match="24 MB"):
        chat.open().send("Look.", Image("image/png", "A" * (25 << 20)))
    chat.stop()
    chat.runner = LocalRunner(chat.home / "sessions", vyre_home=chat.home, installs=chat.home)
    with pytest.raises(Unavailable, match="vyre providers install codex"):
        chat.open(provider="codex", agent=None)
    with pytest.raises(Invalid, match="Choose from claude"):
        chat.open(provider="clod")
    with pytest.raises(Invalid, match="id"):
        chat.open(id="../one")


def test_a_cursor_behind_the_spool_is_reported_and_not_misread(chat):
    chat.open().turn("count 1")
    stale = chat.cursor
    chat.turn("count 1"), chat.turn("count 1")
    chat.detach()
    chat.cursor = stale
    chat.open().send("count 1")
    assert "output is missing" in chat.until().of(frames.Error)[0].message
