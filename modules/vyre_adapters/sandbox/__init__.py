"""Runs programs under bubblewrap, with no network. `docs/sandbox.md` says what they can reach."""

from vyre_adapters.sandbox.erasing import erase_folder
from vyre_adapters.sandbox.layout import HOME, ORIGIN, WORKSPACE, Sandbox, own_python
from vyre_adapters.sandbox.processes import Finished, check, run, spawn
from vyre_adapters.sandbox.sockets import listen, serving
from vyre_adapters.sandbox.terminal import Terminal, open_terminal

__all__ = [
    "HOME",
    "ORIGIN",
    "WORKSPACE",
    "Finished",
    "Sandbox",
    "Terminal",
    "check",
    "erase_folder",
    "listen",
    "open_terminal",
    "own_python",
    "run",
    "serving",
    "spawn",
]
