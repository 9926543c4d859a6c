import signal
import sys
from typing import Annotated

import typer

from vyre.client import Client
from vyre.endpoints import Remote
from vyre.errors import VyreError
from vyre.home import Home, Running
from vyre.shell import calls, daemon, output, passkeys


def main(
    port: Annotated[
        int | None,
        typer.Option(min=0, max=65535, help="The port on loopback: 7420 at first, 0 for any."),
    ] = None,
    url: Annotated[
        str | None,
        typer.Option(help='The address that people use, as https://NAME. "" for localhost.'),
    ] = None,
    foreground: Annotated[
        bool, typer.Option("--foreground", help="Stay, and log to standard error.")
    ] = False,
) -> None:
    """Start Vyre. It remembers its port and its URL."""
    home, process = Home.find(), None
    if (running := home.running()) and not foreground:
        if not _is_as_asked(running, port, url):
            output.fail(f"Vyre is already running at {running.url}. Run `vyre down` first.")
    elif home.is_service:
        output.fail(f"Vyre is a system service here. Start it with `{home.start_command}`.")
    else:
        options = [f"--{name}={v}" for name, v in (("port", port), ("url", url)) if v is not None]
        with output.progress("Starting Vyre"):
            process = daemon.launch(home, *options, foreground=foreground)
    if process and foreground:
        for stop in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            signal.signal(stop, lambda *_: process.terminate())
    _announce(home, home.require_running())
    if process and foreground:
        sys.exit(process.wait())


def _is_as_asked(running: Running, port: int | None, url: str | None) -> bool:
    if url is not None:
        wanted = Remote.parse(url or f"http://localhost:{running.port}").url
        if wanted.removesuffix(":443") != running.url:
            return False
    return port in (None, 0, running.port)


def _announce(home: Home, running: Running) -> None:
    setup = home.setup_url(running)
    output.answer(
        {**running._asdict(), "setup_url": setup},
        f"Vyre is running at {running.url}",
        *daemon.directions(home, running),
    )
    if setup:
        calls.open_page(setup)
        return
    from vyre.shell import witness

    try:
        with Client.of_home(home) as client:
            if trouble := passkeys.stranded(status := client.call("system.status").result):
                output.note(trouble)
            if status["paused"]:
                output.note("Agents are paused. Let them work again with `vyre resume`.")
            witness.observe(client)
    except (VyreError, OSError) as error:  # It is up, which is what was asked.
        output.note(str(error))
