"""The MCP conformance suite's server scenarios. `docs/oauth.md` says why some do not apply."""

import http.client
import json
import re
import subprocess

from tests.harness.upstream import node_package, said

APPLY = {
    *("server-initialize", "ping", "tools-list", "json-schema-2020-12", "dns-rebinding-protection"),
    *("tools-call-simple-text", "tools-call-image", "tools-call-audio", "tools-call-error"),
    *("tools-call-embedded-resource", "tools-call-mixed-content"),
}
DO_NOT = re.compile(
    r"(resources|prompts|elicitation|server-sse|logging|completion)-.*"
    r"|tools-call-(with-logging|with-progress|sampling|elicitation)"
)

TEXT = {"type": "text", "text": "Words."}
IMAGE = {"type": "image", "data": "aGVsbG8=", "mimeType": "image/png"}
RESOURCE = {
    "type": "resource",
    "resource": {"uri": "test://note", "mimeType": "text/plain", "text": "A note."},
}
CONTENT = {
    "simple_text": [TEXT],
    "image_content": [IMAGE],
    "audio_content": [{"type": "audio", "data": "aGVsbG8=", "mimeType": "audio/wav"}],
    "embedded_resource": [RESOURCE],
    "multiple_content_types": [TEXT, IMAGE, RESOURCE],
    "error_handling": None,
}
SCHEMA = {
    "$schema": "https://json-schema.org/draft/2020-12/schema",
    "type": "object",
    "$defs": {"address": {"type": "object"}},
    "properties": {"address": {"$ref": "#/$defs/address"}},
    "additionalProperties": False,
}


def with_key(daemon, key, own_url):
    """The suite has no way to send a key, so a proxy adds it. It passes on Host as it came."""

    def forward(request):
        headers = {**request.headers, "Authorization": f"Bearer {key}"}
        if headers.get("origin", headers.get("Origin")) == own_url:
            headers = {name: value for name, value in headers.items() if name.lower() != "origin"}
        vyre = http.client.HTTPConnection("127.0.0.1", daemon.port)
        vyre.request(request.method, request.target, request.body, headers)
        reply = vyre.getresponse()
        kind = reply.getheader("Content-Type", "")
        body = b"" if "event-stream" in kind else reply.read()
        reply.close()
        vyre.close()
        return reply.status, body, {"Content-Type": kind}

    return forward


def test_every_scenario_that_applies_passes(daemon, owner, agent, upstream, service, tmp_path):
    node = node_package("node/bin/node")
    suite = node_package("@modelcontextprotocol/conformance/dist/index.js")
    for name in (*CONTENT, "schema_2020_12_tool"):
        upstream.tools[name] = {"name": name, "description": "A fixture.", "inputSchema": SCHEMA}

    def reply(params):
        content = CONTENT[params["name"]]
        return {"result": {"content": content}} if content else said("It failed.", isError=True)

    upstream.reply = reply
    for name, tools in (("test", CONTENT), ("json", ["schema_2020_12_tool"])):
        operations = {tool: {"kind": "read"} for tool in tools}
        owner.do("connections.add", **upstream.connection(name=name, operations=operations))
        owner.call("connections.test", name=name)
    service.answer = with_key(daemon, agent.key, service.url)

    command = [node, suite, "server", "--url", f"{service.url}/mcp", "--suite", "all"]
    subprocess.run([*command, "-o", tmp_path / "out"], capture_output=True, timeout=150, env={})
    outcomes = {
        re.fullmatch(r"server-(.*)-\d{4}-\d\d-\d\dT.*", file.parent.name)[1]: {
            check["status"] for check in json.loads(file.read_text())
        }
        for file in (tmp_path / "out").glob("*/checks.json")
    }
    assert {name: seen for name, seen in outcomes.items() if not DO_NOT.fullmatch(name)} == {
        name: {"SUCCESS"} for name in APPLY
    }
    # Two scenarios take any error for a pass, so make sure that each fixture was reached.
    assert {call["name"] for call in upstream.calls} == set(CONTENT)
