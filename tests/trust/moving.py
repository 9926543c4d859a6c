"""A whole Space is backed up while it works, and restored at another path."""

import json
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from itertools import count

from tests.harness.chats import Chat, install_providers, said
from tests.harness.daemon import Daemon
from tests.harness.files import fetch, put
from tests.harness.models import Say, Shell
from tests.trust.contents import contents


def back_up_while_busy(space, folder):
    """Gives the backup and its key's file. The member uploads files all the while."""
    backup, key, stop = folder / "backup.age", folder / "key.txt", threading.Event()
    held = json.loads(space.vyre("backup", "setup", "--key-file", key, "--json").stdout)["held"]
    assert space.owner.approve(held)["state"] == "done"

    def upload():
        for number in count():
            put(space.member, f"busy-{number}.txt", f"busy-{number}.txt".encode())
            if stop.wait(0.01):
                return

    with ThreadPoolExecutor(1) as thread:
        busy = thread.submit(upload)
        try:
            space.vyre("backup", "-o", backup)
        finally:
            stop.set()
        busy.result()
    return backup, key


def move(space, folder):
    owner, things = space.owner, vars(space.things)
    before, history = contents(owner, things), owner.events()
    backup, key = back_up_while_busy(space, folder)
    space.stop()

    with Daemon(folder / "another place" / "vyre") as there:
        there.vyre("restore", backup, "--key-file", key)
        for part in ("data", "keys"):
            shutil.rmtree(space.home / part)
        there.port = space.port  # So that its callers find it.
        there.start()
        assert owner.error("system.status")["code"] == "unauthenticated"
        owner.sign_in()

        assert contents(owner, things) == before
        assert owner.events()[: len(history)] == history
        assert "restored from a backup" in owner.events("log.epoch")[0]["data"]["why"]
        there.vyre("log", "verify")

        assert owner.call("gate.get", id=things["holds"]["mail"]["id"])["state"] == "unknown"
        assert space.assistant.error("shop.order", id="7")["code"] == "unavailable"
        owner.do("system.resume")
        space.member.sign_in()
        busy = [f for f in space.member.call("files.list")["files"] if "busy" in f["name"]]
        assert busy and all(fetch(space.member, f["id"]) == f["name"].encode() for f in busy)
        space.assistant.call("shop.order", id="7")
        (order,) = (one for one in space.shop.requests if one.target == "/orders/7")
        assert order.headers["Authorization"] == "Bearer the-shop-token-0123"

        _go_on_with_the_chat(space, there)
    assert there.complaints() == []


def _go_on_with_the_chat(space, there):
    """The provider's own transcript has the earlier tool calls. A fresh start would not."""
    install_providers(there, "claude")
    chat = Chat(space.owner, space.things.chat)
    chat.read = chat.frames()[-1]["n"]
    space.models.script(
        Shell("git status --short; grep -c invoice src/totals.py"), Say("Still here.")
    )
    frames = chat.turn("Is the file still there?")
    assert said(frames) == "Still here."
    messages = space.models.prompts[-1].json["messages"]
    blocks = [b for m in messages if isinstance(m["content"], list) for b in m["content"]]
    commands = [block["input"].get("command") for block in blocks if block["type"] == "tool_use"]
    assert "wc -l src/*.py" in commands
    last = [block for block in blocks if block["type"] == "tool_result"][-1]
    assert not last.get("is_error") and "fatal" not in str(last)
