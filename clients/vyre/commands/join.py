import platform
from typing import Annotated

import typer

from vyre.client import Client
from vyre.home import Home
from vyre.login import Login
from vyre.shell import daemon, inputs, output, witness


def main(
    name: Annotated[str | None, typer.Option(help="What to call this computer.")] = None,
    port: Annotated[
        int | None,
        typer.Option(min=0, max=65535, help="The port on loopback: 7420 at first, 0 for any."),
    ] = None,
) -> None:
    """Make this computer your device on a Vyre server, and start its daemon.

    It asks for the code from `vyre devices add` or the Computers page, or reads standard input.
    """
    home = Home.find()
    if home.is_device:
        output.fail(f"This computer has joined {home.membership().url}. Run `vyre leave` first.")
    if home.read("keys/setup.code"):
        output.fail(
            f"{home.path} holds a new Space that nobody has set up. To join a server instead,"
            " run `vyre down`, move that folder aside, and run this again."
        )
    if home.read("keys/head"):
        output.fail(f"{home.path} holds a Space of its own. Set VYRE_HOME to another folder.")
    if login := Login.load():
        output.fail(f"This CLI is logged in to {login.url}. Run `vyre logout` first.")
    code = inputs.secret("Code").strip()
    options = [f"--join={name or platform.node()[:64]}"]
    options += [] if port is None else [f"--port={port}"]
    with output.progress("Joining"):
        daemon.launch(home, *options, told=code)
    with Client.of_home(home) as client:
        witness.greet(client)
    joined, running = home.membership(), home.require_running()
    output.answer(
        {**joined._asdict(), "pid": running.pid, "port": running.port},
        f"{joined.name} has joined {joined.url} as {joined.person}.",
        "Commands here now work against that server. Next, if you like:",
        "  vyre connect claude    gives a local agent Vyre's tools",
        "  vyre devices host      runs your chats on this computer",
    )
