from pathlib import Path
from typing import Annotated

import typer

from vyre.shell import calls, inputs, output

app = typer.Typer(help="Read and search the web, and say where agents may.")


@app.command()
def status() -> None:
    """Say whether research is on."""
    found = calls.call("web.status")
    shown = {name: found[name] for name in ("hosts", "private_hosts")}
    output.details(found, {"research": "on" if found["enabled"] else "off", **shown})


@app.command()
def enable(
    hosts: Annotated[
        list[str] | None, typer.Option("--host", help="Agents read any address on it.")
    ] = None,
    private_hosts: Annotated[
        list[str] | None, typer.Option("--private-host", help="It is on a private network.")
    ] = None,
    ca: Annotated[Path | None, typer.Option(help="The private hosts' authority, in PEM.")] = None,
) -> None:
    """Turn research on. A setting that is left out stays as it is."""
    settings = calls.call("web.status")
    del settings["enabled"]
    pem = inputs.read_if_given(ca)
    settings |= calls.given({"hosts": hosts, "private_hosts": private_hosts, "ca": pem})
    calls.act("web.enable", "Research is on.", **settings)


@app.command()
def disable() -> None:
    """Turn research off, at once."""
    calls.act("web.disable", "Research is off.")


@app.command()
def fetch(url: str) -> None:
    """Print a page as text."""
    page = calls.call("web.fetch", url=url)
    parts = [page["text"]]
    while page["next"] is not None:
        page = calls.call("web.fetch", url=url, offset=page["next"])
        parts.append(page["text"])
    text = "".join(parts)
    if page["status"] >= 400:
        output.note(f"The site answered {page['status']}.")
    output.answer({**page, "text": text}, *text.expandtabs(4).splitlines())


@app.command()
def search(words: list[str], most: inputs.Most = 10) -> None:
    """Search the web."""
    found = calls.call("web.search", query=" ".join(words), count=most)
    rows = [(result["url"], result["title"]) for result in found["results"]]
    output.table(found, ("url", "title"), rows, empty="Nothing was found. Try other words.")
