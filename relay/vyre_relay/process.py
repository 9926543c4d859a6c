"""A relay as a process: its ports, its list of names and its signals."""

import asyncio
import os
import resource
import signal
import socket
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from vyre_relay import openings
from vyre_relay.hello import Junk, host_name
from vyre_relay.names import Names, read_list
from vyre_relay.server import Relay


class CannotRelay(Exception):
    """Says what to do."""


class Options(NamedTuple):
    names: Path | None
    domain: str | None
    address: str = ""
    port: int = 443
    http_port: int = 80

    def read_names(self) -> Names:
        if not (self.names or self.domain):
            raise CannotRelay("Say whom to relay for, with `--names FILE` or `--domain NAME`.")
        try:
            domain = host_name(self.domain) if self.domain else None
        except Junk:
            raise CannotRelay("--domain: give a host name, such as relay.example.com") from None
        try:
            return Names(read_list(self.names.read_text("utf-8-sig")) if self.names else {}, domain)
        except UnicodeError:
            raise CannotRelay(f"{self.names} is not UTF-8 text. Save it as that.") from None
        except OSError as error:
            raise CannotRelay(f"{self.names} cannot be read: {error.strerror}.") from None
        except ValueError as error:
            raise CannotRelay(f"{self.names}, {error}.") from None


async def serve(
    options: Options, ready: Callable[[int, int], None], report: Callable[[str], None]
) -> None:
    """Runs until SIGINT or SIGTERM. SIGHUP reads the list again. `ready` is given the ports."""
    names, loop, stop = options.read_names(), asyncio.get_running_loop(), asyncio.Event()
    with suppress(ValueError):  # macOS states a limit that it does not grant.
        _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    with _listen(options, options.port) as secure, _listen(options, options.http_port) as plain:
        port = secure.getsockname()[1]
        relay, reception = Relay(names, port, report), openings.Reception()

        def read_again() -> None:
            try:
                relay.rename(options.read_names())
                report("The names have been read again.")
            except CannotRelay as error:
                report(f"{error} The names stay as they were.")

        loop.add_signal_handler(signal.SIGHUP, read_again)
        for ending in (signal.SIGINT, signal.SIGTERM):
            loop.add_signal_handler(ending, stop.set)
        async with asyncio.TaskGroup() as tasks:
            accepting = [
                tasks.create_task(reception.accept(secure, relay.secure)),
                tasks.create_task(reception.accept(plain, relay.plain)),
            ]
            ready(port, plain.getsockname()[1])
            await stop.wait()
            for task in accepting:
                task.cancel()
        await reception.close()


def _listen(options: Options, port: int) -> socket.socket:
    try:
        return openings.listen(port, options.address)
    except OSError as error:
        raise CannotRelay(
            f"Cannot listen on port {port}: {os.strerror(error.errno or 0)}."
            " Choose another, or run it with `vyre service install-relay`."
        ) from None
