"""The system service: its unit, its OS user, and its own copy of the code."""

import shutil
import site
import stat
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

from vyre.home import SERVICE_HOME, Home
from vyre.shell import output

CODE = Path("/opt/vyre")
COMMAND = Path("/usr/local/bin/vyre")
USERS = Path("/etc/sysusers.d/vyre.conf")

USERS_TEXT = f'u vyre - "Vyre" {SERVICE_HOME}\n'
COMMAND_TEXT = f'#!/bin/sh\nexec {CODE}/bin/python -I -m vyre "$@"\n'
UNIT_TEXT = f"""\
[Unit]
Description=Vyre
After=network-online.target
Wants=network-online.target

[Service]
Type=exec
ExecStart={CODE}/bin/python -I -m vyre_door.daemon --home {SERVICE_HOME}
User=vyre
Group=vyre
StateDirectory={SERVICE_HOME.name}
StateDirectoryMode=0700
UMask=0077
Restart=on-failure
RestartSec=2
# Agents' sessions outlive a restart, and one that runs out of memory ends alone.
KillMode=process
OOMPolicy=continue
# A send that is under way is waited for. The longest, a push, may take half an hour.
TimeoutStopSec=2100
LimitNOFILE=65536
LimitCORE=0

NoNewPrivileges=yes
CapabilityBoundingSet=
ProtectSystem=strict
ProtectHome=yes
PrivateTmp=yes
PrivateDevices=yes
ProtectClock=yes
ProtectControlGroups=yes
ProtectKernelModules=yes
LockPersonality=yes
RestrictRealtime=yes
SystemCallArchitectures=native
SystemCallErrorNumber=EPERM
# Bubblewrap needs namespaces, mounts and netlink. It cannot start under ProtectKernelTunables,
# ProtectKernelLogs, ProtectHostname, ProtectProc or RestrictSUIDSGID, so those stay off.
SystemCallFilter=@system-service @mount seccomp sethostname
RestrictAddressFamilies=AF_UNIX AF_INET AF_INET6 AF_NETLINK

[Install]
WantedBy=multi-user.target
"""


def unit_for(home: Home) -> str:
    """A device mounts its encrypted workspaces, so it gets FUSE, and no other device file."""
    fuse = "DevicePolicy=closed\nDeviceAllow=/dev/fuse rw"
    return UNIT_TEXT.replace("PrivateDevices=yes", fuse) if home.is_device else UNIT_TEXT


def run(*command: str, may_fail: bool = False) -> None:
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode and not may_fail:
        output.fail(f"`{' '.join(command)}` failed: {' '.join(done.stderr.split())}")


def check_interpreter() -> None:
    """Whoever can change the service's Python can read its keys."""
    python = Path(sys.executable).resolve()
    hidden = python.parts[1] in ("home", "root")
    places = (python, *python.parents)
    if hidden or any(p.stat().st_uid != 0 or p.stat().st_mode & stat.S_IWOTH for p in places):
        output.fail(
            f"{python} is not a system Python that only root can change."
            " Install Vyre with one, as in `make up PYTHON=/usr/bin/python3`."
        )


def copy_code(target: Path) -> None:
    """Makes an environment with what this one has installed, which points to nothing outside."""
    venv.create(target, symlinks=True)
    places = {"base": str(target), "platbase": str(target)}
    packages = Path(sysconfig.get_path("purelib", "venv", places))
    for source in filter(Path.is_dir, map(Path, site.getsitepackages())):
        _copy(source, packages)
    for pointer in packages.glob("*.pth"):  # An editable install names its source folders.
        lines = pointer.read_text().splitlines()
        folders = [line for line in lines if line.startswith("/")]
        for folder in folders:
            for package in Path(folder).glob("*/__init__.py"):
                _copy(package.parent, packages / package.parent.name)
        pointer.write_text("".join(f"{line}\n" for line in lines if line not in folders))
    for path in (target, *target.rglob("*")):
        if not path.is_symlink():
            path.chmod(0o755 if path.stat().st_mode & stat.S_IXUSR else 0o644)


def _copy(source: Path, target: Path) -> None:
    shutil.copytree(source, target, dirs_exist_ok=True)


def copy_home(source: Path, target: Path) -> None:
    """New files, so that nothing that the old user has open reaches them. systemd chowns them."""

    def sockets_and_pipes(folder: str, names: list[str]) -> list[str]:
        modes = {name: Path(folder, name).lstat().st_mode for name in names}
        return [name for name, mode in modes.items() if stat.S_ISSOCK(mode) or stat.S_ISFIFO(mode)]

    shutil.copytree(source, target, symlinks=True, ignore=sockets_and_pipes)
    target.chmod(0o700)
