import json

import pytest

from tests.harness.lab import Lab
from tests.harness.mcp_client import PROTOCOLS, McpClient

ACCEPT = {"Accept": "application/json, text/event-stream", "Content-Type": "application/json"}
ECHO = {"name": "system_echo", "arguments": {"text": "hi"}}
CALL = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": ECHO}


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    with Lab(tmp_path_factory.mktemp("mcp")) as lab:
        lab.owner = lab.set_up()
        lab.agent = lab.owner.add_agent()
        yield lab
    assert lab.complaints() == []


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_the_official_client_lists_calls_and_is_held(lab, protocol):
    with McpClient(lab.url, lab.agent.key, protocol=protocol) as mcp:
        assert mcp.protocol == protocol
        tools = mcp.tools()
        assert tools["system_echo"].annotations.read_only_hint
        assert {"gate_approve", "keys_add", "notes_add"}.isdisjoint(tools)
        assert mcp.call("system_echo", text="é") == {"text": "é"}
        assert mcp.error("system_echo") == {"code": "invalid", "message": "text: required"}
        assert mcp.error("notes_add") == mcp.error("gate_approve") == mcp.error("nothing")

        result = mcp.call_tool("bank_pay", amount=7, memo=protocol)
        assert not result.is_error
        assert "Do not ask again" in result.content[1].text
        held = result.structured_content["held"]
        lab.owner.approve(held)
        assert mcp.call("gate_wait", id=held["id"])["result"] == {"paid": 7}


@pytest.mark.parametrize("protocol", PROTOCOLS)
@pytest.mark.parametrize(
    "params",
    [
        ECHO,
        {"name": "system_echo"},
        {"name": "system_echo", "arguments": None},
        {"name": "system_echo", "arguments": {"text": 1, "more": 2}},
        {"name": "nothing", "arguments": {}},
        {"name": "bank_pay", "arguments": {"amount": 1}},
    ],
)
def test_the_fast_route_answers_as_the_sdk_does(lab, monkeypatch, protocol, params):
    headers = {**ACCEPT, "MCP-Protocol-Version": protocol}
    if protocol == PROTOCOLS[-1]:
        headers |= {"Mcp-Method": "tools/call", "Mcp-Name": params["name"]}
        meta = {"protocolVersion": protocol, "clientCapabilities": {}}
        params = {**params, "_meta": {f"io.modelcontextprotocol/{k}": v for k, v in meta.items()}}

    def answer():
        reply = lab.agent.http.post("/mcp", json={**CALL, "params": params}, headers=headers)
        return reply.status_code, reply.json()

    with monkeypatch.context() as only_fast:
        only_fast.delattr("vyre_door.mcp_route.McpRoute._delegate")
        fast = answer()
    monkeypatch.setattr("vyre_door.mcp_route._decode", lambda body: None)
    assert fast == answer()
    assert "result" in fast[1]


@pytest.mark.parametrize("protocol", PROTOCOLS)
@pytest.mark.parametrize("start", [b"", b" \n", b"\xef\xbb\xbf"])
def test_one_way_in_a_batch_runs_nothing(lab, protocol, start):
    before = lab.space.store.size
    headers = {**ACCEPT, "MCP-Protocol-Version": protocol}
    reply = lab.agent.http.post(
        "/mcp", content=start + json.dumps([CALL]).encode(), headers=headers
    )
    assert (reply.status_code, lab.space.store.size) == (400, before)


@pytest.mark.parametrize("protocol", PROTOCOLS[-2:])
@pytest.mark.parametrize("body", [b"", b"{", b"7", b"\xff", b'{"a":' * 50_000], ids=len)
def test_a_malformed_message_is_a_protocol_error(lab, protocol, body):
    headers = {**ACCEPT, "MCP-Protocol-Version": protocol}
    reply = lab.agent.http.post("/mcp", content=body, headers=headers)
    assert reply.status_code == 400
    assert reply.json()["error"]["code"] in (-32700, -32600, -32602)


def test_a_header_that_names_another_tool_than_the_body_is_refused(lab):
    meta = {
        "io.modelcontextprotocol/protocolVersion": PROTOCOLS[-1],
        "io.modelcontextprotocol/clientCapabilities": {},
    }
    headers = {"MCP-Protocol-Version": PROTOCOLS[-1], "Mcp-Method": "tools/call", "Mcp-Name": "x"}
    body = {**CALL, "params": {**ECHO, "_meta": meta}}
    assert lab.agent.http.post("/mcp", json=body, headers=ACCEPT | headers).status_code == 400


def test_no_stream_is_left_open_that_a_revocation_would_not_end(lab):
    with lab.agent.http.stream("GET", "/mcp", headers=ACCEPT) as reply:
        assert reply.status_code == 405


def test_only_an_agents_key_opens_mcp(lab):
    assert lab.owner.http.post("/mcp", json=CALL).status_code == 401
    wrong = lab.agent.http.post("/mcp", json=CALL, headers={"Authorization": "Bearer vyre_no"})
    assert (wrong.status_code, wrong.headers["WWW-Authenticate"][:6]) == (401, "Bearer")
