import shutil
import subprocess
from contextlib import suppress

from vyre.client import Client
from vyre.errors import ConnectionLost, Unauthenticated, VyreError
from vyre.home import Home
from vyre.shell import daemon, inputs, output


def main(yes: inputs.Yes = False) -> None:
    """Revoke this computer at its server, stop its daemon, and delete its keys and workspaces."""
    home = Home.find()
    if not home.is_device:
        output.fail("This computer has joined no server. See `vyre join --help`.")
    inputs.confirm("Leave the server? Joining again takes a new code.", yes)
    try:
        with Client.of_home(home) as client:
            client.call("team.revoke_device", {"id": home.membership().device})
    except (Unauthenticated, ConnectionLost):
        pass  # It was revoked already, or the revocation cut this very connection.
    except VyreError as error:
        output.note(f"The server was not told. {error} Revoke this computer in the app.")
    if home.is_service:
        output.note("Its service has stopped. Remove it with `sudo vyre service uninstall`.")
    if running := home.running():
        daemon.stop(home, running)
    subprocess.run(["rm", "-rf", home.path / "leased"], check=False)  # At any depth.
    with suppress(FileNotFoundError):  # If it joins again, this shows what became of the log.
        (home.path / "keys/checkpoint").replace(home.path / "checkpoint")
    shutil.rmtree(home.path / "keys")
    (home.path / "device.json").unlink()
    output.answer({"left": True}, "This computer has left.")
