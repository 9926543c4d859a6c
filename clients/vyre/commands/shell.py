import codecs
import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from shutil import get_terminal_size
from typing import Annotated

import typer

from vyre.client import Client
from vyre.errors import VyreError
from vyre.shell import calls, output
from vyre.shell.chat_names import LastChat, chosen

_END_OF_INPUT = "\x04"


def main(
    chat: LastChat = None,
    command: Annotated[
        str | None, typer.Option("--command", "-c", help="Run this, in place of a prompt.")
    ] = None,
) -> None:
    """Open a terminal in a chat's sandbox, among its files."""
    chat, (columns, rows) = chosen(chat), get_terminal_size()
    wanted = calls.given({"id": chat, "rows": rows, "columns": columns, "command": command})
    items = calls.client().stream("threads.shell", wanted)
    place = {"id": chat, "terminal": next(items)["terminal"]}

    def resized(*_: object) -> None:
        columns, rows = get_terminal_size()
        with suppress(VyreError), Client() as client:
            client.call("threads.type", {**place, "rows": rows, "columns": columns})

    signal.signal(signal.SIGWINCH, resized)
    with _raw_keys():
        threading.Thread(target=_type, args=(place,), daemon=True).start()
        for item in items:
            if output.mode.json:
                output.print_json(item, one_line=True)
            elif "output" in item:  # As with ssh, the program draws on this terminal.
                sys.stdout.write(item["output"])
                sys.stdout.flush()
            if "code" in item:
                raise typer.Exit(item["code"])
    output.fail("The terminal was closed. Open another with `vyre shell`.")


def _type(place: dict[str, str]) -> None:
    decoder = codecs.getincrementaldecoder("utf-8")("replace")
    with suppress(VyreError, OSError), Client() as client:
        while typed := os.read(sys.stdin.fileno(), 1 << 16):
            client.call("threads.type", {**place, "text": decoder.decode(typed)})
        client.call("threads.type", {**place, "text": _END_OF_INPUT})


@contextmanager
def _raw_keys() -> Iterator[None]:
    if not sys.stdin.isatty():
        yield
        return
    import termios
    import tty

    before = termios.tcgetattr(sys.stdin)
    tty.setraw(sys.stdin)
    try:
        yield
    finally:
        termios.tcsetattr(sys.stdin, termios.TCSADRAIN, before)
