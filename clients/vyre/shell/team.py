"""Naming people and groups, and making one-time codes."""

import os
import re
from base64 import b32encode
from hashlib import sha256
from typing import Annotated

import typer

from vyre.shell import calls, output

names = calls.completer("team.directory", "names", "name")
Someone = Annotated[str, typer.Argument(help="A name or an id.", autocompletion=names)]


def find(name: str) -> str:
    """The id of the one person or group with this name or id."""
    known = calls.call("team.directory")["names"]
    found = [one["id"] for one in known if name.casefold() in (one["id"], one["name"].casefold())]
    if not found:
        output.fail(f"No person or group is named {name}. See `vyre team list`.")
    if len(found) > 1:
        output.fail(f"Several are named {name}. Give one of their ids: {', '.join(found)}.")
    return str(found[0])


def act_with_code(tool: str, about: str, done: str, page: str | None, **arguments: object) -> None:
    """Makes a code, sends its hash, and shows the code or, given a `page`, a link with it."""
    letters = b32encode(os.urandom(20))
    code = "-".join(re.findall("....", letters.decode()))
    link = page and f"{calls.call('system.status')['url']}/{page}#{code}"
    reply = calls.client().call(
        tool, calls.given({**arguments, "sha256": sha256(letters).hexdigest()})
    )
    output.say(f"{about} It is shown only now, and needs your approval.", f"  {link or code}")
    if link and output.at_terminal():
        import segno

        segno.make_qr(link).terminal(compact=True)
    calls.conclude(reply._replace(body={**reply.body, "code": code, "link": link}), done)
