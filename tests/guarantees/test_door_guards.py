"""Each check at the door, met by a request that no other check would stop."""

import asyncio
from dataclasses import replace

import pytest

from tests.harness.callers import Caller
from vyre_door.callers import Callers
from vyre_kernel import limits
from vyre_kernel.authorize import Effect
from vyre_kernel.chain import Chain
from vyre_kernel.errors import Invalid, Limit, Unauthenticated
from vyre_kernel.grants import Allowance, Grant, Need
from vyre_kernel.rules import Ruling
from vyre_kernel.tools import Stream


def asks(lab, name):
    lab.rulings = lambda chain, tool, _: [Ruling("ask", Effect.ASK)] * (tool.name == name)


def test_a_pause_stops_agents_with_its_cause_and_no_person(lab):
    agent = lab.owner.add_agent()
    assert agent.error("no.such")["code"] == "not_found"
    lab.owner.call("system.pause")
    assert agent.error("bank.pay", amount=1)["code"] == "unavailable"
    lab.owner.call("notes.add")


def test_a_tool_takes_only_its_own_callers_route_size_and_shape(lab):
    tools, post = lab.space.tools.by_name, lab.owner.http.post
    assert post("/v1/call/notes.upload", json={}).status_code == 422
    assert "JSON object" in post("/v1/call/notes.add", json=[]).text
    tools["notes.add"] = replace(tools["notes.add"], most_bytes=20)
    assert lab.owner.error("notes.add", text="x" * 20)["code"] == "too_large"
    tools["notes.add"] = replace(tools["notes.add"], internal=True)
    assert lab.owner.error("notes.add")["code"] == "not_found"


def test_a_nested_call_or_an_upload_that_must_ask_is_refused(lab):
    asks(lab, "notes.add")
    assert lab.owner.error("notes.relay", tool="notes.add")["code"] == "not_found"
    asks(lab, "notes.upload")
    assert lab.owner.http.post("/v1/upload/notes.upload", content=b"a").status_code == 404


def test_a_read_can_call_a_read_but_no_write_and_gets_no_stream(lab):
    tools = lab.space.tools.by_name
    lab.owner.call("notes.relay", tool="notes.add")
    tools["notes.relay"] = replace(tools["notes.relay"], kind=tools["notes.list"].kind)

    async def relay(call, args):
        reply = await call.nest(args.tool, args.arguments)
        return (
            {"file": reply.download.name}
            if reply.download
            else {"result": type(reply.result).__name__}
        )

    tools["notes.relay"] = replace(tools["notes.relay"], handler=relay)
    assert lab.owner.call("notes.relay", tool="notes.list") == {"result": "dict"}
    assert lab.owner.error("notes.relay", tool="notes.add")["code"] == "not_found"
    blob = lab.owner.http.post("/v1/upload/notes.upload", content=b"a").json()["result"]["blob"]
    assert lab.owner.call("notes.relay", tool="notes.download", arguments={"text": blob})["file"]
    lab.may_complain = True
    lab.space.modules["notes"].calls.add("gate.watch")
    assert lab.owner.error("notes.relay", tool="gate.watch")["code"] == "unavailable"
    assert "cannot be called from another tool" in str(lab.complaints())


def test_a_key_names_one_request_whatever_became_of_it(lab):
    def post(tool, key, **arguments):
        return lab.owner.post(tool, arguments, **{"Idempotency-Key": key})

    assert [post("notes.add", key).status_code for key in ("", "k" * 256)] == [422, 422]
    assert [post("notes.add", "ran").status_code for _ in range(2)] == [200, 200]
    assert post("notes.add", "ran", text="other").status_code == 409
    assert len(post("notes.list", "read").json()["result"]["notes"]) == 1
    asks(lab, "notes.add")
    assert post("notes.add", "ran").status_code == 409
    assert post("notes.add", "held").json()["held"] == post("notes.add", "held").json()["held"]
    asks(lab, None)
    assert post("notes.add", "held").status_code == 409
    assert post("notes.add", "ran").is_success and lab.owner.call("notes.add")
    assert len(post("notes.list", "read").json()["result"]["notes"]) == 2


def test_calls_acts_and_denials_are_each_counted(lab):
    meter = Grant("m", "", frozenset(), "", rate=Allowance(2))
    metered = ("notes.add", "bank.pay")
    lab.rulings = lambda chain, tool, _: [Ruling("two", meter=meter)] * (tool.name in metered)
    lab.owner.call("notes.add")
    lab.owner.do("bank.pay", amount=1)
    assert lab.owner.error("notes.add")["code"] == "limit"
    lab.space.door._denials = limits.RateLimit(1, "refused calls")
    assert [lab.owner.error("no.such")["code"] for _ in range(2)] == ["not_found", "limit"]


def test_a_request_needs_our_host_our_origin_and_a_credential_of_its_kind(lab):
    callers, token = Callers(lab.space, lab.url, lab.port), lab.space.keyring.cli_token.encode()
    cookie = {b"cookie": f"{callers.cookie}={lab.owner.http.cookies[callers.cookie]}".encode()}
    hosts = (b"localhost", b"localhost:1", b"localhost:x")
    assert [callers.foreign_host({b"host": host}) for host in hosts] == [None, None, ""]
    assert callers.signed_in(cookie, "GET") and not callers.signed_in(cookie, "POST")
    lab.run(callers.check_origin, {})
    for check, *request in (
        (callers.check_origin, {b"origin": b"https://example.test"}),
        (callers.check_outsider, {b"host": b"example.test"}),
        (callers.check_outsider, {b"host": b"localhost", b"authorization": b"Bearer " + token}),
        (callers.chain, {b"authorization": b"Basic " + token}, "POST"),
        (callers.chain, {b"authorization": b"Bearer wrong"}, "POST"),
        (callers.chain, {}, "GET"),
    ):
        with pytest.raises(Unauthenticated):
            lab.run(check, *request)
    key = Caller(lab, {"Authorization": b"Bearer " + token})
    assert key.call("system.echo", text="a")
    tries = range(limits.FAILED_SIGN_INS_PER_MINUTE + 1)
    errors = [type(lab.run(callers.failed_sign_in, Invalid("No."))) for _ in tries]
    assert errors[-2:] == [Invalid, Limit]


def test_a_request_without_a_key_is_not_remembered(lab):
    lab.owner.ask("bank.pay", amount=1)
    assert lab.rows("SELECT * FROM replies") == []


def test_a_cancelled_call_is_not_made_into_an_error(lab):
    async def cancelled(call, args):
        raise asyncio.CancelledError

    async def call():
        with pytest.raises(asyncio.CancelledError):
            await lab.space.door.call(Chain((lab.owner.id,)), "notes.add", {})

    tools = lab.space.tools.by_name
    tools["notes.add"] = replace(tools["notes.add"], handler=cancelled)
    lab.run(call)


def test_a_call_counts_as_large_by_its_bytes(lab, monkeypatch):
    monkeypatch.setattr(limits, "LARGE_CALL_BYTES", 1)
    door, chain = lab.space.door, Chain((lab.owner.id,))
    monkeypatch.setattr(door._turns, "take", lambda asker, reads, large: large)
    large = [door._take_turn(chain, "notes.add", sent) for sent in (b"", b"{}", {"a": 1, "b": 2})]
    assert large == [False, True, False]


@pytest.mark.parametrize(
    ("change", "goes_on"),
    [("narrowed", 1), ("used up", 1), ("never", 0), ("no tool", 0), ("expired", 0), ("stop", 0)],
)
def test_a_stream_shows_what_its_caller_may_see_for_as_long_as_they_may(lab, change, goes_on):
    space, tools, standing = lab.space, lab.space.tools.by_name, [True]
    spent = Ruling("spent", meter=Grant("m", "", frozenset(), "", rate=Allowance(0)))
    changes = {
        "narrowed": lambda: space.access.narrowed.publish(True),
        "used up": lambda: space.rules.sources.append(lambda *call: [spent]),
        "never": lambda: space.rules.sources.append(lambda *call: [Ruling("no", Effect.DENY)]),
        "no tool": lambda: tools.pop("notes.list"),
        "expired": standing.clear,
        "stop": space.access.narrowed.close,
    }

    async def items():
        yield None, 1
        yield Need("no such action", "notes"), 2
        yield Need("read", "notes"), 3
        changes[change]()
        for _ in range(5):  # Each of these is one turn of the loop.
            await asyncio.sleep(0)
        yield None, 4

    async def read():
        reply = await space.door.call(Chain((lab.owner.id,)), "notes.list", {})
        return [int(item) async for item in reply.stream]

    space.identity.standing = lambda chain: lambda now: bool(standing)
    tools["notes.list"] = replace(
        tools["notes.list"], handler=lambda *call: asyncio.sleep(0, Stream(items()))
    )
    assert lab.run(read) == [1, 3, 4][: 2 + goes_on]
