import json

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from vyre_adapters.sessions import frames
from vyre_adapters.sessions.drivers.base import State
from vyre_adapters.sessions.interface import Answer, Interrupt, Turn
from vyre_adapters.sessions.providers import driver_for


def notification(method, **params):
    return {"method": method, "params": params}


def update(kind, /, **fields):
    return notification("session/update", update={"sessionUpdate": kind, **fields})


TEXT = {"type": "text", "text": "Hi"}
QUESTIONS = [{"id": "q", "question": "Which?", "options": [{"label": "A", "description": "a"}]}]
USE = {"type": "tool_use", "id": "t", "name": "Bash", "input": {"command": "ls"}}
ASK = {"subtype": "can_use_tool", "tool_name": "AskUserQuestion", "input": {"questions": QUESTIONS}}
CHANGE = {"id": "t", "type": "fileChange", "changes": [{"path": "a"}], "status": "completed"}
ACP = [
    {"id": "initialize 0", "result": {"protocolVersion": 1, "agentCapabilities": {}}},
    {"id": "session/new 1", "result": {"sessionId": "s"}},
    update("agent_message_chunk", content=TEXT),
    update("tool_call", toolCallId="t", title="ls", kind="execute", rawInput={"command": "ls"}),
    {
        "id": 1,
        **notification(
            "session/request_permission",
            toolCall={"toolCallId": "t"},
            options=[{"kind": "allow_once", "optionId": "yes"}],
        ),
    },
    update("tool_call_update", toolCallId="t", status="completed", content=[{"content": TEXT}]),
    {"id": "session/prompt 2", "result": {"stopReason": "end_turn", "usage": {"inputTokens": 1}}},
    {"id": "session/prompt 3", "error": {"message": "No", "data": {"details": "429"}}},
]
EVENTS = {
    "claude": [
        {"type": "control_response"},
        {"type": "system", "subtype": "init", "session_id": "s", "mcp_servers": [{"status": "x"}]},
        {"type": "stream_event", "event": {"delta": {"type": "text_delta", "text": "Hi"}}},
        {"type": "assistant", "message": {"id": "m", "content": [TEXT, USE]}},
        {"type": "control_request", "request_id": "r", "request": ASK},
        {"type": "user", "message": {"content": [{"type": "tool_result", "tool_use_id": "t"}]}},
        {"type": "result", "is_error": True, "errors": ["No"], "usage": {"input_tokens": 1}},
    ],
    "codex": [
        {"id": "initialize 0", "result": {}},
        {"id": "thread/start 2", "result": {"thread": {"id": "s"}}},
        notification("turn/started", turn={"id": "u"}),
        notification("item/agentMessage/delta", itemId="m", delta="Hi"),
        notification("item/started", item=CHANGE),
        {"id": 1, **notification("item/fileChange/requestApproval", itemId="t")},
        {"id": 2, **notification("item/tool/requestUserInput", questions=QUESTIONS)},
        notification("item/completed", item=CHANGE),
        notification("thread/tokenUsage/updated", turnId="u", tokenUsage={"last": {}}),
        notification("turn/completed", turn={"status": "failed", "error": {"message": "No"}}),
    ],
    "copilot": ACP,
    "opencode": ACP,
}

JUNK = st.sampled_from([None, True, -1, 10**30, 1.5, "", "\ud83d", [], [[]], {}, {"a": {}}])


def spoil(random, value, junk):
    """Puts junk in the place of one part of a real event."""
    if not value or not isinstance(value, dict | list) or random.random() < 0.15:
        return junk
    copy = value.copy()
    key = random.choice(list(copy) if isinstance(copy, dict) else range(len(copy)))
    copy[key] = spoil(random, copy[key], junk)
    return copy


def inputs(name):
    events = st.sampled_from(EVENTS[name])
    spoiled = st.builds(spoil, st.randoms(use_true_random=False), events, JUNK)
    lines = st.one_of(events, spoiled).map(lambda event: json.dumps(event).encode())
    odd = st.binary() | st.sampled_from([b"[" * 5000, b'{"a":' * 200 + b"1" + b"}" * 200, b"NaN"])
    commands = st.sampled_from(["turn", Interrupt(), Answer("run-1"), Answer("run-2", False)])
    return st.lists(st.one_of(lines, lines, odd, commands), min_size=10, max_size=40)


def started(name):
    driver = driver_for(State("run", name, ask_first=True))
    driver.greet()
    driver.obey(Turn("first", "Hello"))
    for event in EVENTS[name][:2]:
        driver.read(json.dumps(event).encode())
    return driver


def play(name, steps, *, restarting):
    driver = started(name)
    for number, step in enumerate(steps):
        if restarting:
            state = msgspec.json.decode(msgspec.json.encode(driver.state), type=State)
            driver, last = driver_for(state), driver
            driver.frames, driver.writes = last.frames, last.writes
        if isinstance(step, bytes):
            driver.read(step)
        else:
            driver.obey(Turn(str(number), "More") if step == "turn" else step)
    driver.exited("")
    return driver.frames, driver.writes


@pytest.mark.parametrize("name", EVENTS)
@given(data=st.data())
def test_no_line_breaks_a_driver_and_a_restart_changes_nothing(name, data):
    steps = data.draw(inputs(name))
    made, writes = play(name, steps, restarting=False)
    assert (made, writes) == play(name, steps, restarting=True)
    assert msgspec.json.decode(msgspec.json.encode(made), type=list[frames.Frame]) == made

    def named(kind, field):
        return sorted(getattr(frame, field) for frame in made if isinstance(frame, kind))

    assert len(named(frames.TurnStart, "turn")) == 1 + steps.count("turn")
    assert named(frames.TurnStart, "turn") == named(frames.TurnEnd, "turn")
    assert named(frames.ToolStart, "id") == named(frames.ToolEnd, "id")
    assert named(frames.Question, "id") == named(frames.QuestionEnd, "id")


def test_an_unknown_request_is_refused_and_reported_once():
    driver = started("codex")
    for _ in range(2):
        driver.read(b'{"id": 5, "method": "new/thing"}')
    assert json.loads(driver.writes[-1][1])["error"]["code"] == -32601
    (notice,) = driver.frames[1:]
    assert "new/thing" in notice.message


def test_half_an_emoji_does_not_lose_the_line():
    driver = started("opencode")
    driver.read(json.dumps(update("agent_message_chunk", content={"text": "é \ud83d"})).encode())
    assert driver.frames[-1].text == "é ?"


def test_codex_gets_the_answer_to_its_question():
    driver = started("codex")
    driver.read(json.dumps(EVENTS["codex"][6]).encode())
    driver.obey(Answer(driver.frames[-1].id, replies={"q": ["A"]}))
    assert json.loads(driver.writes[-1][1])["result"] == {"answers": {"q": {"answers": ["A"]}}}


def test_an_answer_of_copilots_that_begins_like_an_error_stays_an_answer():
    driver = started("copilot")
    for text in ("Error: the file is missing", ", says the log."):
        driver.read(json.dumps(update("agent_message_chunk", content={"text": text})).encode())
    driver.read(json.dumps(ACP[6]).encode())
    said = "".join(frame.text for frame in driver.frames if isinstance(frame, frames.Text))
    assert (said, driver.frames[-1].outcome) == (
        "Error: the file is missing, says the log.",
        "done",
    )
