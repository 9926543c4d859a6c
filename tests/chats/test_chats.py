"""Chats through their tools, with the real Claude Code."""

import base64
import json
import subprocess

import pytest

from tests.harness.chats import Chat, of_type, said
from tests.harness.daemon import eventually
from tests.harness.files import put
from tests.harness.models import Pause, Say, Shell, Tool
from tests.harness.team import invite

MAIL = {"via": "mailbox", "to": ["client@example.com"], "text": "Here.", "reason": "Asked"}
PNG = base64.b64decode(
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg=="
)


@pytest.fixture(scope="module")
def teammate(studio):
    return invite(studio.owner)


def paused(chat, models, *later):
    """Starts an answer, and leaves it half said."""
    pause = Pause()
    models.script(Say("Half. ", pause, "Never."), *later)
    chat.call("send", text="Begin.")
    chat.until("text")
    return pause


def awake(chat):
    return chat.call("get")["agents"][0]["awake"]


def test_messages_wait_their_turn_and_one_can_be_taken_back(studio):
    chat = Chat(studio.owner)
    paused(chat, studio.models, Say("Second."))
    for text in ("Dropped message", "Kept message"):
        chat.call("send", text=text)
    chat.call("unqueue", message=chat.until("queued")[-1]["id"])
    assert studio.owner.error("threads.switch", id=chat.id, model="opus")["code"] == "conflict"

    assert chat.call("interrupt") == {"stopped": True}

    chat.finish("interrupted")
    assert said(chat.finish()) == "Second."
    assert "Kept message" in studio.models.heard and "Dropped message" not in studio.models.heard
    assert [frame["text"] for frame in of_type(chat.frames(), "message")] == [
        "Begin.",
        "Kept message",
    ]
    assert chat.call("interrupt") == {"stopped": False}


def test_a_chat_reads_its_persons_files_and_a_teammate_in_it_cannot(studio, teammate):
    owner, models = studio.owner, studio.models
    chat = Chat(owner)
    own, hidden = (
        put(owner, f"{word}.txt", word[::-1].encode())["id"] for word in ("plum", "kiwi")
    )
    models.script(Tool("files_read", id=own), Say("Read."))
    chat.turn("Read it.")
    assert "mulp" in models.heard
    owner.do("threads.share", id=chat.id, person=teammate.id)
    models.script(Tool("files_read", id=hidden), Say("Refused."))
    teammate.call("threads.send", id=chat.id, text="Read the other.")
    assert said(chat.finish()) == "Refused."
    assert "iwik" not in models.heard


def test_only_a_persons_mention_picks_who_answers_and_each_agent_hears_the_other(studio):
    chat, models = Chat(studio.owner), studio.models
    chat.call("add_agent", name="Critic", provider="claude", instructions="Find the flaw.")
    models.script(Say("Draft one. @critic, look."), Say("Too short."), Say("Longer."))

    first = chat.turn("Write to me@critic.example about `@critic`.")
    assert chat.call("get")["state"] == "idle"
    second = chat.turn("What do you think, @Critic?")
    assert "Draft one." in models.heard and "Find the flaw." in models.heard
    third = chat.turn("Again.")

    speakers = [of_type(frames, "turn_start")[0]["agent"] for frames in (first, second, third)]
    assert speakers == ["claude", "critic", "claude"]
    assert (models.heard.count("Too short."), models.heard.count("Draft one.")) == (1, 1)
    chat.call("send", text="@critic @claude both")
    assert [of_type(chat.finish(), "turn_start")[0]["agent"] for _ in "12"] == ["critic", "claude"]
    assert [agent["name"] for agent in chat.call("remove_agent", name="critic")["agents"]] == [
        "claude"
    ]


def test_another_model_resumes_the_same_conversation(studio):
    chat, models = Chat(studio.owner), studio.models
    chat.turn("Remember the heron.")
    chat.call("switch", model="another-model")
    chat.turn("Go on.")
    assert models.prompts[-1].json["model"] == "another-model"
    assert models.heard.count("Remember the heron.") == 1


def test_an_image_is_shown_to_the_model_and_any_file_is_in_its_workspace(studio):
    chat, owner = Chat(studio.owner), studio.owner

    def attach(name, content):
        arguments = {"args": json.dumps({"id": chat.id, "name": name})}
        return owner.http.post("/v1/upload/threads.attach", params=arguments, content=content)

    given = {"dot.png": PNG, "not an image.png": b"a,b\r\n1,2\r\n"}
    files = [attach(*file).json()["result"] for file in given.items()]
    studio.models.script(Shell(f"cat '{files[1]['path']}'"))

    frames = chat.turn("", files=[file["id"] for file in files])

    assert studio.models.heard.count('"type": "image"') == 1
    assert "1,2" in of_type(frames, "tool_end")[0]["output"]
    assert owner.post("threads.file", {"id": chat.id, "file": files[0]["id"]}).content == PNG
    other = Chat(owner).id
    assert owner.error("threads.send", id=other, files=[files[0]["id"]])["code"] == "not_found"
    assert attach("../up.txt", b"x").json()["error"]["message"].startswith("name: ")
    assert owner.error("threads.send", id=chat.id, text=" \n")["message"].startswith("text: ")


def test_a_chat_is_searched_exported_archived_and_erased_with_all_that_it_held(studio, teammate):
    chat, owner = Chat(studio.owner), studio.owner
    studio.models.script(Say("The ca", "fé opens at ", "nine."))
    chat.turn("Where is Zanzibar?")

    def found(person, query):
        return [
            (m["id"], m["speaker"]) for m in person.call("threads.search", query=query)["matches"]
        ]

    assert found(owner, "cafe OPEN") == [(chat.id, "@claude")]
    assert found(owner, '"zanzibar" (*') == [(chat.id, "Owner")]
    assert found(teammate, "zanzibar") == []
    exported = owner.post("threads.export", {"id": chat.id}).text
    assert exported.endswith(
        "## Owner\n\nWhere is Zanzibar?\n\n## @claude\n\nThe café opens at nine.\n"
    )
    lines = owner.post("threads.export", {"id": chat.id, "format": "jsonl"}).text.splitlines()
    assert list(map(json.loads, lines)) == chat.frames()
    assert "Zanzibar" not in json.dumps(owner.events())
    chat.call("update", title="Trip", archived=True)
    assert chat.id not in [one["id"] for one in owner.call("threads.list")["threads"]]
    assert [one["title"] for one in owner.call("threads.list", archived=True)["threads"]] == [
        "Trip"
    ]
    (session,) = chat.call("get")["sessions"]
    home = studio.home / "sessions" / session.partition(":")[2] / "home"
    subprocess.run(["mkdir", "-p", "a/" * 1500], cwd=home, check=True)  # Too deep for rmtree.

    try:
        owner.do("threads.erase", id=chat.id)
        eventually(lambda: not home.parent.exists())
    finally:  # pytest could not remove them either.
        subprocess.run(["rm", "-rf", home], check=True)

    assert owner.error("threads.get", id=chat.id)["code"] == "not_found"
    assert found(owner, "zanzibar") == []
    eventually(lambda: not owner.post("workspaces.files", {"workspace": chat.workspace}).is_success)


def test_a_turns_changes_leave_out_what_a_person_edited_before_it(studio):
    chat = Chat(studio.owner)
    studio.owner.call("workspaces.write", workspace=chat.workspace, path="mine.txt", text="Mine")
    assert of_type(chat.turn("Only talk."), "changes") == []
    studio.models.script(Shell("touch theirs.txt"))
    (changes,) = of_type(chat.turn("Now work."), "changes")
    assert [file["path"] for file in changes["files"]] == ["theirs.txt"]


def test_a_list_pages_through_every_chat_once(studio):
    person = invite(studio.owner, name="Lister")
    made, seen, cursor = [Chat(person).id for _ in range(3)], [], None
    for _ in range(2):
        page = person.call("threads.list", limit=2, cursor=cursor)
        seen, cursor = seen + [one["id"] for one in page["threads"]], page["cursor"]
    assert (seen, cursor) == (made[::-1], None)


def test_a_shared_chat_acts_with_its_author_and_closes_when_the_share_ends(studio, teammate):
    owner, models, chat = studio.owner, studio.models, Chat(studio.owner)
    chat.call("save_draft", text="Only mine")
    assert teammate.error("threads.get", id=chat.id)["code"] == "not_found"
    owner.do("threads.share", id=chat.id, person="member", access="read")
    theirs = Chat(teammate, chat.id)
    assert (theirs.facts["draft"], chat.call("get")["draft"]) == ("", "Only mine")
    for tool in ("threads.send", "threads.shell", "threads.interrupt"):
        assert teammate.error(tool, id=chat.id)["code"] == "not_found"

    owner.do("threads.share", id=chat.id, person=teammate.id)
    models.script(Tool("gate_request", **MAIL))
    (card,) = of_type(theirs.turn("Send it."), "hold")

    hold = teammate.call("gate.get", id=card["id"])
    assert [link["name"] for link in hold["chain"]] == [
        "Member",
        "Owner",
        "Chat agent",
        "Claude Code",
    ]
    teammate.call("gate.reject", id=card["id"], note="Wrong client")
    theirs.finish()
    assert "was rejected" in models.heard and "Wrong client" in models.heard
    for tool, more in (("share", {"person": owner.id}), ("update", {}), ("erase", {})):
        assert teammate.error(f"threads.{tool}", id=chat.id, **more)["code"] == "not_found"

    paused(theirs, models)
    chat.read = theirs.read
    with teammate.stream("threads.follow", id=chat.id, after=theirs.read) as stream:
        with teammate.stream("threads.shell", id=chat.id, command="sleep 100") as terminal:
            assert "terminal" in next(terminal)
            chat.call("unshare", person=teammate.id)
            assert all("code" in item for item in terminal)
        assert list(stream) == []
    assert "may no longer work" in of_type(chat.finish("interrupted"), "error")[0]["message"]
    assert teammate.error("workspaces.files", workspace=chat.workspace)["code"] == "not_found"
    assert said(chat.turn("Just me.")) == "Done."


def test_a_share_does_not_open_a_project_to_somebody_with_no_seat_in_it(studio, teammate):
    project = studio.owner.call("projects.add", name="private")["id"]
    chat = Chat(studio.owner, project=project)
    studio.owner.do("threads.share", id=chat.id, person=teammate.id)
    before = len(studio.models.prompts)
    assert of_type(Chat(teammate, chat.id).turn("Show me the files.", "failed"), "error")
    assert teammate.error("threads.shell", id=chat.id)["code"] == "not_found"
    assert len(studio.models.prompts) == before


def test_a_pause_or_a_revoked_agent_ends_a_session_at_once(studio):
    owner, chat = studio.owner, Chat(studio.owner)
    paused(chat, studio.models)
    owner.call("system.pause")
    assert "paused" in of_type(chat.finish("interrupted"), "error")[0]["message"]
    eventually(lambda: not awake(chat))
    assert "paused" in of_type(chat.turn("Hello?", "failed"), "error")[0]["message"]
    owner.do("system.resume")

    paused(chat, studio.models)
    owner.call("keys.revoke", agent="Chat agent")
    chat.finish("interrupted")
    eventually(lambda: not awake(chat))
    assert said(chat.turn("Anew.")) == "Done."


def test_a_program_that_ignores_a_pause_gets_no_time_to_go_on(studio):
    owner, stubborn = studio.owner, "touch begun; cat > /dev/null; touch went-on; sleep 60"
    owner.do("providers.add_program", name="stubborn", command=["sh", "-c", stubborn], model="m")
    chat = Chat(owner, provider="stubborn")
    chat.call("send", text="Go.")
    folder = studio.home / "data/workspaces" / chat.workspace / "work"
    eventually((folder / "begun").exists)

    owner.call("system.pause")

    chat.until("turn_end")
    eventually(lambda: not awake(chat))
    owner.do("system.resume")
    assert not (folder / "went-on").exists()


def test_a_missing_or_crashed_provider_gives_a_clear_line_and_the_chat_is_whole(studio):
    owner, command = studio.owner, ["sh", "-c", "echo out of memory >&2; exit 3"]
    owner.do("providers.add_program", name="broken", command=command, model="m")
    chat = Chat(owner, provider="broken")
    assert "out of memory" in json.dumps(of_type(chat.turn("First words.", "failed"), "error"))
    owner.call("providers.remove_program", name="broken")
    assert "Choose another" in of_type(chat.turn("More.", "failed"), "error")[0]["message"]

    chat.call("switch", provider="claude")

    assert said(chat.turn("Now?")) == "Done." and "First words." in studio.models.heard
    assert [frame["n"] for frame in chat.frames()] == list(range(1, chat.read + 1))


def test_the_cli_chats_and_opens_a_terminal_in_the_sandbox(studio):
    studio.models.script(Shell("echo made > file.txt"), Say("Made \x1b[2Jit."))
    done = studio.vyre("chat", "new", "Make a file.", "-p", "claude")
    assert done.stdout == "Made <U+001B>[2Jit.\n" and "Changed: file.txt" in done.stderr
    (chat,) = json.loads(studio.vyre("chat", "list", "-L1", "--json").stdout)["threads"]
    assert "> Make a file." in studio.vyre("chat", "show").stdout
    lines = studio.vyre(
        "chat", "send", chat["id"], "-", "--json", stdin="More."
    ).stdout.splitlines()
    assert json.loads(lines[-1])["outcome"] == "done"

    typed = studio.vyre("shell", stdin="cat file.txt; tty; hostname; exit 4\n", check=False)

    assert typed.returncode == 4, typed.stderr
    assert "made\n" in typed.stdout and "/dev/" in typed.stdout and "sandbox\n" in typed.stdout
    assert "2" in studio.vyre("shell", chat["id"], "-c", "echo $((1 + 1))").stdout
    studio.vyre("chat", "rename", chat["id"], "Known by its title")
    assert "made" in studio.vyre("shell", "known by its title", "-c", "cat file.txt").stdout
