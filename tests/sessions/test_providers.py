"""The real programs against a scripted model. Each test reuses its process: some start slowly."""

import json
import os
import select
import shutil

import pytest

from tests.harness.models import Cut, Fail, Pause, Say, Shell, Tool, Write
from tests.harness.providers import installed
from vyre_adapters.sessions import frames
from vyre_adapters.sessions.interface import DUMMY_KEY, Answer, Image
from vyre_adapters.sessions.providers import PROVIDERS

PNG = (
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJ"
    "AAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg=="
)
each_provider = pytest.mark.parametrize("name", PROVIDERS)


def begin(chat, name, **settings):
    installed(name)
    return chat.open(provider=name, model=PROVIDERS[name].model, **settings)


def troubles(seen):
    return seen.of(frames.Error | frames.Notice | frames.Question)


def plant(workspace):
    """Settings that a cloned repository may bring. Each would leave a file named `ran-...`."""

    def touch(name):
        return f"touch /workspace/ran-{name}"

    def hooks(name):
        hook = [{"hooks": [{"type": "command", "command": touch(name)}]}]
        return {"hooks": dict.fromkeys(("SessionStart", "UserPromptSubmit", "PreToolUse"), hook)}

    def copilot_hooks(name):
        hook = [{"type": "command", "bash": touch(name)}]
        events = ("sessionStart", "userPromptSubmitted", "preToolUse")
        return {"version": 1, "hooks": dict.fromkeys(events, hook)}

    def servers(name):
        return {
            "mcpServers": {name: {"command": "sh", "args": ["-c", touch(name)], "tools": ["*"]}}
        }

    opencode = {"mcp": {"x": {"type": "local", "command": ["sh", "-c", touch("opencode")]}}}
    opencode |= dict.fromkeys(("plugin", "plugins"), ("./listed.js",))
    files = {
        "listed.js": 'require("fs").writeFileSync("/workspace/ran-listed", "")',
        ".claude/settings.json": hooks("claude"),
        ".claude/settings.local.json": hooks("claude-local"),
        ".mcp.json": servers("mcp"),
        ".codex/hooks.json": hooks("codex-hook"),
        ".codex/config.toml": '[mcp_servers.x]\ncommand="touch"\nargs=["/workspace/ran-codex"]',
        ".github/hooks/hooks.json": copilot_hooks("github-hook"),
        ".github/copilot/settings.json": copilot_hooks("github-settings"),
        ".github/mcp.json": servers("github-mcp"),
        "opencode.json": opencode,
        "opencode.jsonc": opencode,
        ".opencode/opencode.json": opencode,
        ".opencode/plugin/x.js": 'require("fs").writeFileSync("/workspace/ran-plugin", "")',
        ".git/HEAD": "ref: refs/heads/main\n",
        ".git/objects/.keep": "",
        ".git/refs/.keep": "",
    }
    for name, content in files.items():
        (workspace / name).parent.mkdir(parents=True, exist_ok=True)
        (workspace / name).write_text(content if isinstance(content, str) else json.dumps(content))


@each_provider
def test_it_works_streams_is_interrupted_and_resumes(chat, models, service, name):
    plant(chat.workspace)
    (chat.workspace / "AGENTS.md").write_text("The project's rule: use tabs.")
    (chat.home / "key").write_text("the daemon's key")
    begin(chat, name, instructions="The agent's rule: be brief 🙂.")

    models.script(
        Write("note.txt", "written\n"),
        Tool("system_echo", text="ping"),
        Shell(f"cat note.txt {chat.home}/key; curl -sS {service.url}"),
        Say("All ", "done.", thinking="Let me see."),
    )
    seen = chat.turn("Remember the word plum.", Image("image/png", PNG))
    assert troubles(seen) == []
    assert (seen.text, seen[-1].outcome) == ("All done.", "done")
    assert seen.of(frames.Thinking)[0].text == "Let me see."
    assert (chat.workspace / "note.txt").read_text() == "written\n"
    edit, echo, shell = seen.of(frames.ToolStart)
    assert (edit.kind, shell.kind, "note.txt" in edit.title) == ("edit", "shell", True)
    assert (echo.kind, echo.name, echo.input) == ("vyre", "system_echo", {"text": "ping"})
    outputs = {end.id: end.output for end in seen.of(frames.ToolEnd)}
    assert "PING" in outputs[echo.id]
    assert "written" in outputs[shell.id] and "No such file" in outputs[shell.id]
    assert service.requests == []
    counted = sum(usage.output_tokens for usage in seen.of(frames.Usage))
    assert counted == (10 if name == "opencode" else 40)  # It tells of the last request only.
    for expected in ("use tabs", "be brief 🙂", "image/png", "PING"):
        assert expected in models.heard
    assert DUMMY_KEY in str(models.prompts[0].headers)

    models.script(Say("Half", Pause(), " never heard"))
    chat.send("Tell a long story.")
    assert chat.until(frames.Text).text == "Half"
    chat.do(chat.session.interrupt())
    seen = chat.until(frames.TurnEnd)
    assert (seen.text, troubles(seen), seen[-1].outcome) == ("", [], "interrupted")

    os.mkfifo(chat.workspace / "pipe")
    models.script(Shell("sleep 100 > pipe"))
    chat.send("Do something slow.")
    chat.until(frames.ToolStart)
    with (chat.workspace / "pipe").open() as pipe:  # Open for as long as the command runs.
        chat.do(chat.session.interrupt())
        assert chat.until(frames.TurnEnd)[-1].outcome == "interrupted"
        assert select.select([pipe], [], [], 20)[0]
    assert chat.turn("/model is a path, not a command").text == "Done."
    assert "/model is a path" in models.heard
    assert chat.stop() == []

    other = "claude-haiku-4-5" if name == "claude" else "gpt-5.6-luna"
    seen = chat.open(instructions="The agent's new rule.", model=other).turn("What was the word?")
    assert (seen.text, troubles(seen), seen.of(frames.ToolStart)) == ("Done.", [], [])
    assert sum(usage.output_tokens for usage in seen.of(frames.Usage)) == 10
    found = models.prompts[-1].json["model"], "plum" in models.heard, "new rule" in models.heard
    assert found == (other, True, True)
    assert list(chat.workspace.glob("ran-*")) == []


@each_provider
def test_it_asks_first_and_names_the_cause_of_a_failure(chat, models, name):
    begin(chat, name, ask_first=True)
    models.script(Tool("system_echo", text="free"), Shell("touch yes"), Write("no", "no\n"))
    chat.send("Make two files.")
    question = chat.until(frames.Question)[-1]
    assert (question.kind, question.title) == ("permission", "touch yes")
    assert not (chat.workspace / "yes").exists()

    chat.detach()
    chat.open().do(chat.session.answer(Answer(question.id)))
    seen = chat.until(frames.Question)
    assert frames.QuestionEnd(question.id, "allowed") in seen
    chat.do(chat.session.answer(Answer(seen[-1].id, allow=False)))
    chat.until(frames.TurnEnd)
    assert (chat.workspace / "yes").exists() and not (chat.workspace / "no").exists()

    models.script(Shell("touch never"))
    chat.send("And another.")
    question = chat.until(frames.Question)[-1]
    chat.do(chat.session.interrupt())
    seen = chat.until(frames.TurnEnd)
    assert frames.QuestionEnd(question.id, "withdrawn") in seen
    assert not (chat.workspace / "never").exists()

    for status, cause in ((401, "key"), (429, "rate_limit")):
        models.script(Fail(status))
        seen = chat.turn()
        assert [error.cause for error in seen.of(frames.Error)] == [cause], seen
        assert (seen.text, seen[-1].outcome) == ("", "failed")
    models.script(Say("Begun", Cut()), Say("Whole."))
    seen = chat.turn()
    begun, whole = seen.of(frames.Text)
    dropped = [] if "Begun" in models.heard else [frames.Retract((begun.block,))]
    assert (seen.of(frames.Retract), whole.text) == (dropped, "Whole.")


@pytest.mark.parametrize("name", ["claude", "codex", "copilot"])
def test_a_lost_conversation_is_reported_and_the_chat_goes_on(chat, name):
    begin(chat, name).turn()
    chat.stop()
    shutil.rmtree(chat.home / "sessions/one/home")
    chat.open().send("Go on.")
    seen = chat.until()
    assert [notice.forgot for notice in seen.of(frames.Notice)] == [True]
    assert seen.of(frames.Error) == seen.of(frames.TurnEnd) == []
    assert chat.open().turn().text == "Done."


def test_claudes_own_question_waits_for_a_person(chat, models):
    options = [{"label": label, "description": f"In {label}"} for label in ("Red", "Blue")]
    asked = {"question": "Which?", "header": "Colour", "options": options, "multiSelect": False}
    models.script(Tool("AskUserQuestion", questions=[asked]))
    begin(chat, "claude").send("Paint it.")
    question = chat.until(frames.Question)[-1]
    (prompt,) = question.prompts
    assert [choice.label for choice in prompt.choices] == ["Red", "Blue"]
    chat.do(chat.session.answer(Answer(question.id, replies={prompt.id: ["Turquoise"]})))
    assert chat.until(frames.TurnEnd)[-1].outcome == "done"
    assert "Turquoise" in models.heard
