"""A chat goes on by itself when its provider has no conversation to resume."""

import json

import pytest

from tests.harness.chats import Chat, of_type, said
from tests.harness.daemon import eventually
from tests.harness.models import Pause, Say


@pytest.mark.parametrize("answered", [True, False], ids=["nothing saved", "ended while starting"])
def test_a_turn_after_an_early_end_goes_on_and_is_told_the_conversation_once(studio, answered):
    owner, models, chat = studio.owner, studio.models, Chat(studio.owner)

    def awake():
        return chat.call("get")["agents"][0]["awake"]

    models.script(Say("Half. ", Pause()))
    chat.call("send", text="Remember the word plum.")
    assert chat.until("text") if answered else eventually(awake)
    owner.call("system.pause")
    chat.until("turn_end")
    eventually(lambda: not awake())
    for saved in studio.home.glob("sessions/**/.claude/projects/*/*.jsonl"):
        saved.unlink()
    owner.do("system.resume")
    models.script(Say("Plum."))

    frames = chat.turn("What was the word?")

    assert (said(frames), of_type(frames, "error")) == ("Plum.", [])
    chat.turn("Thanks.")
    assert json.dumps(models.prompts[-1].json).count("Remember the word plum.") == 1
