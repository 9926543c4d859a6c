"""The public key that an export or a receipt is checked against."""

from pathlib import Path
from typing import Annotated

import typer

from vyre.endpoints import locate
from vyre.errors import Invalid, VyreError
from vyre.shell import inputs, output
from vyre.shell.witness import Witness
from vyre_proof import Unverified
from vyre_proof.checkpoints import Checkpoint, LogKey

Key = Annotated[
    str | None, typer.Option(help="The log's key, or a file that has it. See `vyre log key`.")
]


class Failed(VyreError):
    code = "unverified"


def parse(given: str) -> LogKey:
    is_file = not given.startswith("vyre/") and Path(given).exists()
    try:
        return LogKey.parse(inputs.read_text(Path(given)) if is_file else given)
    except Unverified as fault:
        raise Invalid(f"--key: {fault}. `vyre log key` prints it on the server.") from None


def trusted(given: str | None) -> tuple[LogKey, Checkpoint | None]:
    """The key that was given, or else this CLI's own, with the checkpoint that it keeps."""
    if given is not None:
        return parse(given), None
    witness = Witness(locate()).load()
    if witness.key is None:
        output.fail("No log key is trusted here. Add `--key`, with what `vyre log key` prints.")
    return witness.key, witness.seen
