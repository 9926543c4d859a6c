"""A chat as the argument of a command."""

from typing import Annotated

import typer

from vyre.shell import calls, naming, output


def _titles() -> dict[str, str]:
    chats = naming.everything("threads.list", "threads")
    chats += naming.everything("threads.list", "threads", archived=True)
    return naming.by_id(chats, "title")


_chats = calls.completer("threads.list", "threads", "id")
find = naming.finder("chat", "vyre chat list", _titles)
Chat = Annotated[
    str,
    typer.Argument(metavar="CHAT", help="Its title or id.", callback=find, autocompletion=_chats),
]
LastChat = Annotated[
    str | None,
    typer.Argument(
        metavar="CHAT", help="The default is the last used.", callback=find, autocompletion=_chats
    ),
]


def chosen(chat: str | None) -> str:
    """The chat that was named, or else the one that was used last."""
    if chat:
        return chat
    if not (recent := calls.call("threads.list", limit=1)["threads"]):
        output.fail("You have no chat yet. Start one with `vyre chat`.")
    return str(recent[0]["id"])
