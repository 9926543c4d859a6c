"""A scripted outside HTTP service on loopback."""

import json
import threading
from collections.abc import Iterator
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

import pytest


class Request(NamedTuple):
    method: str
    target: str
    headers: object
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)


class Service:
    """Set `answer(request)` to give `(status, body[, headers])`, or None to hang up.

    A body is bytes, a JSON value, or an iterator of bytes to stream.
    """

    def __init__(self, tls=None, port=0):
        self.requests = []
        self.answer = lambda request: (200, {"ok": True})
        self._server = ThreadingHTTPServer(("127.0.0.1", port), _Handler)
        self._server.service = self
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self.port = self._server.server_port
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=[0.02], daemon=True).start()
        return self

    def __exit__(self, *error):
        self._server.shutdown()
        self._server.server_close()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with suppress(ConnectionError):
            super().handle()

    def _serve(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        request = Request(self.command, self.path, self.headers, body)
        self.server.service.requests.append(request)
        answer = self.server.service.answer(request)
        if answer is None:
            self.close_connection = True
            return
        status, content, headers = (*answer, {})[:3]
        if not isinstance(content, bytes | Iterator):
            content = json.dumps(content).encode()
            headers = {"Content-Type": "application/json", **headers}
        if isinstance(content, bytes):
            headers, content = {"Content-Length": len(content), **headers}, [content]
        else:
            headers = {"Connection": "close", **headers}
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, str(value))
        self.end_headers()
        for chunk in content if self.command != "HEAD" else ():
            self.wfile.write(chunk)

    do_GET = do_HEAD = do_POST = do_PUT = do_PATCH = do_DELETE = _serve

    def log_message(self, *words):
        pass


@pytest.fixture
def service():
    with Service() as running:
        yield running
