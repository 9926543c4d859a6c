"""Calls through the relay, beside the same calls to the same server on its own TLS port."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from bench.kit import Row, in_turns, memory, seconds
from bench.kit.load import rate
from tests.harness.network import Https, Network, Pebble, Relay, settled

RELAYED, DIRECT = "relayed.example.test", "direct.example.test"
TEXT = "Could you send the March figures?"


def rows(folder: Path) -> Iterator[Row]:
    with Network(folder / "network") as network:
        relay, pebble = Relay(network), Pebble(network)
        server, client = network.host(DIRECT), network.host()
        owner = server.daemon(folder / "home").set_up()
        relay.host.name(RELAYED)
        relay.allow(owner, RELAYED)
        owner.do("expose.add", name=RELAYED, relay=relay.NAME, **pebble.arguments)
        owner.do("expose.add", name=DIRECT, **pebble.arguments)
        for name in (RELAYED, DIRECT):
            settled(owner, name)
        key = {"Authorization": f"Bearer {owner.add_agent().key}"}

        def calls(name: str, text: str, connections: int) -> float:
            url = f"https://{name}/v1/call/system.echo"
            return rate(url, key, {"text": text}, TEXT, connections, within=client.command())

        def visit(name: str) -> float:
            def fifty() -> None:
                for _ in range(50):
                    with Https(client, name, pebble.trust) as there:
                        assert there.ask("/v1/health")[0] == 200

            return seconds(fifty) * 20

        for text, connections, target in ((TEXT, 32, 0.7), (TEXT, 1, 0.7), (TEXT * 3000, 32, 0.7)):
            ours, theirs = in_turns(
                *(partial(calls, n, text, connections) for n in (RELAYED, DIRECT)), rounds=9
            )
            work = f"Through the relay, {connections} at once, {len(text):,} characters"
            yield Row(work, ours, "calls/s", "direct TLS", theirs, at_least=target)
        ours, theirs = in_turns(partial(visit, RELAYED), partial(visit, DIRECT))
        yield Row("A new connection through the relay", ours, "ms", "direct TLS", theirs)
        yield Row("The relay's peak memory", memory(relay.process.pid, "VmHWM"), "MB")
