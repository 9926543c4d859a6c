"""Naming people, groups and what is shared with them, and making one-time codes."""

import os
import re
from base64 import b32encode
from collections.abc import Iterable
from contextlib import suppress
from hashlib import sha256
from typing import Annotated

import typer

from vyre.errors import NotFound
from vyre.replies import JsonObject
from vyre.shell import calls, naming, output

_NAMED = {
    "projects": ("projects.list", "projects"),
    "records": ("records.types", "types"),
    "flows": ("flows.list", "flows"),
    "sites": ("publish.list", "sites"),
}
_LISTINGS = {"records": "records types", "sites": "publish list"}

names = calls.completer("team.directory", "names", "name")
Someone = Annotated[str, typer.Argument(help="A name or an id.", autocompletion=names)]


def find(name: str) -> str:
    """The id of the one person or group with this name or id."""
    known = naming.by_id(calls.call("team.directory")["names"])
    return naming.pick(name, known, "person or group", "vyre team list")


def shareable(kinds: Iterable[str] = _NAMED) -> dict[str, str]:
    """The resources that have names, each as KIND/NAME."""
    known = {}
    for kind in kinds:
        with suppress(NotFound):
            for one in naming.everything(*_NAMED[kind]):
                known[one.get("resource") or f"{kind}/{one['id']}"] = f"{kind}/{one['name']}"
    return known


def portion(given: str) -> dict[str, str]:
    """The `resource` that a person means by KIND/NAME, and a `label` for its card."""
    kind, slash, name = given.partition("/")
    if not slash:
        known = shareable().values()
        same = [path for path in known if path.partition("/")[2].casefold() == given.casefold()]
        near = naming.suggestion(same[0] if same else given, known)
        output.fail(f"Give what to share as KIND/NAME, such as projects/site.{near}")
    if kind not in _NAMED or not name or "/" in name:
        return {"resource": given.removesuffix("/")}
    named = shareable([kind])
    resource = naming.pick(given, named, "resource", f"vyre {_LISTINGS.get(kind, f'{kind} list')}")
    return {"resource": resource, "label": named[resource]}


def own_shares(resource: str, who: str) -> list[JsonObject]:
    """Those of just this resource to just this person or group, and none that is inherited."""
    subject = find(who)
    shares = calls.call("team.shares", resource=resource, to=subject)["shares"]
    return [one for one in shares if (one["resource"], one["to"]["id"]) == (resource, subject)]


def act_with_code(tool: str, about: str, done: str, page: str | None, **arguments: object) -> None:
    """Makes a code, sends its hash, and shows the code or, given a `page`, a link with it."""
    letters = b32encode(os.urandom(20))
    code = "-".join(re.findall("....", letters.decode()))
    link = page and f"{calls.call('system.status')['url']}/{page}#{code}"
    reply = calls.ask(tool, **arguments, sha256=sha256(letters).hexdigest())
    output.say(f"{about} It is shown only now, and needs your approval.", f"  {link or code}")
    if link and link.startswith("http:"):
        output.note(
            "The link opens only on Vyre's own machine, since Vyre has no public name yet."
            " An admin adds one with `vyre expose add NAME`."
        )
    elif link:
        output.qr_code(link)
    calls.conclude(reply, done, code=code, link=link)
