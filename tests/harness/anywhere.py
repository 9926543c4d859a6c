"""A server that accepts no connection, with a public name through a relay."""

from types import SimpleNamespace

import pytest

from tests.harness.network import Https, Network, Pebble, Relay, settled

NAME, SITE = "vyre.example.test", "shop.sites.test"
URL = f"https://{NAME}"


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    folder = tmp_path_factory.mktemp("anywhere")
    with Network(folder / "network") as network:
        relay, pebble = Relay(network), Pebble(network)
        server, away = network.host(inbound=False), network.host()
        daemon = server.daemon(folder / "home")
        owner = daemon.set_up()
        given = f"{owner.call('expose.id', relay=relay.NAME)['id']}.{relay.NAME}"
        relay.host.name(NAME, given, SITE)
        relay.allow(owner, NAME)
        owner.do("expose.add", name=NAME, relay=relay.NAME, **pebble.arguments)
        settled(owner, NAME)
        agent = owner.add_agent()
        yield SimpleNamespace(**locals(), key=f"Bearer {agent.key}")
        assert daemon.complaints() == []
        assert "Traceback" not in relay.log.read_text()


def outside(world, name=NAME):
    return Https(world.away, name, world.pebble.trust)
