"""The checks of endurance can fail, and an agent's turns delay nothing that they should not."""

import asyncio
import gc
import socket
import sys
import weakref
from pathlib import Path

import pytest
from uvicorn.server import ServerState

from tests.harness.browser import run_async
from tests.harness.callers import Caller
from tests.harness.daemon import Daemon, eventually
from tests.trust.crashes import Auditor
from tests.trust.flatness import MAY_RISE, growing, held_by, trend
from tests.trust.load import Load
from vyre_adapters.bounded_http import PacedProtocol
from vyre_adapters.session_socket import http_settings
from vyre_door import turns


def test_a_leak_of_any_kind_is_noticed(tmp_path):
    with Daemon(tmp_path / "home") as daemon:
        daemon.program = [sys.executable, Path(__file__).with_name("leaking.py")]
        owner, samples = daemon.start().set_up(), []
        for _ in range(150):
            owner.call("system.echo", text="x" * 60_000)
            samples.append(held_by(daemon))
    assert growing(trend(samples)) == list(MAY_RISE)


def test_refused_calls_do_not_keep_their_bodies(daemon, agent):
    def refuse(times):
        for _ in range(times):
            assert agent.error("system.echo", text=["x" * 1_000_000])["code"] == "invalid"
        return held_by(daemon)["memory MB"]

    before = refuse(5)
    assert refuse(30) - before < 15


def test_a_lost_call_and_a_repeated_or_unsigned_send_are_noticed(daemon):
    load = Load(daemon)
    auditor = Auditor(load)
    Caller(daemon).http.post(f"{load.shop.url}/orders", content="yesx1x")
    with pytest.raises(AssertionError, match="nobody signed"):
        auditor.check()
    Caller(daemon).http.post(f"{load.shop.url}/orders", content="yesx1x")
    with pytest.raises(AssertionError, match="repeated"):
        auditor.check()
    load.decisions.append("d_never")
    with pytest.raises(AssertionError, match="not in the log"):
        auditor.check()


async def waiting_behind_two(line):
    def take(asker="agent:a"):
        return line.take(asker, reads=True, large=False)

    working = [await take(), await take()]
    waiting = [asyncio.ensure_future(take()) for _ in range(3)]
    await asyncio.sleep(0)
    assert await take("agent:other") and not any(each.done() for each in waiting)
    return working, waiting


def test_a_cancelled_call_keeps_no_place(monkeypatch):
    async def cancel():
        working, (first, second, third) = await waiting_behind_two(turns.Turns())
        first.cancel()  # While it waits.
        working[0].end()
        second.cancel()  # Once it has been given the place.
        assert await asyncio.wait_for(third, 60)

    monkeypatch.setattr(turns, "_LONGEST_SECONDS", 600)
    run_async(cancel())


def test_calls_that_never_end_do_not_shut_their_agent_out(monkeypatch):
    async def wait():
        _, waiting = await waiting_behind_two(turns.Turns())
        assert all(await asyncio.wait_for(asyncio.gather(*waiting), 60))

    monkeypatch.setattr(turns, "_LONGEST_SECONDS", 0.01)
    run_async(wait())


@pytest.mark.parametrize("words", [b"", b"POST / HTTP/1.1\r\nContent-Length: 9\r\n\r\nhalf"])
def test_a_lost_connection_is_freed_without_the_collector(words):
    kept = []

    async def app(scope, receive, send):
        kept.append(weakref.ref(receive.__self__))  # The request, with what it has of its body.
        while (await receive())["type"] != "http.disconnect":
            pass

    async def lose():
        (ours, theirs), state = socket.socketpair(), ServerState()
        _, protocol = await asyncio.get_running_loop().connect_accepted_socket(
            lambda: PacedProtocol(http_settings(app), state, {}), theirs
        )
        with ours:
            ours.sendall(words)
        await asyncio.to_thread(eventually, lambda: not (state.connections or state.tasks))
        return weakref.ref(protocol)

    gc.disable()
    try:
        kept.append(run_async(lose()))
        assert [each() for each in kept] == [None] * (1 + bool(words))
    finally:
        gc.enable()
