from itertools import pairwise

from hypothesis import given
from hypothesis import strategies as st
from pydantic_ai.messages import (
    ModelRequest,
    ModelResponse,
    TextPart,
    ToolCallPart,
    ToolReturnPart,
    UserPromptPart,
)

from vyre_engine.history import UNFINISHED, History
from vyre_engine.window import start_of, tokens, window

sizes = st.integers(0, 900)
turns = st.lists(st.tuples(sizes, st.lists(st.lists(sizes, min_size=1, max_size=3), max_size=6)))


def conversation(turns):
    """Yields the messages each time that a model would be asked."""
    messages = []
    for size, steps in turns:
        messages.append(ModelRequest([UserPromptPart(f"{len(messages)} " + "x" * size)]))
        yield list(messages)
        for results in steps:
            ids = {f"{len(messages)}-{n}": size for n, size in enumerate(results)}
            messages.append(ModelResponse([ToolCallPart("shell", {}, id) for id in ids]))
            messages += [ModelRequest([ToolReturnPart("shell", "x" * ids[id], id)]) for id in ids]
            yield list(messages)
        messages.append(ModelResponse([TextPart("Done.")]))


def parts(messages, kind=object):
    return [part for message in messages for part in message.parts if isinstance(part, kind)]


@given(turns, st.integers(0, 3000))
def test_a_window_never_splits_a_call_from_its_result_or_loses_the_task(turns, budget):
    for messages in conversation(turns):
        sent = window(messages, start_of(messages, budget))
        calls, results = (parts(sent, kind) for kind in (ToolCallPart, ToolReturnPart))
        assert [call.tool_call_id for call in calls] == [one.tool_call_id for one in results]
        assert [message.kind for message in sent[::2]] == ["request"] * (len(sent) // 2 + 1)
        assert parts(sent, UserPromptPart)[-1] is parts(messages, UserPromptPart)[-1]
        assert parts(sent)[-1] is parts(messages)[-1]
        assert sum(map(tokens, sent)) <= budget + 40 or len(sent) <= 3


def test_the_window_seldom_moves_so_that_prompts_extend_each_other():
    prompts = []
    for messages in conversation([(300, [[300]] * 5)] * 20 + [(300, [[300]] * 100)]):
        sent = parts(window(messages, start_of(messages, 6000)))
        prompts.append([getattr(part, "content", None) or part.tool_call_id for part in sent])

    misses = sum(after[: len(before)] != before for before, after in pairwise(prompts))
    assert 0 < misses < len(prompts) / 20


def test_a_kill_between_two_results_keeps_the_first_and_closes_the_second(tmp_path):
    history = History.create(tmp_path / "kept")
    history.begin_turn(["Go."])
    history.add(ModelResponse([ToolCallPart("shell", {}, id) for id in "ab"]))
    history.add(ModelRequest([ToolReturnPart("shell", "line\u2028one\n", "a")]))
    with history.path.open("a") as kept:
        kept.write('[{"torn')
    History.load(history.path).begin_turn(["Again."])
    results = parts(History.load(history.path).messages, ToolReturnPart)
    told = [(result.tool_call_id, result.content) for result in results]
    assert told == [("a", "line\u2028one\n"), ("b", UNFINISHED)]
