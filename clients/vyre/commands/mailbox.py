from typing import Annotated

import typer

from vyre.shell import calls, inputs, output

app = typer.Typer(help="Read the built-in practice mailbox.")


@app.command("list")
def list_(most: inputs.Most = 20) -> None:
    """List its messages, newest first."""
    messages = calls.listed("mailbox.list", "messages", most)
    output.table(
        {"messages": messages},
        ("number", "received", "to", "subject"),
        [(n, output.when(m["received"]), m["to"], m["subject"]) for n, m in enumerate(messages, 1)],
        empty="It is empty. Try `vyre gate request --via mailbox --to you@example.com --text Hi`.",
    )


@app.command()
def show(number: Annotated[int, typer.Argument(min=1, help="1 is the newest.")] = 1) -> None:
    """Show a message."""
    messages = calls.listed("mailbox.list", "messages", number)
    if len(messages) < number:
        output.fail(f"There is no message {number}. See `vyre mailbox list`.")
    output.details(messages[-1], messages[-1])
