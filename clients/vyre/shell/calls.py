"""Calling tools from a command, and following the holds that come of it."""

import os
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import cache
from itertools import islice

from vyre.client import Client
from vyre.errors import VyreError
from vyre.replies import Hold, JsonObject, Reply
from vyre.shell import output


@cache
def client() -> Client:
    return Client()


def ask(tool: str, /, **arguments: object) -> Reply:
    """The reply of a tool that may be held. Arguments that are None are left out."""
    return client().call(tool, given(arguments))


def call(tool: str, /, **arguments: object) -> JsonObject:
    """The result of a tool that runs at once."""
    return ask(tool, **arguments).result


def listed(tool: str, field: str, most: int, /, **arguments: object) -> list[JsonObject]:
    """Up to `most` items of a list tool, from as many pages as that takes."""
    return list(islice(client().pages(tool, field, given(arguments)), most))


def act(tool: str, done: str, /, **arguments: object) -> None:
    """Calls a tool that may be held, and reports it. `done` is the line for success."""
    conclude(ask(tool, **arguments), done)


def conclude(reply: Reply, done: str, **made_here: object) -> None:
    """`made_here` joins a hold's JSON, for what the daemon never sees, such as a new key."""
    if held := reply.held:
        output.answer({**reply.body, **made_here}, f"Approve it with your passkey at {held.url}")
        follow(held.id, held.url, done)
    else:
        output.answer(reply.result, done)


def follow(hold: str, page: str, done: str) -> None:
    """At a terminal, opens the hold's page and waits for the outcome."""
    if not output.at_terminal():
        return
    try:
        open_page(page)
        with output.progress("Waiting for approval. Ctrl-C leaves the request open."):
            outcome = client().wait(hold)
    except KeyboardInterrupt:
        output.note(f"It stays open. Follow it with `vyre gate wait {hold}`.")
        return
    require_done(outcome)
    output.say(done)


def is_outdated(hold: Hold) -> bool:
    """Whether something that it names has changed since it was asked."""
    return "error" in hold and hold["error"]["code"] == "conflict"


def require_done(hold: Hold) -> None:
    state, name = hold["state"], hold["id"]
    why = hold["error"]["message"] if "error" in hold else ""
    if state == "unknown":
        output.fail(f"It may have happened. {why} Find out, then run `vyre gate settle {name}`.")
    if state == "held" and is_outdated(hold):
        output.fail(f"It did not happen. {why} Run `vyre gate revise {name}`, and approve again.")
    if state == "held":
        output.fail(f"It did not happen. {why} To try again: `vyre gate approve {name}`.")
    if state != "done":
        remark = f": {hold['note']}" if "note" in hold else ""
        output.fail(f"The request is {state}{remark}. See `vyre gate show {name}`.")


def open_page(url: str) -> None:
    """Only from a terminal, and only on a desktop: a text browser cannot use a passkey."""
    desktop = sys.platform == "darwin" or {"DISPLAY", "WAYLAND_DISPLAY"} & os.environ.keys()
    here = os.environ.get("BROWSER") or (desktop and "SSH_CONNECTION" not in os.environ)
    if output.at_terminal() and here and url.startswith(("http://", "https://")):
        import webbrowser

        webbrowser.open(url)


def completer(
    tool: str, field: str, name: str, /, **arguments: object
) -> Callable[[str], Iterator[str]]:
    """For `autocompletion=`: offers the `name` of each item that a list tool gives."""

    def complete(incomplete: str) -> Iterator[str]:
        with suppress(VyreError):
            for item in call(tool, **arguments)[field]:
                yield output.visible(item[name])

    return complete


def given(arguments: Mapping[str, object]) -> dict[str, object]:
    return {name: value for name, value in arguments.items() if value is not None}
