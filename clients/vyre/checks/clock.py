"""The server's clock is right. Expiry, schedules and certificates all go by it."""

import shutil
import subprocess
import time
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime

from vyre.checks import Finding, Scene
from vyre.errors import VyreError

_LEEWAY = 60
_MEND = "Have it set by the network: `sudo timedatectl set-ntp true`."


def check(scene: Scene) -> Iterator[Finding]:
    if scene.home and _is_adrift():
        yield Finding("warn", f"Nothing keeps this machine's clock right. {_MEND}")
    with suppress(VyreError):  # The daemon is away, or this is no admin.
        asked = time.time()
        read = scene.client.call("metrics.read").result
        shown = datetime.fromisoformat(read["time"]).timestamp()
        if (behind := read["figures"]["clock_behind_seconds"]) > _LEEWAY:
            gone_back = f"The server's clock is {behind / 60:,.0f} min behind events in its log."
            yield Finding("fail", f"{gone_back} {_MEND}")
        elif (apart := max(asked - shown, shown - time.time())) > _LEEWAY:
            differs = f"The server's clock and this computer's are {apart / 60:,.0f} min apart."
            yield Finding("fail", f"{differs} One is wrong. {_MEND}")
        else:
            yield Finding("ok", f"It says {read['time'][:19]} UTC, and has not gone back.")


def _is_adrift() -> bool:
    """False also where systemd is not there to say."""
    if (program := shutil.which("timedatectl")) is None:
        return False
    asking = [program, "show", "--property=NTPSynchronized", "--value"]
    return subprocess.run(asking, capture_output=True, check=False).stdout.strip() == b"no"
