"""One caller that takes more than its share of memory or of connections."""

import select
import socket
from contextlib import ExitStack
from http.client import HTTPResponse

from tests.harness.daemon import eventually
from tests.trust.capped import MIB, error_of
from tests.trust.stalling import ESTABLISHED, head, request


def overfill(caller, clients):
    """Of five bodies of 25 MiB that lack their last byte, one must be refused."""
    for client in clients:
        client.sendall(head(caller, "/mcp", 25 * MIB + 1) + bytes(25 * MIB))
    refused, *_ = select.select(clients, [], [], 60)[0]
    with HTTPResponse(refused) as reply:
        reply.begin()
        return error_of(reply.status, reply.read())


def unfinished_bodies(space):
    agent = space.owner.add_agent(space.name())
    with space.metered(), ExitStack() as stack:
        error = overfill(agent, [stack.enter_context(space.connection()) for _ in range(5)])
        assert agent.call("system.echo", text="Small")
        assert space.owner.call("system.echo", text="x" * 20_000)
    eventually(lambda: agent.post("system.echo", {"text": "x" * 20_000}).is_success)
    return error


def is_open(client):
    return client.getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, 1)[0] == ESTABLISHED


def many_connections(space, most=1024):
    """An agent and a stranger each open too many. A person's older one must outlive theirs."""
    agent = space.owner.add_agent(space.name())
    with space.metered(), ExitStack() as stack:

        def connect(caller):
            client = stack.enter_context(space.connection())
            if caller:
                client.sendall(request(caller, "system.echo", text="Hello"))
                assert client.recv(1 << 16).startswith(b"HTTP/1.1 200")
            return client

        person = connect(space.owner)
        crowd = [connect(caller) for caller in (agent, None) for _ in range(most * 3 // 4)]
        assert is_open(connect(space.owner)) and is_open(person)
        kept = sum(map(is_open, crowd))
    return {
        "code": "cut",
        "message": f"to under {most:,}" if most // 2 < kept < most else f"{kept}",
    }
