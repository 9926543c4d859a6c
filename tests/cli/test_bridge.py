import asyncio
import json

import pytest
from mcp import Client, StdioServerParameters

from tests.harness.daemon import BIN

MAIL = {"via": "mailbox", "to": ["client@example.com"], "text": "Hello", "reason": "Asked"}


def bridge(home, key, mode):
    environment = {"VYRE_HOME": str(home.home), "VYRE_KEY": key}
    server = StdioServerParameters(command=str(BIN / "vyre"), args=["mcp"], env=environment)
    return Client(server, mode=mode)


@pytest.mark.parametrize(("mode", "version"), [("legacy", "2025-11-25"), ("auto", "2026-07-28")])
def test_a_long_wait_holds_up_no_other_request(cli, mode, version):
    async def session():
        async with bridge(cli, cli.owner.add_agent(f"bridge {mode}").key, mode) as client:
            assert client.protocol_version == version
            assert "gate_request" in [tool.name for tool in (await client.list_tools()).tools]
            held = (await client.call_tool("gate_request", MAIL)).structured_content["held"]
            waiting = asyncio.create_task(client.call_tool("gate_wait", {"id": held["id"]}))
            texts = [f"é{number}" for number in range(20)]
            calls = (client.call_tool("system_echo", {"text": text}) for text in texts)
            assert [r.structured_content["text"] for r in await asyncio.gather(*calls)] == texts
            assert not waiting.done()
            cli.owner.approve(held)
            assert (await waiting).structured_content["state"] == "done"

    asyncio.run(session())


def test_a_call_made_while_the_daemon_is_away_is_answered_when_it_is_back(fresh):
    key = fresh.start().set_up().add_agent().key

    async def session():
        async with bridge(fresh, key, "legacy") as client:
            await client.call_tool("system_echo", {"text": "before"})
            fresh.stop()
            call = asyncio.create_task(client.call_tool("system_echo", {"text": "after"}))
            fresh.port = 0
            await asyncio.to_thread(fresh.start)
            assert (await call).structured_content == {"text": "after"}

    asyncio.run(session())


def test_the_bridge_never_acts_as_the_owner_and_outlives_bad_lines(cli):
    assert "VYRE_KEY" in cli.refusal("mcp")
    ping = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "ping"})
    lines = f"not json\n[{ping}]\n{ping}\n"
    done = cli.vyre("mcp", "--key-file", cli.home / "keys/cli.token", stdin=lines)
    broken, batch, refused = map(json.loads, done.stdout.splitlines())
    assert (broken["error"]["code"], batch["error"]["code"]) == (-32700, -32600)
    assert refused["id"] == 1 and "agent's key" in refused["error"]["message"]
