"""The home folder, as a client on the same machine sees it. Clients only read it."""

import fcntl
import json
import os
from pathlib import Path
from typing import NamedTuple

from vyre.errors import NoCredential, Unreachable

SERVICE_HOME = Path("/var/lib/vyre")
SERVICE_UNIT = Path("/etc/systemd/system/vyre.service")


class Running(NamedTuple):
    url: str
    pid: int
    port: int


class Membership(NamedTuple):
    device: str
    name: str
    person: str
    url: str


class Home(NamedTuple):
    path: Path

    @classmethod
    def find(cls) -> "Home":
        """`VYRE_HOME`, or else the system service's home, or else this user's own."""
        if named := os.environ.get("VYRE_HOME"):
            return cls(Path(named).expanduser().absolute())
        if SERVICE_UNIT.exists():
            return cls(SERVICE_HOME)
        from platformdirs import user_data_path

        return cls(user_data_path("vyre"))

    def read(self, name: str) -> str | None:
        try:
            return (self.path / name).read_text("utf-8-sig", "replace").strip()
        except FileNotFoundError:
            return None
        except PermissionError:
            raise NoCredential(
                f"{self.path} belongs to another OS user. Run this with `sudo vyre`,"
                " or set VYRE_URL and VYRE_KEY."
            ) from None

    def running(self) -> Running | None:
        """The daemon, if it listens now. One that was killed leaves its file, but not its lock."""
        if not (text := self.read("vyred.json")):
            return None
        state = json.loads(text)
        daemon = Running(state["url"], state["pid"], state["port"])
        # The process comes first, as a look at the lock can turn away a daemon that is starting.
        return daemon if _exists(daemon.pid) and self.locked() else None

    def require_running(self) -> Running:
        if daemon := self.running():
            return daemon
        raise Unreachable(f"Vyre is not running. Start it with `{self.start_command}`.")

    def locked(self, *, wait: bool = False) -> bool:
        """Whether a daemon has this home. With `wait`, returns once none has."""
        try:
            with (self.path / "vyred.lock").open("rb") as file:
                fcntl.flock(file, fcntl.LOCK_SH | (0 if wait else fcntl.LOCK_NB))
        except FileNotFoundError:
            return False
        except BlockingIOError:
            return True
        return False

    @property
    def is_device(self) -> bool:
        """Whether this home has joined a server, to which its daemon passes every call."""
        return self.read("device.json") is not None

    def membership(self) -> Membership:
        try:
            fields = json.loads(self.read("device.json") or "")
            return Membership(*(fields[name] for name in Membership._fields))
        except (ValueError, KeyError, TypeError):
            raise NoCredential(f"{self.path}/device.json is damaged. Run `vyre leave`.") from None

    @property
    def is_service(self) -> bool:
        return self.path == SERVICE_HOME and SERVICE_UNIT.exists()

    @property
    def start_command(self) -> str:
        return "sudo systemctl start vyre" if self.is_service else "vyre up"

    def setup_url(self, daemon: Running) -> str | None:
        code = self.read("keys/setup.code")
        return f"{daemon.url}/setup#{code}" if code else None

    def token(self) -> str:
        """The credential of the owner's CLI."""
        self.require_running()
        if self.read("keys/setup.code"):
            raise NoCredential("Vyre has no owner yet. Open the link that `vyre status` shows.")
        return self.read("keys/cli.token") or ""


def _exists(pid: int) -> bool:
    try:
        os.kill(pid, 0)
    except OSError as error:
        return isinstance(error, PermissionError)
    return True
