"""A call waits for one sync, so its rate depends on the disk. These disks are simulated."""

import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from bench.calls import TEXT
from bench.kit import Row, in_turns, peers
from bench.kit.load import MODERN, mcp_call, rate
from tests.harness.daemon import Daemon


def rows(folder: Path) -> Iterator[Row]:
    headers, body = mcp_call(MODERN, "system_echo", {"text": TEXT})
    with peers.serving("bench.kit.peers:bare_mcp") as sdk:
        for sync, connections, target in (("0.1", 1, 1), ("2", 32, None)):
            with Daemon(folder / sync) as daemon:
                daemon.program = [sys.executable, Path(__file__).parent / "kit/set_disk.py", sync]
                owner = daemon.start().set_up()
                owner.do("vault.put", name="mail", value="a password to look for", hosts=[])
                key = {"Authorization": f"Bearer {owner.add_agent().key}"}
                url = f"http://127.0.0.1:{daemon.port}/mcp"
                ours, theirs = in_turns(
                    partial(rate, url, headers | key, body, TEXT, connections),
                    partial(rate, f"{sdk.url}/mcp", headers, body, TEXT, connections),
                    rounds=5,
                )
            work = f"MCP {MODERN}, {connections} at once, simulated {sync} ms syncs"
            yield Row(work, ours, "calls/s", "bare MCP SDK", theirs, at_least=target)
