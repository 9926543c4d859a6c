"""Chats with Vyre's own engine, through a real daemon and its model proxy."""

import json
import subprocess
import sys

import pytest

from tests.e2e.test_sessions import MAIL
from tests.harness.chats import MODEL_KEY, Chat, add_account, end_sessions, of_type, said
from tests.harness.models import Fail, Pause, Say, Tool, Write
from tests.harness.programs import program

ROUTES = {"anthropic": "messages", "responses": "responses", "chat": "completions"}


@pytest.mark.parametrize("api", ROUTES)
def test_it_edits_asks_to_send_and_hears_the_outcome_from_the_fallback(studio, api, monkeypatch):
    owner, models = studio.owner, studio.models
    add_account(owner, models, api, apis=[api], models=["main"], fallback_model="spare")
    chat = Chat(owner, provider="vyre", account=api)
    models.script(
        Write("notes.txt", "Hello\n"),
        Tool("edit_file", path="notes.txt", old="Hello", new="Goodbye"),
        Tool("gate_request", via="mailbox", **MAIL),
        Say("It waits for you."),
    )
    frames = chat.turn("Write notes and mail them.")

    assert (said(frames), of_type(frames, "notice")) == ("It waits for you.", [])
    assert "-Hello\n+Goodbye" in of_type(frames, "tool_end")[1]["output"]
    assert [file["path"] for file in of_type(frames, "changes")[0]["files"]] == ["notes.txt"]
    request = models.prompts[-1]
    assert request.target.endswith(ROUTES[api]) and request.json["model"] == "main"
    assert request.headers["Authorization"] == f"Bearer {MODEL_KEY}"

    (card,) = of_type(frames, "hold")
    models.script(Fail(529, times=3), Say("It went out."))
    assert owner.approve(owner.call("gate.get", id=card["id"]))["state"] == "done"
    frames = chat.finish()
    assert said(frames) == "It went out."
    assert "spare, takes over" in of_type(frames, "notice")[-1]["message"]
    assert f"({card['id']}) was approved, and is done" in models.heard

    def short_of_room(request):
        if "endless" in json.dumps(request.json):
            return 400, {"error": {"message": "This exceeds the available context size."}}
        return models.reply(request)

    monkeypatch.setattr(models, "answer", short_of_room)
    (error,) = of_type(chat.turn("An endless message.", "failed"), "error")
    assert error["cause"] == "context"
    assert said(chat.turn("A short one.")) == "Done."


def test_it_outlives_a_killed_daemon_and_the_cut_reply_is_shown_once(daemon, owner, models):
    program("bwrap")
    daemon.cleanup.callback(end_sessions, daemon)
    add_account(owner, models)
    chat = Chat(owner, provider=None)  # With no other installed, it is the default.
    models.script(Say("Begun ", Pause()), Tool("gate_list"), Say("Begun again."))
    chat.call("send", text="Go.")
    (begun,) = of_type(chat.until("text"), "text")

    daemon.kill()
    daemon.start()

    frames = chat.finish()
    assert [frame["blocks"] for frame in of_type(frames, "retract")] == [[begun["block"]]]
    assert [end["failed"] for end in of_type(frames, "tool_end")] == [False]
    assert said(frames) == "Begun again."


def test_the_daemons_side_never_loads_the_engine_or_its_libraries():
    script = (
        "import sys; from vyre_adapters.sessions import engine, interface, local;"
        "engine.launch(interface.SessionSpec(id='a', provider='vyre', model='m', workspace=''));"
        "print(sys.modules.keys() & {'vyre_engine', 'acp', 'pydantic_ai', 'openai', 'anthropic'})"
    )
    assert subprocess.check_output([sys.executable, "-c", script]) == b"set()\n"
