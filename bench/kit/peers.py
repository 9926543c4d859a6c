"""The bare servers that Vyre is measured beside, each in a process of its own."""

import socket
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple


class Peer(NamedTuple):
    url: str
    pid: int


@contextmanager
def serving(factory: str, environment: dict[str, str] | None = None) -> Iterator[Peer]:
    """Serves the ASGI app that MODULE:FUNCTION makes, on uvloop and httptools as Vyre is."""
    with socket.create_server(("127.0.0.1", 0), backlog=2048) as listener:
        descriptor = listener.fileno()
        command = [sys.executable, "-m", __name__, factory, str(descriptor)]
        with subprocess.Popen(
            command, pass_fds=[descriptor], stdout=subprocess.PIPE, env=environment
        ) as process:
            try:
                process.stdout.readline()
                yield Peer(f"http://127.0.0.1:{listener.getsockname()[1]}", process.pid)
            finally:
                process.kill()


def bare_mcp(*, sessions: bool = False) -> object:
    from mcp.server.mcpserver import MCPServer

    server = MCPServer("bare", log_level="WARNING")

    @server.tool()
    async def system_echo(text: str) -> dict[str, str]:
        return {"text": text}

    return server.streamable_http_app(json_response=True, stateless_http=not sessions)


def bare_mcp_with_sessions() -> object:
    return bare_mcp(sessions=True)


def bare_starlette() -> object:
    from starlette.applications import Starlette
    from starlette.responses import JSONResponse
    from starlette.routing import Route

    async def echo(request):
        return JSONResponse({"text": (await request.json())["text"]})

    return Starlette(routes=[Route("/", echo, methods=["POST"])])


if __name__ == "__main__":
    import uvicorn
    from uvicorn.importer import import_from_string

    config = uvicorn.Config(
        import_from_string(sys.argv[1])(),
        loop="uvloop",
        http="httptools",
        access_log=False,
        log_level="warning",
        proxy_headers=False,
        server_header=False,
        date_header=False,
    )
    print("ready", flush=True)
    uvicorn.Server(config).run([socket.socket(fileno=int(sys.argv[2]))])
