"""Vyre's own engine in the sandbox, under a keeper, against the scripted model."""

import json
import os
import select

import pytest

from tests.harness.models import Cut, Fail, Pause, Say, Shell, Tool, Write
from tests.sessions.test_providers import PNG, plant, troubles
from vyre_adapters.sessions import engine, frames
from vyre_adapters.sessions.interface import DUMMY_KEY, Answer, Image
from vyre_engine import limits
from vyre_kernel.contract import TooLarge, Unavailable

TOO_LONG = {
    "anthropic": {"type": "invalid_request_error", "message": "prompt is too long: 9 tokens > 8"},
    "responses": {"code": "context_length_exceeded", "message": "Your input is too long."},
    "chat": {"message": "request (9 tokens) exceeds the available context size (8 tokens)"},
}


class Refuse(Fail):
    def __init__(self, error):
        super().__init__(400, times=1)
        self.error = error

    def reply(self):
        return 400, {"type": "error", "error": self.error}


class Calls(Fail):
    """One Chat Completions reply with several calls."""

    def __init__(self, *calls, finish="tool_calls"):
        super().__init__(200, times=1)
        made = [
            {"index": n, "id": f"c{n}", "function": {"name": name, "arguments": arguments}}
            for n, (name, arguments) in enumerate(calls)
        ]
        self.choice = {"index": 0, "delta": {"tool_calls": made}, "finish_reason": finish}

    def reply(self):
        chunk = {"id": "a", "object": "chat.completion.chunk", "choices": [self.choice]}
        return 200, f"data: {json.dumps(chunk)}\n\n".encode(), {"Content-Type": "text/event-stream"}


def begin(chat, api="chat", **settings):
    return chat.open(provider="vyre", api=api, model=engine.MODELS[api], **settings)


def failure(seen):
    (error,) = seen.of(frames.Error)
    assert seen[-1].outcome == "failed"
    return error


def notices(seen):
    return " ".join(notice.message for notice in seen.of(frames.Notice))


def outputs(seen):
    return [end.output for end in seen.of(frames.ToolEnd)]


def interrupt_while_running(chat):
    with (chat.workspace / "pipe").open() as pipe:  # Open for as long as the command runs.
        chat.do(chat.session.interrupt())
        seen = chat.until(frames.TurnEnd)
        assert (seen[-1].outcome, troubles(seen)) == ("interrupted", [])
        assert select.select([pipe], [], [], 20)[0]


@pytest.mark.parametrize("api", engine.MODELS)
def test_it_works_is_interrupted_names_failures_and_resumes_after_a_kill(chat, models, api):
    plant(chat.workspace)
    for module in ("httpx2", "sitecustomize", "vyre_engine"):
        (chat.workspace / f"{module}.py").write_text("open('/workspace/ran-module', 'w')")
    (chat.workspace / "AGENTS.md").write_text("The project's rule: use tabs.")
    begin(chat, api, instructions="The agent's rule: be brief 🙂.", fallback_model="spare")
    models.script(
        Write("note.txt", "written\n"),
        Tool("system_echo", text="ping"),
        Shell("cat note.txt"),
        Say("All ", "done.", thinking="Let me see."),
    )
    seen = chat.turn("Remember the word plum.", Image("image/png", PNG))
    assert (seen.text, troubles(seen), seen[-1].outcome) == ("All done.", [], "done")
    assert seen.of(frames.Thinking)[0].text == "Let me see."
    started = [(start.kind, start.title) for start in seen.of(frames.ToolStart)]
    assert started == [
        ("edit", "/workspace/note.txt"),
        ("vyre", "system_echo"),
        ("shell", "cat note.txt"),
    ]
    assert outputs(seen)[1:] == ['{"echoed": "PING"}', "written\n"]
    assert seen.of(frames.Usage) == [frames.Usage(100, 10)] * 4
    for expected in ("use tabs", "be brief 🙂", PNG, "PING"):
        assert expected in models.heard
    assert DUMMY_KEY in str(models.prompts[0].headers)
    assert ("cache_control" in models.heard) == (api == "anthropic")

    models.script(Say("Half", Pause(), " never heard"))
    chat.send("Tell a long story.")
    assert chat.until(frames.Text).text == "Half"
    chat.do(chat.session.interrupt())
    seen = chat.until(frames.TurnEnd)
    assert (seen.text, troubles(seen), seen[-1].outcome) == ("", [], "interrupted")

    models.script(Say("Begun", Cut()), Say("Whole."))
    seen = chat.turn()
    begun, whole = seen.of(frames.Text)
    assert seen.of(frames.Retract) == [frames.Retract((begun.block,))]
    assert (whole.text, "was cut off" in notices(seen)) == ("Whole.", True)
    assert "Half" in models.heard and "Begun" not in models.heard

    models.script(Fail(429, times=limits.ATTEMPTS), Shell("true"), Say("Spare here."))
    assert "fallback model, spare, takes over" in notices(chat.turn())
    assert [prompt.json["model"] for prompt in models.prompts[-2:]] == ["spare", "spare"]
    models.script(Fail(429))
    assert failure(chat.turn()).cause == "rate_limit"
    models.script(Fail(401))
    asked = len(models.prompts)
    assert failure(chat.turn()).cause == "key"
    assert [prompt.json["model"] for prompt in models.prompts[asked:]] == [engine.MODELS[api]]

    assert list(chat.workspace.glob("ran-*")) == []

    models.script(Shell("echo once >> count; kill -9 $PPID"))
    assert failure(chat.turn("Do the deed.")).cause == "crashed"
    chat.until()
    with next(chat.home.glob("sessions/one/home/.vyre-engine/*")).open("a") as kept:
        kept.write('[{"parts": [{"torn')
    seen = chat.open().turn("What was the word?")
    assert (seen.text, troubles(seen), seen.of(frames.ToolStart)) == ("Done.", [], [])
    for expected in ("plum", PNG, "Do the deed.", "This call was interrupted"):
        assert expected in models.heard
    assert (chat.workspace / "count").read_text() == "once\n"

    models.script(Refuse(TOO_LONG[api]), Say("It fits."))
    seen = chat.turn("And now?")
    assert (seen.text, "left out" in notices(seen)) == ("It fits.", True)
    assert "plum" not in models.heard and "And now?" in models.heard
    models.script(*[Refuse(TOO_LONG[api])] * 20)
    assert "context is full" in failure(chat.turn()).message


def test_it_asks_first_and_its_questions_outlive_the_daemon(chat, models):
    begin(chat, ask_first=True)
    models.script(
        Tool("system_echo", text="free"),
        Tool("search", pattern="free"),
        Tool("sub_agent", task="Make a file."),
        Shell("touch yes"),
        Say("Made."),
        Write("no", "no\n"),
        Tool("ask_person", question="Which colour?", choices=["Red", "Blue"]),
        Tool("ask_person", question="Which shade?"),
    )
    chat.send("Make two files.")
    question = chat.until(frames.Question)[-1]
    assert (question.kind, question.title) == ("permission", "touch yes")
    assert not (chat.workspace / "yes").exists()
    chat.detach()
    chat.open().do(chat.session.answer(Answer(question.id)))
    chat.do(chat.session.answer(Answer(chat.until(frames.Question)[-1].id, allow=False)))

    question = chat.until(frames.Question)[-1]
    assert (chat.workspace / "yes").exists() and not (chat.workspace / "no").exists()
    (prompt,) = question.prompts
    assert (prompt.text, [one.label for one in prompt.choices]) == (
        "Which colour?",
        ["Red", "Blue"],
    )
    chat.do(chat.session.answer(Answer(question.id, replies={prompt.id: ["Turquoise"]})))
    question = chat.until(frames.Question)[-1]
    assert "Turquoise" in models.heard
    chat.do(chat.session.interrupt())
    seen = chat.until(frames.TurnEnd)
    assert frames.QuestionEnd(question.id, "withdrawn") in seen
    assert (seen[-1].outcome, troubles(seen)) == ("interrupted", [])

    assert chat.stop() == []
    next(chat.home.glob("sessions/one/home/.vyre-engine/*")).write_text("not a conversation\n")
    assert [notice.forgot for notice in chat.open().until().of(frames.Notice)] == [True]
    assert chat.open().turn().text == "Done."


def test_sub_agents_and_loops_are_bounded_and_an_interrupt_ends_them_all(chat, models):
    begin(chat)
    deeper = [Tool("sub_agent", task=f"Level {level}.") for level in (1, 2)]
    models.script(*deeper, Say("From two."), Say("From one."), Say("From the top."))
    seen = chat.turn("The secret is plum.")
    assert (seen.text, outputs(seen)) == ("From the top.", ["From two.", "From one."])
    assert len(seen.of(frames.Usage)) == 5
    deepest = json.dumps(models.prompts[2].json)
    assert "Level 2." in deepest and "edit_file" in deepest
    assert [word for word in ("plum", "sub_agent", "ask_person") if word in deepest] == []

    steps = [(Tool("sub_agent", task=f"{n}"), Say("Did it.")) for n in range(limits.SUB_AGENTS + 1)]
    models.script(*[step for pair in steps for step in pair])
    *reports, refusal = outputs(chat.turn())
    assert reports == ["Did it."] * limits.SUB_AGENTS and "Do this one yourself" in refusal

    os.mkfifo(chat.workspace / "pipe")
    pair = Calls(*[("sub_agent", '{"task": "Meet the other."}')] * 2)
    models.script(pair, Shell("echo met > pipe"), Shell("cat pipe"))
    assert "met\n" in outputs(chat.turn())

    models.script(*deeper, Shell("sleep 100 > pipe & wait"))
    chat.send("Do something slow.")
    for _ in range(3):
        chat.until(frames.ToolStart)
    interrupt_while_running(chat)

    models.script(*[Shell("echo same")] * 20)
    seen = chat.turn()
    assert "called shell 5 times in a row" in failure(seen).message
    assert outputs(seen) == ["same\n"] * limits.REPEATS

    models.script(Tool("read_file", file="x"), Tool("read_file", path="x"), Shell("echo \0"))
    seen = chat.turn()
    assert [end.failed for end in seen.of(frames.ToolEnd)] == [True] * 3
    assert "path: Field required" in outputs(seen)[0] and "No such file" in outputs(seen)[1]
    assert seen.text == "Done."

    half = Calls(("shell", '{"command": "touch half"}'), finish="length")
    models.script(Calls(("absent", "{}"), ("shell", '{"comm')), half)
    seen = chat.turn()
    told = ["There is no tool named absent.", "The arguments are not a JSON object."]
    assert (outputs(seen), "length limit" in notices(seen)) == (told, True)


@pytest.mark.soak
def test_a_turn_that_never_ends_is_stopped(chat, models):
    models.script(*(Shell(f"echo {step}") for step in range(limits.REQUESTS + 5)))
    assert "stopped after 300 requests" in failure(begin(chat).turn()).message
    assert len(models.prompts) == limits.REQUESTS


@pytest.mark.soak
def test_too_large_a_message_is_refused_and_the_chat_goes_on(chat):
    begin(chat)
    with pytest.raises(TooLarge, match="at most 24 MB"):
        chat.send("x" * (24 << 20))
    assert chat.turn()[-1].outcome == "done"


def test_without_the_extra_the_message_names_it(chat, monkeypatch):
    find = engine.find_spec
    monkeypatch.setattr(engine, "find_spec", lambda name: name != "pydantic_ai" and find(name))
    with pytest.raises(Unavailable, match=r"\.\[engine\]"):
        begin(chat)


@pytest.mark.parametrize("api", ["anthropic", "chat"])
def test_an_image_that_the_model_refuses_fails_no_turn(chat, models, api):
    refused = []

    def blind(request):
        if PNG in request.body.decode():
            refused.append(request)
            return 400, {"error": {"message": "Could not process this content."}}
        return models.reply(request)

    begin(chat, api)
    models.answer = blind
    seen = chat.turn("Look.", Image("image/png", PNG))
    assert seen[-1].outcome == "done" and "refused an image" in notices(seen)
    assert "An image is left out" in models.heard

    assert chat.turn("Go on.")[-1].outcome == "done" and len(refused) == 1
