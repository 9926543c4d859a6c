import os
import re
from contextlib import closing
from typing import Annotated, Literal
from urllib.parse import quote, urlencode

import typer

from vyre.client import Client
from vyre.endpoints import Local, Remote, locate
from vyre.errors import Invalid, NoCredential
from vyre.home import Home
from vyre.replies import JsonObject
from vyre.shell import agent_keys, calls, output
from vyre.shell.agent_clients import Step, steps_for
from vyre.transport import Transport

_AGENT = re.compile(r"[A-Za-z0-9]([A-Za-z0-9_. -]{0,62}[A-Za-z0-9])?")
_SAME_USER = (
    "Vyre runs as your OS user, so only these settings keep an agent's shell from its keys."
    " `sudo vyre service install` gives it a user of its own, which no setting can undo."
)


def main(
    client: Annotated[Literal["claude", "codex", "cursor"], typer.Argument()],
    name: Annotated[
        str | None, typer.Option(help="The agent's name in approvals. By default, the client's.")
    ] = None,
    tools: agent_keys.Tools = None,
    url: Annotated[
        str | None, typer.Option(help="Vyre's address, if it runs elsewhere or as a service.")
    ] = None,
) -> None:
    """Make a key for Claude Code, Codex or Cursor, and print its configuration."""
    agent, key, endpoint = name or client, agent_keys.new_key(), locate(url)
    if not _AGENT.fullmatch(agent):
        raise Invalid("--name: use up to 64 letters and digits, with - _ . or spaces between them")
    asked: JsonObject
    if isinstance(endpoint, Local):
        address = _address(endpoint.home)
        with Client.of_home(endpoint.home) as owner:
            arguments = calls.given({"agent": agent, "sha256": key.sha256, "tools": tools})
            asked = owner.call("keys.add", arguments).body
        page = asked["held"]["url"]
    else:
        if tools:
            raise Invalid("--tool: with a URL, choose the tools on the page that approves the key")
        address = _remote_address(endpoint)
        link = urlencode({"agent": agent, "sha256": key.sha256}, quote_via=quote)
        asked, page = {}, f"{address}/keys#{link}"

    home = Home.find()
    private = sorted({str(home.path), str(home.path.resolve())}) if home.path.exists() else []
    shared = bool(private) and home.path.stat().st_uid == os.geteuid()
    steps = steps_for(client, f"{address}/mcp", key.text, private)
    facts = {"agent": agent, "key": key.text, "mcp_url": f"{address}/mcp", "approve_url": page}
    output.answer(
        {**asked, **facts, "steps": [step._asdict() for step in steps], "shares_user": shared},
        *(line for number, step in enumerate(steps, 1) for line in _lines(number, step)),
        f"{len(steps) + 1}. Approve the key, which is shown only now, with your passkey at",
        "",
        page,
        *(["", _SAME_USER] if shared else []),
    )
    if asked:
        calls.follow(asked["held"]["id"], page, f"The key of {agent} works now.")
    else:
        calls.open_page(page)


def _address(home: Home) -> str:
    try:
        return home.require_running().url
    except NoCredential:
        raise NoCredential(
            "Vyre runs as another OS user. Add its address: `vyre connect CLIENT --url URL`."
        ) from None


def _remote_address(endpoint: Remote) -> str:
    """The name that its passkeys belong to, which may not be the one it was reached by."""
    with closing(Transport(endpoint)) as transport:
        return Remote.parse(str(transport.health().get("url"))).url


def _lines(number: int, step: Step) -> list[str]:
    place = f" {step.file}" if step.file else ""
    return [f"{number}. {step.do}{place}:", "", *step.text.split("\n"), ""]
