from vyre.client import Client
from vyre.errors import Unauthenticated, VyreError
from vyre.login import Login
from vyre.shell import output


def main() -> None:
    """End this CLI's login, here and on its server."""
    if (login := Login.load()) is None:
        output.fail("This CLI is not logged in. See `vyre login --help`.")
    Login.file().unlink()
    try:
        with Client(*login) as client:
            devices = client.call("team.devices").result["devices"]
            (this,) = (device for device in devices if device["current"])
            client.call("team.revoke_device", {"id": this["id"]})
    except Unauthenticated:
        pass  # It was revoked there already.
    except VyreError as error:
        output.note(f"The server was not told. {error} Revoke this CLI at {login.url}/account")
    output.answer({"url": login.url}, f"Logged out of {login.url}.")
