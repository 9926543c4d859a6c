"""An awake provider is handed its next turn while that turn is still being authorized."""

import asyncio
import threading

import pytest

from tests.harness.browser import run_async
from tests.harness.chats import Chat, add_account, of_type, said
from tests.harness.daemon import eventually
from vyre_kernel.contract import Chain
from vyre_modules.threads import sessions
from vyre_modules.threads.room import Room
from vyre_modules.threads.wire import Wire


def test_a_warm_turn_that_is_refused_reaches_no_model_and_the_chat_goes_on(studio):
    add_account(studio.owner, studio.models, "spare")
    chat = Chat(studio.owner, account="spare")
    assert [said(chat.turn(text)) for text in ("One.", "Two.")] == ["Done.", "Done."]
    prompts = len(studio.models.prompts)
    studio.owner.call("providers.remove", account="spare")

    (error,) = of_type(chat.turn("Three.", "failed"), "error")

    assert "Choose another" in error["message"] and len(studio.models.prompts) == prompts
    assert not chat.call("get")["agents"][0]["awake"]
    chat.call("switch", account="models")
    assert said(chat.turn("Four.")) == "Done." and "One." in studio.models.heard


def test_a_provider_that_outlived_the_daemon_is_shut_out_until_it_is_authorized(
    workshop, monkeypatch
):
    """The last daemon may have died between handing a turn over and deciding on it."""
    chat, recheck, was_open = Chat(workshop.owner), Room.recheck, []
    chat.turn("One.")

    async def watched(room):
        was_open.extend(live.wire.cleared.is_set() for live in room.lives.values())
        await recheck(room)

    monkeypatch.setattr(Room, "recheck", watched)
    workshop.restart()

    assert said(chat.turn("Two.")) == "Done."
    assert was_open == [False]


def test_a_pause_while_a_turn_is_undecided_sends_no_prompt_and_is_told_once(workshop, monkeypatch):
    owner, chat, spec_for = workshop.owner, Chat(workshop.owner), sessions.spec_for
    chat.turn("One.")
    prompts, reached, released = len(workshop.models.prompts), threading.Event(), threading.Event()

    async def slow(*arguments):
        reached.set()
        await asyncio.to_thread(released.wait, 60)
        return await spec_for(*arguments)

    monkeypatch.setattr(sessions, "spec_for", slow)
    chat.call("send", text="Two.")
    eventually(reached.is_set)
    owner.call("system.pause")
    eventually(lambda: not chat.call("get")["agents"][0]["awake"])
    released.set()

    (error,) = of_type(chat.until("turn_end"), "error")
    assert "paused" in error["message"] and len(workshop.models.prompts) == prompts
    owner.do("system.resume")
    assert said(chat.turn("Three.")) == "Done."


@pytest.mark.parametrize(("path", "cut"), [("/", False), ("/mcp", True)])
def test_a_shut_socket_answers_nothing_until_it_is_cleared_or_cut(path, cut):
    async def scenario():
        wire, sent = Wire(None, "chat", "workspace", Chain(())), asyncio.Queue()
        wire.cleared.clear()
        request = asyncio.create_task(
            wire({"type": "http", "method": "GET", "path": path}, None, sent.put)
        )
        for _ in range(10):
            await asyncio.sleep(0)
        assert sent.empty()
        (wire.cut if cut else wire.cleared.set)()
        await request
        assert sent.get_nowait()["status"] == 404

    run_async(scenario())
