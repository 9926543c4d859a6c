"""Server-sent events and a keeper's spool read the same, wherever their bytes are cut."""

import asyncio
import json
from types import SimpleNamespace

import httpx2
from hypothesis import given
from hypothesis import strategies as st

from tests.harness.browser import run_async
from tests.trust.parsers.damage import pieces, spoiled
from vyre.transport import Response
from vyre_adapters import mcp_http
from vyre_adapters.models.replies import StreamedReply, Tokens
from vyre_adapters.sessions.attached import Attached, Start
from vyre_adapters.sessions.drivers.base import State
from vyre_adapters.sessions.keeper import Keeper
from vyre_kernel.scrub import Scrubber

ENDS = st.sampled_from([b"\n", b"\r\n", b"\r"])
LINES = st.sampled_from([b"", b"", b": ping", b"event: a", b"id: 1", b"data: 1", b"data:\xc3\xa9"])
DELTAS = (
    {"type": "content_block_delta", "delta": {"text": "the sec"}},
    {"type": "response.output_text.delta", "delta": "ret is"},
    {"choices": [{"delta": {"tool_calls": [{"function": {"arguments": "sec"}}]}}]},
    {"message": {"usage": {"input_tokens": 3, "input_tokens_details": {"cached_tokens": 1}}}},
)


def by_httpx(stream):
    headers, request = {"content-type": "text/event-stream"}, httpx2.Request("GET", "/")
    response = httpx2.Response(200, headers=headers, content=stream, request=request)
    return [event.data.split() for event in httpx2.EventSource(response) if event.data]


def passed_on(chunks):
    (scrubber := Scrubber()).learn([("key", "secret")])
    reply = StreamedReply(scrubber)
    return b"".join(map(reply.feed, chunks)) + reply.finish(), reply.tokens


@given(st.lists(st.tuples(LINES, ENDS).map(b"".join), max_size=12), st.data())
def test_an_mcp_servers_events_are_those_that_another_client_reads(lines, data):
    stream = b"".join([*lines, data.draw(ENDS) * 3])
    cut = data.draw(pieces(data.draw(st.sampled_from([b"", b"\xef\xbb\xbf"])) + stream))

    async def chunks():
        for chunk in cut:
            yield chunk

    async def read():
        return [one async for one in mcp_http._events(SimpleNamespace(chunks=chunks()))]

    assert [event.decode().split() for event in run_async(read())] == by_httpx(stream)


@given(st.lists(ENDS, min_size=6, max_size=6), st.data())
def test_no_kind_of_line_end_hides_a_secret_or_the_tokens_of_a_models_reply(ends, data):
    events = [{"delta": "the sec"}, {"delta": "ret is"}, {"usage": {"output_tokens": 7}}]
    blanks = [
        (a, b"\r" if (a, b) == (b"\r", b"\n") else b) for a, b in zip(ends, ends[3:], strict=False)
    ]
    stream = b"".join(
        b"data: %b%b%b" % (json.dumps(event).encode(), *blank)
        for event, blank in zip(events, blanks, strict=True)
    )
    passed, tokens = passed_on(data.draw(pieces(stream)))
    said = [json.loads(" ".join(words)).get("delta", "") for words in by_httpx(passed)]
    assert ("".join(said), tokens) == ("the {{vault:key}} is", Tokens(output=7))


@given(st.lists(st.sampled_from(DELTAS).flatmap(spoiled) | st.sampled_from(DELTAS)), st.data())
def test_no_event_of_a_model_breaks_the_reading_of_its_reply(events, data):
    stream = b"".join(b"data: %b\n\n" % json.dumps(event).encode() for event in events)
    passed, tokens = passed_on([stream])
    assert (passed, tokens) == passed_on(data.draw(pieces(stream)))
    assert len(by_httpx(passed)) == len(events)


@given(st.lists(st.dictionaries(st.text(), st.text(), max_size=2), max_size=4), st.data())
def test_the_client_reads_each_of_the_daemons_events(events, data):
    lines = [json.dumps(event, ensure_ascii=False).encode() for event in events]
    cut = data.draw(pieces(b"".join(b": alive\n\ndata: %b\n\n" % line for line in lines)))
    response = Response.__new__(Response)
    response.chunks = lambda: cut
    assert list(response.events()) == events


@given(st.lists(st.binary() | st.sampled_from([b"\n", b"\r", b"\n2 exit 0\n"])), st.data())
def test_a_program_cannot_write_anything_into_its_spool_but_its_lines(output, data):
    output, keeper = b"".join(output), Keeper(b"{}", 0, ["cat"])
    with keeper.program as program:
        program.stdin.write(output)
        program.stdin.close()
        keeper.read_output()
    cut = iter(data.draw(pieces(keeper.spool.after(1))))
    reader = SimpleNamespace(read=lambda most: asyncio.sleep(0, next(cut, b"")))

    async def read():
        attached = Attached(None, reader, None, Start(State("run", "claude", ask_first=True), []))
        return [entry async for entries in attached._entries() for entry in entries]

    lines = output.removesuffix(b"\n").split(b"\n") if output else []
    assert run_async(read()) == [b"%d output %b" % entry for entry in enumerate(lines, 2)]
