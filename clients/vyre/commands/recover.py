from vyre.endpoints import Local
from vyre.home import Home
from vyre.shell import daemon, inputs, output
from vyre.shell.witness import Witness

_EXPLANATION = """\
Recovering goes on from a data/ that is older than the log's head. If you have the newest data/,
put that back instead. What happened since this copy is lost, so Vyre starts a new, logged epoch:
  - Every browser is signed out.
  - Open requests become `unknown`, as they may have been sent. You settle each one.
  - Only owners can sign in, and agents stay paused, until an owner signs `vyre resume`.
  - Keys, passkeys and people removed since this copy are back. Remove them again first."""


def main(yes: inputs.Yes = False) -> None:
    """Go on from an older data/ that Vyre refuses to start with."""
    home = Home.find()
    if home.read("keys/log.pub") is None:
        output.fail(f"There is no Vyre in {home.path}. Start one with `vyre up`.")
    if home.running():
        output.fail("Vyre is running, so there is nothing to recover. See `vyre doctor`.")
    if not output.mode.json:
        output.note(*_EXPLANATION.split("\n"))
    inputs.confirm("Start a new epoch?", yes)
    with output.progress("Recovering"):
        daemon.launch(home, "--recover").wait()
    Witness(Local(home)).forget()
    output.answer(
        {"recovered": True},
        f"Recovered. Next: `{home.start_command}`, `vyre keys list`, and `vyre resume`.",
    )
