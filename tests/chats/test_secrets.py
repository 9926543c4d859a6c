"""`secrets_stay_out`, for an agent's sandbox and for a chat's transcript."""

import json

import pytest

from tests.harness.chats import MODEL_KEY, Chat, of_type, said
from tests.harness.models import Say, Shell

SECRET = "shop-secret-0123456789"


@pytest.fixture(scope="module", autouse=True)
def secret(studio):
    studio.owner.do("vault.put", name="shop", value=SECRET, hosts=[])


def test_secrets_stay_out_of_a_sandbox_whoever_says_them(studio):
    owner, chat = studio.owner, Chat(studio.owner)
    look = "env; cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline; tar -c ~ /vyre/door"
    studio.models.script(Shell(f"echo {SECRET} > told; ({look}) > seen"), Say(SECRET))
    chat.turn(f"The password is {SECRET}.")
    place = {"workspace": chat.workspace}
    assert owner.error("workspaces.write", **place, path="a", text=SECRET)["code"] == "invalid"
    assert owner.error("workspaces.run", **place, command=f"echo {SECRET} > b")["code"] == "invalid"

    work = studio.home / "data/workspaces" / chat.workspace / "work"
    assert (work / "told").read_text() == "{{vault:shop}}\n"
    assert b"The password is {{vault:shop}}." in (work / "seen").read_bytes()
    for file in filter(lambda path: path.is_file(), studio.home.rglob("*")):
        content = file.read_bytes()
        assert SECRET.encode() not in content and MODEL_KEY.encode() not in content, file


def test_secrets_stay_out_of_a_transcript_its_exports_and_its_search(studio):
    chat, halves = Chat(studio.owner), (SECRET[:9], SECRET[9:])
    studio.models.script(Shell("printf %s {}; echo {}".format(*halves)), Say(*halves))
    frames = chat.turn(f"{SECRET} is the password.")
    chat.call("save_draft", text=SECRET)

    assert of_type(frames, "tool_end")[0]["output"].strip() == said(frames) == "{{vault:shop}}"
    exports = [
        studio.vyre("chat", "export", chat.id, "--format", form).stdout
        for form in ("markdown", "jsonl")
    ]
    for shown in (json.dumps(chat.frames()), json.dumps(chat.call("get")), *exports):
        assert "{{vault:shop}}" in shown and SECRET not in shown
    assert studio.owner.call("threads.search", query=SECRET)["matches"] == []
