"""`vyred`: opens the home, listens on loopback, and runs until it is told to stop."""

import argparse
import asyncio
import errno
import gc
import os
import signal
import socket
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import cast

import structlog
import uvicorn
import uvloop

from vyre_adapters import open_files
from vyre_adapters.bounded_http import PacedProtocol, plain_config
from vyre_door import checkup, registry
from vyre_door.app import App
from vyre_door.crowd import Crowd
from vyre_door.door import Door
from vyre_door.logs import DaemonLog
from vyre_door.outside import Outside
from vyre_door.settings import Settings, checked_url
from vyre_kernel import faults
from vyre_kernel.errors import CannotStart, VyreError
from vyre_kernel.home import Home, write_durably
from vyre_kernel.space import Space, open_space
from vyre_kernel.values import JsonObject, to_json

_STATE_FILE = "vyred.json"
_DEVICE_FILE = "device.json"
_GRACE_SECONDS = 10  # For replies under way. Acts under way are always waited for.

Report = Callable[[JsonObject], None]


class _Server(uvicorn.Server):
    def __init__(self, app: App, space: Space, on_ready: Callable[[], None]) -> None:
        config = plain_config(
            app,
            http=cast(type[asyncio.Protocol], Crowd(open_files.local_connections()).protocol),
            server_header=False,
            date_header=False,
            timeout_keep_alive=75,  # Longer than a proxy keeps its idle connections.
            timeout_graceful_shutdown=_GRACE_SECONDS,
        )
        super().__init__(config)
        self._space, self._on_ready, self._stop = space, on_ready, asyncio.Event()
        space.front.http = self._outside

    def _outside(self, url: str, *, site: bool = False) -> asyncio.Protocol:
        if self.should_exit:
            raise ConnectionError("the daemon is stopping")
        return PacedProtocol(self.config, self.server_state, {"outside": Outside(url, site)})

    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        for stop in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(stop, self._stop.set)
        yield

    async def main_loop(self) -> None:
        """In place of uvicorn's, which wakes ten times a second."""
        self._on_ready()
        await self._stop.wait()
        structlog.get_logger().info("stopping")
        await self._space.worker.stop()  # While it serves, so that approvers hear the outcome.
        self.should_exit = True
        # Clients trust the port while this file is there, so it goes before the port is let go.
        (self._space.about.home.root / _STATE_FILE).unlink(missing_ok=True)
        self._space.wind_down()


def options_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("vyred", description="Vyre's daemon. `vyre up` starts it.")
    parser.add_argument("--home", type=Path, required=True, help="the folder of data and keys")
    parser.add_argument("--port", type=int, help="0 picks a free one")
    parser.add_argument("--url", help="the address that people use; empty for localhost")
    parser.add_argument("--recover", action="store_true", help="start a new epoch, and exit")
    parser.add_argument("--check", action="store_true", help="say why it would not start, and exit")
    parser.add_argument("--log-to-file", action="store_true", help="log to vyred.log in the home")
    parser.add_argument("--report-fd", type=int, help="write one JSON line here, ready or not")
    parser.add_argument("--join", metavar="NAME", help="become a device, by the code on stdin")
    return parser


def main() -> None:
    options = options_parser().parse_args()

    def report(outcome: JsonObject) -> None:
        if options.report_fd is not None:
            os.write(options.report_fd, to_json(outcome) + b"\n")
            os.close(options.report_fd)
            options.report_fd = None
        elif "error" in outcome:
            print(outcome["error"], file=sys.stderr)

    os.umask(0o077)
    home = Home(options.home.absolute())
    try:
        with home.lock():
            log = DaemonLog(home.root / "vyred.log" if options.log_to_file else None)
            if options.check:
                uvloop.run(_check(home))
            elif options.join is not None or (home.root / _DEVICE_FILE).exists():
                uvloop.run(_serve_as_device(home, options, report))
            else:
                uvloop.run(
                    _recover(home) if options.recover else _serve(home, options, log, report)
                )
    except (CannotStart, VyreError, OSError) as error:
        full = isinstance(error, OSError) and error.errno in faults.NO_ROOM
        report({"error": f"The disk of {home.root} is full. Make room." if full else str(error)})
        sys.exit(1)
    report({})


async def _check(home: Home) -> None:
    await checkup.check(home)
    with ExitStack() as stack:
        _listen(Settings.load(home.root).port, stack)


async def _recover(home: Home) -> None:
    url, modules = Settings.load(home.root).address, registry.installed_modules()
    async with open_space(home, url, modules, recover=True):
        pass


@contextmanager
def _listening(
    home: Home, options: argparse.Namespace, report: Report
) -> Iterator[tuple[Settings, list[socket.socket], Callable[[], None]]]:
    """Also gives what to call once the listeners are served."""
    state_file = home.root / _STATE_FILE
    state_file.unlink(missing_ok=True)
    settings = Settings.load(home.root)
    if options.url is not None:
        settings.url = checked_url(options.url) if options.url else None
    with ExitStack() as stack:
        listeners = _listen(settings.port if options.port is None else options.port, stack)
        settings.port = listeners[0].getsockname()[1]
        state = {"url": settings.address, "pid": os.getpid(), "port": settings.port}

        def ready() -> None:
            settings.save(home.root)
            write_durably(state_file, to_json(state))
            stack.callback(state_file.unlink, missing_ok=True)
            gc.freeze()  # What start-up built stays, so collections need not look at it.
            gc.set_threshold(20_000)  # Above what the calls of one commit keep alive together.
            structlog.get_logger().info("listening", **state)
            report(state)

        yield settings, listeners, ready
        structlog.get_logger().info("stopped")


async def _serve(home: Home, options: argparse.Namespace, log: DaemonLog, report: Report) -> None:
    with _listening(home, options, report) as (settings, listeners, ready):
        modules = registry.installed_modules()
        async with open_space(home, settings.address, modules) as space:
            log.scrubber = space.scrubber
            app = App(Door(space), settings.port)
            server = _Server(app, space, ready)
            async with space.running(modules):
                async with space.work() as work:
                    work.emit(
                        "daemon.started", "space", version=version("vyre"), url=settings.address
                    )
                await server.serve(listeners)
                await app.close()


async def _serve_as_device(home: Home, options: argparse.Namespace, report: Report) -> None:
    """A device has no store, no modules and no authority."""
    from vyre_adapters.devices.resident import Resident
    from vyre_adapters.devices.uplink import join

    if options.recover or options.url:
        raise CannotStart("This computer has joined a server. Run that on the server.")
    with _listening(home, options, report) as (_, listeners, ready):
        if options.join is not None:
            await join(home.root, sys.stdin.read(), options.join)
        stopped = asyncio.Event()
        for stop in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(stop, stopped.set)
        async with Resident(home.root).running(listeners):
            ready()
            await stopped.wait()
            (home.root / _STATE_FILE).unlink(missing_ok=True)


def _listen(port: int, stack: ExitStack) -> list[socket.socket]:
    """Both loopback addresses: `localhost` names either, and no other program should have one."""
    if not 0 <= port <= 65535:
        raise CannotStart(f"--port {port} is not between 1 and 65535.")
    listeners: list[socket.socket] = []
    for family, address in ((socket.AF_INET, "127.0.0.1"), (socket.AF_INET6, "::1")):
        try:
            listener = socket.create_server((address, port), family=family, backlog=2048)
        except OSError as error:
            if listeners and error.errno != errno.EADDRINUSE:
                continue  # This machine has no IPv6.
            raise CannotStart(
                f"Cannot listen on port {port}: {os.strerror(error.errno or 0)}."
                " Choose another with `vyre up --port N`."
            ) from None
        listeners.append(stack.enter_context(listener))
        port = listener.getsockname()[1]
    return listeners


if __name__ == "__main__":
    main()
