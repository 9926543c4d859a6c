"""A secret that arrives in pieces is scrubbed as one that arrives whole."""

import json
from itertools import pairwise

from hypothesis import given
from hypothesis import strategies as st

from vyre_adapters.models.replies import StreamedReply
from vyre_kernel.scrub import Scrubber

SECRET = "sk-live-sk-live-42é"
TEXTS = st.lists(st.sampled_from([SECRET, "sk-", "sk-live-", "s", " and ", "é", "\n"])).map("".join)


def scrubber():
    made = Scrubber()
    made.learn([("shop", SECRET)])
    return made


def cut(text, places):
    places = sorted({0, len(text), *(place % (len(text) + 1) for place in places)})
    return [text[start:end] for start, end in pairwise(places)]


@given(TEXTS, st.lists(st.integers(0, 500)))
def test_no_way_of_cutting_text_lets_a_secret_through_or_loses_a_letter(text, places):
    known, passed, rest = scrubber(), "", ""
    for piece in cut(text, places):
        safe, rest = known.split(rest + piece)
        passed += safe
    assert passed + rest == text.replace(SECRET, "{{vault:shop}}")


def test_text_that_begins_no_secret_is_not_kept_waiting():
    assert scrubber().split("Hello. ") == ("Hello. ", "")
    assert scrubber().split("Use sk-li") == ("Use ", "sk-li")


SHAPES = {
    "anthropic": lambda text: {"type": "content_block_delta", "delta": {"text": text}},
    "responses": lambda text: {"type": "response.output_text.delta", "delta": text},
    "chat": lambda text: {"choices": [{"delta": {"content": text}}]},
    "arguments": lambda text: {
        "choices": [{"delta": {"tool_calls": [{"function": {"arguments": text}}]}}]
    },
}


def leaves(value):
    if isinstance(value, dict):
        value = [item for name, item in value.items() if name != "type"]
    return [value] if isinstance(value, str) else [leaf for item in value for leaf in leaves(item)]


@given(
    st.sampled_from(list(SHAPES)),
    st.sampled_from(["\n", "\r\n"]),
    TEXTS,
    st.lists(st.integers(0, 500)),
    st.lists(st.integers(0, 5000)),
)
def test_a_streamed_reply_is_scrubbed_wherever_its_deltas_and_chunks_end(
    shape, newline, text, deltas, chunks
):
    events = [
        one for piece in cut(text, deltas) for one in (SHAPES[shape](piece), {"type": "ping"})
    ]
    lines = [f"data: {json.dumps(one, ensure_ascii=False)}" for one in events]
    stream = "".join(line + 2 * newline for line in [*lines, "data: [DONE]"]).encode()
    reply = StreamedReply(scrubber())

    passed = b"".join([*map(reply.feed, cut(stream, chunks)), reply.finish()]).decode()

    *heard, last = [event.removeprefix("data: ") for event in passed.split("\n\n") if event]
    assert (len(heard), last) == (len(events), "[DONE]")
    assert "".join(leaves(list(map(json.loads, heard)))) == text.replace(SECRET, "{{vault:shop}}")
