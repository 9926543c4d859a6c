import json
import platform
from typing import Annotated

import typer

from vyre.client import Client
from vyre.endpoints import Remote
from vyre.login import Login
from vyre.replies import JsonObject
from vyre.shell import agent_keys, calls, output, private_files, witness


def _post(client: Client, path: str, body: JsonObject) -> JsonObject:
    headers = {"Content-Type": "application/json"}
    with client.transport.request("POST", path, json.dumps(body).encode(), headers) as response:
        if response.status != 200:
            raise response.error()
        return response.json()


def main(
    url: Annotated[str, typer.Argument(help="Vyre's address, such as https://vyre.example.com")],
    name: Annotated[
        str | None, typer.Option(help="What to call this CLI among your devices.")
    ] = None,
) -> None:
    """Use a Vyre on another machine, as yourself. You confirm it there with your passkey."""
    if earlier := Login.load():
        output.fail(f"This CLI is logged in to {earlier.url}. Run `vyre logout` first.")
    key = agent_keys.new_key()
    login = Login(Remote.parse(url).url, key.text)
    with Client(*login) as client:
        name = name or f"CLI on {platform.node()}"[:64]
        offer = _post(client, "/v1/pair", {"name": name, "sha256": key.sha256})
        output.note(f"Open {offer['url']}", f"Approve only if it shows: {offer['words']}")
        calls.open_page(offer["url"])
        with output.progress("Waiting for your passkey."):
            while not _post(client, "/v1/pair/wait", {"request": offer["request"]})["paired"]:
                pass
        Login.file().parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        private_files.write(Login.file(), [json.dumps(login._asdict()).encode()])
        witness.greet(client)
        me = client.call("system.status").result
    output.answer(me, f"Logged in to {login.url} as {me['name']}.")
