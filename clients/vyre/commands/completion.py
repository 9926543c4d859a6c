from typing import Annotated, Literal

import typer
from typer._completion_shared import get_completion_script

from vyre.shell import output


def main(shell: Annotated[Literal["bash", "zsh", "fish"], typer.Argument()]) -> None:
    """Print the script that completes commands in a shell.

    Put `eval "$(vyre completion bash)"` in ~/.bashrc, the same with zsh in ~/.zshrc, or
    `vyre completion fish | source` in config.fish.
    """
    script = get_completion_script(prog_name="vyre", complete_var="_VYRE_COMPLETE", shell=shell)
    output.answer({"script": script}, *script.expandtabs().split("\n"))
