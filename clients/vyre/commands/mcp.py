import os
import sys
from pathlib import Path
from typing import Annotated

import typer

from vyre.bridge import Bridge
from vyre.endpoints import locate
from vyre.errors import NoCredential
from vyre.shell import inputs, output


def main(
    url: Annotated[
        str | None, typer.Option(help="Vyre's address. By default VYRE_URL, or this machine's.")
    ] = None,
    key_file: Annotated[
        Path | None, typer.Option(help="A file with the agent's key, in place of VYRE_KEY.")
    ] = None,
) -> None:
    """Serve Vyre's tools over MCP on standard input and output, as an agent."""
    output.mode.answered = True  # Standard output carries nothing but MCP.
    key = (inputs.read_text(key_file) if key_file else os.environ.get("VYRE_KEY", "")).strip()
    if not key:
        raise NoCredential("Set VYRE_KEY to an agent's key. `vyre keys add NAME` makes one.")
    Bridge(locate(url), key, sys.stdout.buffer).serve(sys.stdin.buffer)
