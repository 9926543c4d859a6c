"""HTTP load from wrk, with every reply checked."""

import json
import re
import subprocess
from collections.abc import Sequence
from pathlib import Path

import httpx2

SCRIPT = Path(__file__).with_name("checked.lua")
MODERN = "2026-07-28"
PERSON_GONE_SECONDS = 0.25  # Until so long after a person's call, agents' calls take turns.
_PATIENCE_SECONDS = 8
_COUNTED_ID = 100_000_000  # The script counts up from this.


def rate(
    url: str,
    headers: dict[str, str],
    body: object,
    expect: str,
    connections: int,
    seconds: int = 1,
    within: Sequence[str] = (),
) -> float:
    """Replies a second. Each must have status 200 and hold `expect`. `within` runs wrk."""
    lines = {"Content-Type": "application/json", **headers}
    named = [word for name, value in lines.items() for word in ("-H", f"{name}: {value}")]
    command = [
        *within,
        "wrk",
        "-t1",
        f"-c{connections}",
        f"-d{seconds}s",
        "--timeout",
        "30s",
        *named,
    ]
    report = subprocess.run(
        [*command, "-s", SCRIPT, url, "--", json.dumps(body), expect],
        capture_output=True,
        text=True,
        check=True,
    ).stdout
    good, bad, microseconds = map(int, re.search(r"checked (\d+) (\d+) (\d+)", report).groups())
    if not (bad or good) and seconds < _PATIENCE_SECONDS:  # A first call may load libraries.
        return rate(url, headers, body, expect, connections, 2 * seconds, within)
    if bad or not good:
        raise RuntimeError(f"{bad} wrong replies and {good} right ones from {url}")
    return good / microseconds * 1e6


def mcp_call(protocol: str, tool: str, arguments: object) -> tuple[dict[str, str], object]:
    """The headers and body of a `tools/call`."""
    headers = {"Accept": "application/json, text/event-stream", "MCP-Protocol-Version": protocol}
    params = {"name": tool, "arguments": arguments}
    if protocol == MODERN:
        headers |= {"Mcp-Method": "tools/call", "Mcp-Name": tool}
        params["_meta"] = {
            "io.modelcontextprotocol/protocolVersion": protocol,
            "io.modelcontextprotocol/clientCapabilities": {},
        }
    return headers, {"jsonrpc": "2.0", "id": _COUNTED_ID, "method": "tools/call", "params": params}


def mcp_session(url: str, protocol: str) -> dict[str, str]:
    """The header of a new session. Without one, the SDK does far more for each call."""
    if protocol == MODERN:  # It has no sessions.
        return {}
    headers, client = mcp_call(protocol, "", {})[0], {"name": "bench", "version": "1"}
    terms = {"protocolVersion": protocol, "capabilities": {}, "clientInfo": client}
    opening = {"jsonrpc": "2.0", "id": 0, "method": "initialize", "params": terms}
    with httpx2.Client(headers=headers, trust_env=False) as http:
        reply = http.post(url, json=opening).raise_for_status()
        session = {"Mcp-Session-Id": reply.headers["Mcp-Session-Id"]}
        opened = {"jsonrpc": "2.0", "method": "notifications/initialized"}
        http.post(url, headers=session, json=opened).raise_for_status()
    return session
