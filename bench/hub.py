"""A read that is checked, logged and forwarded, beside a proxy that only forwards it."""

import os
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from bench.kit import Row, in_turns, peers
from bench.kit.load import MODERN, mcp_call, rate
from tests.harness.daemon import Daemon

TEXT = "Could you send the March figures?"


def fastmcp_proxy() -> object:
    from contextlib import asynccontextmanager

    from fastmcp import Client
    from fastmcp.server.providers.proxy import FastMCPProxy

    shared = Client(os.environ["UPSTREAM"])

    @asynccontextmanager
    async def connected(server):
        async with shared:
            yield

    proxy = FastMCPProxy(client_factory=lambda: shared, lifespan=connected)
    return proxy.http_app(json_response=True, stateless_http=True)


def rows(folder: Path) -> Iterator[Row]:
    with (
        Daemon(folder / "home").start() as daemon,
        peers.serving("bench.kit.peers:bare_mcp") as sdk,
    ):
        upstream = f"{sdk.url}/mcp"
        owner = daemon.set_up()
        owner.do(
            "connections.add",
            name="far",
            type="mcp",
            url=upstream,
            headers={"Authorization": "Bearer {{vault:far}}"},
            secrets={"far": "a token to send and to look for"},
            operations={"echo": {"kind": "read", "tool": "system_echo"}},
        )
        owner.call("connections.test", name="far")
        key = {"Authorization": f"Bearer {owner.add_agent().key}"}
        url = f"http://127.0.0.1:{daemon.port}/mcp"

        with peers.serving("bench.hub:fastmcp_proxy", {"UPSTREAM": upstream}) as proxy:
            for connections, text, target in (
                (32, TEXT, 3),
                (1, TEXT, None),
                (32, TEXT * 200, None),
            ):
                headers, body = mcp_call(MODERN, "far_echo", {"text": text})
                plain = mcp_call(MODERN, "system_echo", {"text": text})
                loads = (
                    partial(rate, url, headers | key, body, TEXT),
                    partial(rate, f"{proxy.url}/mcp", *plain, TEXT),
                )
                for load in loads:  # One caller first, so that both are warm.
                    load(1)
                ours, theirs = in_turns(*(partial(load, connections) for load in loads), rounds=5)
                work = f"A forwarded read, {connections} at once, {len(text):,} characters"
                yield Row(work, ours, "calls/s", "fastmcp's proxy", theirs, at_least=target)
