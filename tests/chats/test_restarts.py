"""What a chat keeps when the daemon, or the whole machine, goes away."""

import os
import signal
from pathlib import Path

from playwright.sync_api import expect

from tests.harness.chats import Chat, add_account, install_providers, of_type, said
from tests.harness.daemon import eventually
from tests.harness.models import Pause, Say, Shell, Tool


def keepers_of(daemon):
    """The processes that keep this daemon's sessions."""
    found = []
    for command in Path("/proc").glob("[0-9]*/cmdline"):
        try:
            words = command.read_bytes().split(b"\0")
        except OSError:
            continue
        if any(word.startswith(bytes(daemon.home / "sessions")) for word in words):
            found.append(int(command.parent.name))
    return found


def test_a_question_and_a_queued_message_wait_through_a_crash(daemon, owner, models):
    install_providers(daemon, "claude")
    add_account(owner, models)
    chat = Chat(owner, ask_first=True)
    options = [{"label": label, "description": label} for label in ("Red", "Blue")]
    which = {"question": "Which?", "header": "Colour", "options": options, "multiSelect": False}
    models.script(
        *(Shell("touch allowed"), Shell("touch refused")),
        *(Tool("AskUserQuestion", questions=[which]), Say("Painted."), Say("Queued one.")),
    )
    chat.call("send", text="Paint.")
    asked = chat.until("question")[-1]
    chat.call("send", text="And then?")

    daemon.kill()
    daemon.start()

    (waiting,) = owner.call("threads.questions")["questions"]
    assert (waiting["id"], waiting["title"]) == (asked["id"], "touch allowed")
    chat.call("answer", question=asked["id"])
    chat.call("answer", question=chat.until("question")[-1]["id"], allow=False)
    last = chat.until("question")[-1]["id"]
    assert owner.error("threads.answer", id=chat.id, question=asked["id"])["code"] == "conflict"
    assert "written.1" in owner.error("threads.answer", id=chat.id, question=last)["message"]
    chat.call("answer", question=last, written={"1": "Turquoise"})
    frames = chat.finish()
    assert [file["path"] for file in of_type(frames, "changes")[0]["files"]] == ["allowed"]
    assert said(chat.finish()) == "Queued one." and "Turquoise" in models.heard
    assert owner.call("threads.questions")["questions"] == []


def test_a_turn_ends_well_when_the_daemon_is_killed_while_its_reply_streams(
    daemon, owner, models, browsers
):
    install_providers(daemon, "claude")
    add_account(owner, models)
    chat = Chat(owner)
    models.script(Say("Cut. ", Pause()), Say("Whole."))
    page = browsers.signed_in(owner, f"/chats/{chat.id}")
    chat.call("send", text="Go.")
    before = chat.until("text")
    expect(page.locator(".chat-text")).to_have_text(["Cut."])

    daemon.kill()
    daemon.start()

    after = chat.finish()
    assert said(after) == "Whole." and chat.frames() == before + after
    expect(page.locator("#chat-log")).to_have_attribute("data-drawn", str(chat.read))
    expect(page.locator(".chat-text")).to_have_text(["Whole."])
    page.reload()
    expect(page.locator(".chat-text")).to_have_text(["Whole."])


def test_a_chat_resumes_after_a_reboot_and_repeats_no_turn(daemon, owner, models):
    install_providers(daemon, "claude")
    add_account(owner, models)
    chat = Chat(owner)
    chat.turn("Remember the heron.")
    models.script(Say("Half. ", Pause()))
    chat.call("send", text="Go on.")
    chat.until("text")

    daemon.kill()
    for keeper in keepers_of(daemon):
        os.kill(keeper, signal.SIGKILL)
    eventually(lambda: not keepers_of(daemon))
    prompts = len(models.prompts)
    daemon.start()

    assert "restarted" in of_type(chat.finish("failed"), "error")[0]["message"]
    assert len(models.prompts) == prompts
    assert said(chat.turn("Still there?")) == "Done." and "Remember the heron." in models.heard
    owner.do("threads.erase", id=chat.id)
    eventually(lambda: not keepers_of(daemon))


def test_a_provider_that_is_not_installed_names_the_command_that_installs_it(daemon, owner, models):
    assert "vyre providers add" in owner.error("threads.add")["message"]
    add_account(owner, models)
    failed = daemon.vyre("chat", "new", "--provider", "claude", "Hello.", check=False)
    assert failed.returncode == 1 and "vyre providers install claude" in failed.stderr
    for names in (["gemini"], []):
        assert "Choose from" in daemon.vyre("providers", "install", *names, check=False).stderr
