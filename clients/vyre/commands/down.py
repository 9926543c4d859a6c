import time
from contextlib import suppress
from threading import Timer

from vyre.client import RETRY_SECONDS, Client
from vyre.errors import VyreError
from vyre.home import Home
from vyre.shell import daemon, output


def main() -> None:
    """Stop Vyre, and wait until what it is sending has finished."""
    home = Home.find()
    with output.progress("Waiting for Vyre to finish what it is sending, and stop"):
        while not (running := home.running()) and home.locked():
            time.sleep(RETRY_SECONDS)  # It is starting, or stopping already.
        if running:
            _keep_checkpoint(home)
            daemon.stop(home, running)
    output.answer(
        {"running": False, "stopped": running is not None},
        "Vyre has stopped." if running else "Vyre is not running.",
    )


def _keep_checkpoint(home: Home) -> None:
    """So that the next start shows whether the home was put back meanwhile."""
    from vyre.shell import witness

    with Client.of_home(home) as client, suppress(VyreError, OSError):
        patience = Timer(2, client.close)  # A daemon that hangs must still be stopped.
        patience.start()
        try:
            witness.observe(client)
        except witness.Alarm as alarm:
            output.note(str(alarm))
        finally:
            patience.cancel()
