"""A checked and logged `system.echo`, beside servers that check and log nothing."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from bench.kit import Row, in_turns, peers
from bench.kit.load import MODERN, mcp_call, mcp_session, rate
from tests.harness.daemon import Daemon

TEXT = "Could you send the March figures?"


def rows(folder: Path) -> Iterator[Row]:
    with (
        Daemon(folder / "home").start() as daemon,
        peers.serving("bench.kit.peers:bare_mcp_with_sessions") as sdk,
        peers.serving("bench.kit.peers:bare_starlette") as starlette,
    ):
        owner = daemon.set_up()
        # With a secret in the vault, every reply and event is searched for it.
        owner.do("vault.put", name="mail", value="a password to look for", hosts=[])
        key = {"Authorization": f"Bearer {owner.add_agent().key}"}
        url = f"http://127.0.0.1:{daemon.port}"

        for protocol, connections, text, target in (
            (MODERN, 32, TEXT, 2),
            ("2025-11-25", 32, TEXT, 2),
            (MODERN, 1, TEXT, 1),
            ("2025-11-25", 1, TEXT, 1),
            (MODERN, 32, TEXT * 300, None),
        ):
            headers, body = mcp_call(protocol, "system_echo", {"text": text})
            session = mcp_session(f"{sdk.url}/mcp", protocol)
            ours, theirs = in_turns(
                partial(rate, f"{url}/mcp", headers | key, body, TEXT, connections),
                partial(rate, f"{sdk.url}/mcp", headers | session, body, TEXT, connections),
                rounds=15 if connections == 1 else 5,
            )
            work = f"MCP {protocol}, {connections} at once, {len(text):,} characters"
            yield Row(work, ours, "calls/s", "bare MCP SDK", theirs, at_least=target)

        ours, theirs = in_turns(
            partial(rate, f"{url}/v1/call/system.echo", key, {"text": TEXT}, TEXT, 32),
            partial(rate, f"{starlette.url}/", {}, {"text": TEXT}, TEXT, 32),
            rounds=15,
        )
        yield Row("/v1/call, 32 at once", ours, "calls/s", "bare Starlette", theirs, at_least=0.5)
