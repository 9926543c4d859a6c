"""Clients that stop halfway through a request, never read the reply, or vanish."""

import json
import random
import socket
import struct
import time
from collections import Counter
from urllib.parse import quote

from tests.harness.files import put

ESTABLISHED = 1  # The first byte of TCP_INFO.


def head(caller, path, length, method="POST"):
    """The head of a request by `caller`."""
    built = caller.http.build_request(method, path)
    headers = {**built.headers, "content-length": length, "content-type": "application/json"}
    lines = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
    return f"{method} {path} HTTP/1.1\r\n{lines}\r\n".encode()


def request(caller, tool, /, **arguments):
    body = json.dumps(arguments).encode()
    return head(caller, f"/v1/call/{tool}", len(body)) + body


class Stallers:
    """A stalled client hangs up after `patience` seconds. With none, the daemon must cut it."""

    def __init__(self, load, patience=None):
        self.port, self.patience, self.counts = load.daemon.port, patience, Counter()
        self._open = []
        owner, agent = load.owner, load.agent
        large = put(owner, "large.bin", random.Random(0).randbytes(12 << 20))["id"]
        upload = "/v1/upload/files.upload?args=" + quote('{"name": "never.bin"}')
        self.kinds = {
            "silent": b"",
            "half a head": request(agent, "system.echo")[:60],
            "half a body": head(agent, "/v1/call/system.echo", 200_000) + b" " * 20_000,
            "half an MCP call": head(agent, "/mcp", 1000) + b'{"jsonrpc":',
            "half an upload": head(owner, upload, 1 << 20) + bytes(100_000),
            "half a sign-in": head(owner, "/v1/auth/login", 1000) + b"{",
            "an unread reply": request(agent, "records.list", type="Clients", limit=500),
            "an unread page": head(owner, "/log", 0, "GET"),
            "an unread download": request(owner, "files.download", id=large),
            "an unread stream": request(owner, "log.watch", routine=True),
        }
        load.daemon.cleanup.callback(self.close)

    def stall(self, chance):
        kind = chance.choice(list(self.kinds))
        client = socket.socket()
        client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
        client.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))  # Resets.
        client.connect(("127.0.0.1", self.port))
        client.sendall(self.kinds[kind])
        self.counts[kind] += 1
        patience = self.patience or float("inf")
        if chance.random() < 0.7:
            patience = 0  # It vanishes.
        elif kind == "an unread stream":  # Until the buffers are full, it looks like any reader.
            patience = min(patience, 120)
        self._let_go()
        self._open.append((client, time.monotonic() + patience))

    def _let_go(self):
        for client, until in self._open:
            state = client.getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, 1)[0]
            if state != ESTABLISHED or until <= time.monotonic():
                client.close()
        self._open = [each for each in self._open if each[0].fileno() != -1]

    def close(self):
        for client, _ in self._open:
            client.close()
