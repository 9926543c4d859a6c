"""A page that redraws only what is not settled shows the same as one that draws it all."""

from hypothesis import given
from hypothesis import strategies as st

from vyre_web.pages.chats.transcript import Transcript

FRAMES = [
    {"type": "message", "id": "m1"},
    {"type": "turn_start"},
    {"type": "text", "block": 1, "text": "One "},
    {"type": "queued", "id": "m2"},
    {"type": "text", "block": 1, "text": "two."},
    {"type": "tool_start", "id": "a"},
    {"type": "tool_start", "id": "b"},
    {"type": "usage"},
    {"type": "tool_end", "id": "a"},
    {"type": "question", "id": "q"},
    {"type": "question_end", "id": "q"},
    {"type": "tool_end", "id": "b"},
    {"type": "text", "block": 2, "text": "Three "},
    {"type": "text", "block": 2, "text": "four."},
    {"type": "question", "id": "later", "deferred": True},
    {"type": "turn_end"},
    {"type": "question_end", "id": "later"},
    {"type": "message", "id": "m2"},
]


def folded(frames, after=0, last=None):
    transcript = Transcript(after)
    for n, frame in enumerate(frames[after:last], after + 1):
        transcript.add({**frame, "n": n})
    return transcript


@given(st.sets(st.integers(0, len(FRAMES))))
def test_no_timing_of_redraws_loses_splits_or_repeats_an_item(moments):
    shown, settled = [], 0
    for last in sorted(moments):
        fresh, whole = folded(FRAMES, settled, last), folded(FRAMES, 0, last)
        shown = [item for item in shown if item["n"] <= settled] + fresh.items
        settled = fresh.settled
        assert (shown, fresh.queued) == (whole.items, whole.queued)


def test_a_jobs_question_does_not_show_as_waiting_once_it_is_answered():
    assert all(item["end"] for item in folded(FRAMES).items if item["type"] == "question")


def test_a_passage_that_is_taken_back_goes_only_from_its_own_turn():
    turn = [{"type": "turn_start"}, {"type": "text", "block": 1, "text": "Half"}]
    items = folded([*turn, *turn, {"type": "retract", "blocks": [1]}]).items
    assert [item["n"] for item in items] == [1, 2, 3]
