import json
import os
import shutil
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

from vyre.client import RESTART_SECONDS, RETRY_SECONDS
from vyre.endpoints import Remote
from vyre.home import SERVICE_HOME, SERVICE_UNIT, Home
from vyre.shell import daemon, inputs, output, private_files, relays, systemd

app = typer.Typer(help="Run Vyre under systemd, as an OS user of its own.")

_LIVE = Path("/")

Root = Annotated[
    Path,
    typer.Option(
        help="Work in this folder as in an image, and start nothing.", exists=True, file_okay=False
    ),
]


@app.command()
def install(
    url: Annotated[
        str | None, typer.Option(help='The address that people use. "" for localhost.')
    ] = None,
    port: Annotated[int | None, typer.Option(min=1, max=65535, help="On loopback.")] = None,
    source: Annotated[
        Path | None, typer.Option("--from", help="The home to move. By default, your own.")
    ] = None,
    print_only: Annotated[
        bool, typer.Option("--print", help="Print the unit, and change nothing.")
    ] = False,
    root: Root = _LIVE,
    yes: inputs.Yes = False,
) -> None:
    """Install and start the service, moving your home into it. Run it again to upgrade."""
    if print_only:
        unit = systemd.unit_for(Home(source) if source else Home.find())
        output.answer({"unit": unit}, *unit.splitlines())
        return
    root = root.resolve()
    address = url and Remote.parse(url).url
    _require_system(root, "install")
    home = Home(_under(root, SERVICE_HOME))
    old = _home_to_move(source, home, root)
    if url and (old or home).is_device:
        output.fail("--url: this computer has joined a server, which has the address.")
    if root == _LIVE:
        systemd.check_interpreter()
    moving = f", and move {old.path} to {SERVICE_HOME}" if old else ""
    inputs.confirm(f"Make the OS user vyre, copy the code to {systemd.CODE}{moving}?", yes)

    _write(_under(root, systemd.USERS), systemd.USERS_TEXT, 0o644)
    systemd.run("systemd-sysusers", f"--root={root}", systemd.USERS.name)
    with output.progress("Copying the code"), _replacing(_under(root, systemd.CODE)) as draft:
        systemd.copy_code(draft)
        if root == _LIVE and SERVICE_UNIT.exists():
            systemd.run("systemctl", "stop", "vyre")
    if old:
        with output.progress("Moving the home"), _replacing(home.path) as draft:
            systemd.copy_home(old.path, draft)
    _configure(home, address, port)
    _write(_under(root, systemd.COMMAND), systemd.COMMAND_TEXT, 0o755)
    _write(_under(root, SERVICE_UNIT), systemd.unit_for(home), 0o644)
    if old:
        os.sync()
        shutil.rmtree(old.path)  # It holds the same keys, where an agent could still read them.
    systemd.run("systemctl", f"--root={root}", "enable", "vyre.service")
    if root == _LIVE:
        _start(home)
    else:
        output.answer({"root": str(root)}, f"Installed in {root}. It starts when that boots.")


@app.command()
def uninstall(root: Root = _LIVE, yes: inputs.Yes = False) -> None:
    """Stop and remove the service and its code. Its home and its OS user stay."""
    root = root.resolve()
    _require_system(root, "uninstall")
    if not _under(root, SERVICE_UNIT).exists():
        output.fail("The service is not installed. See `vyre service install --help`.")
    inputs.confirm(f"Stop the service, and remove {systemd.CODE}?", yes)
    if root == _LIVE:
        systemd.run("systemctl", "kill", "vyre", may_fail=True)  # Stopping spares the sessions.
        systemd.run("systemctl", "stop", "vyre")
    systemd.run("systemctl", f"--root={root}", "disable", "vyre.service")
    for file in (SERVICE_UNIT, systemd.COMMAND, systemd.USERS):
        _under(root, file).unlink(missing_ok=True)
    shutil.rmtree(_under(root, systemd.CODE))
    if root == _LIVE:
        systemd.run("systemctl", "daemon-reload")
    output.answer({"home": str(SERVICE_HOME)}, f"Removed. Your data stays in {SERVICE_HOME}")


@app.command()
def install_relay(
    domain: relays.Domain = None, root: Root = _LIVE, yes: inputs.Yes = False
) -> None:
    """Install and start `vyre relay` as a service. Run it again to upgrade."""
    from vyre_relay.process import CannotRelay, Options

    root = root.resolve()
    _require_system(root, "install-relay")
    names = _under(root, relays.NAMES)
    try:
        Options(names if names.exists() else Path(os.devnull), domain).read_names()
    except CannotRelay as error:
        output.fail(str(error))
    if root == _LIVE:
        systemd.check_interpreter()
    inputs.confirm(f"Copy the code to {relays.CODE}, and listen on ports 80 and 443?", yes)
    with output.progress("Copying the code"), _replacing(_under(root, relays.CODE)) as draft:
        systemd.copy_code(draft)
    if not names.exists():
        _write(names, "# NAME ID, one a line. `vyre expose id` gives a server's id.\n", 0o644)
        names.parent.chmod(0o755)
    _write(_under(root, relays.UNIT), relays.unit_text(domain), 0o644)
    systemd.run("systemctl", f"--root={root}", "enable", relays.UNIT.name)
    if root == _LIVE:
        systemd.run("systemctl", "daemon-reload")
        systemd.run("systemctl", "restart", relays.UNIT.name)
    output.answer(
        {"names": str(relays.NAMES)},
        f"Installed. List servers in {relays.NAMES}, then `sudo systemctl reload vyre-relay`.",
    )


@app.command()
def uninstall_relay(root: Root = _LIVE, yes: inputs.Yes = False) -> None:
    """Stop and remove the relay's service and its code. Its list of names stays."""
    root = root.resolve()
    _require_system(root, "uninstall-relay")
    if not _under(root, relays.UNIT).exists():
        output.fail("The relay is not installed. See `vyre service install-relay --help`.")
    inputs.confirm("Stop the relay? No server can be reached through it then.", yes)
    if root == _LIVE:
        systemd.run("systemctl", "stop", relays.UNIT.name)
    systemd.run("systemctl", f"--root={root}", "disable", relays.UNIT.name)
    _under(root, relays.UNIT).unlink()
    shutil.rmtree(_under(root, relays.CODE))
    output.answer({"names": str(relays.NAMES)}, "Removed.")


def _require_system(root: Path, verb: str) -> None:
    booted = root != _LIVE or Path("/run/systemd/system").is_dir()
    if not booted or not shutil.which("systemd-sysusers"):
        output.fail("This needs systemd. Elsewhere, run `vyre up --foreground` as its own OS user.")
    if root == _LIVE and os.geteuid() != 0:
        program = Path(sys.argv[0]).absolute()
        output.fail(f"This needs root. Run `sudo {program} service {verb}`.")


def _under(root: Path, path: Path) -> Path:
    return root / path.relative_to("/")


def _home_to_move(named: Path | None, home: Home, root: Path) -> Home | None:
    if named:
        old = Home(named.resolve())
    elif root != _LIVE or home.read("keys/log.pub"):
        return None
    elif (user := os.environ.get("SUDO_USER")) and not os.environ.get("VYRE_HOME"):
        old = Home(Path(f"~{user}/.local/share/vyre").expanduser().resolve())
    else:
        old = Home(Home.find().path.resolve())
    if not old.read("keys/log.pub"):
        if named:
            output.fail(f"{named} is not a Vyre home. `vyre status` shows where yours is.")
        return None
    if home.read("keys/log.pub"):
        output.fail(f"{home.path} already holds a Vyre. Leave out `--from`, or move that away.")
    if old.locked():
        output.fail(f"Vyre is running in {old.path}. Stop it first with `vyre down`.")
    return old


@contextmanager
def _replacing(target: Path) -> Iterator[Path]:
    """Gives a place beside `target` to fill, which then takes its place."""
    draft = target.with_name(target.name + ".new")
    shutil.rmtree(draft, ignore_errors=True)
    target.parent.mkdir(mode=0o755, parents=True, exist_ok=True)
    yield draft
    if (target / "pyvenv.cfg").exists():
        shutil.rmtree(target)
    draft.rename(target)  # This fails, and loses nothing, if anything else is there.


def _configure(home: Home, url: str | None, port: int | None) -> None:
    home.path.mkdir(mode=0o700, parents=True, exist_ok=True)
    if url is None and port is None:
        return
    settings = json.loads(home.read("settings.json") or "{}")
    if url is not None:
        settings["url"] = url or None
    if port is not None:
        settings["port"] = port
    file, owner = home.path / "settings.json", home.path.stat()
    private_files.write(file, [json.dumps(settings).encode()])
    os.chown(file, owner.st_uid, owner.st_gid, follow_symlinks=False)


def _write(path: Path, text: str, mode: int) -> None:
    path.parent.mkdir(mode=0o755, parents=True, exist_ok=True)
    private_files.write(path, [text.encode()])
    path.chmod(mode)


def _start(home: Home) -> None:
    systemd.run("systemctl", "daemon-reload")
    systemd.run("systemctl", "start", "vyre")
    deadline = time.monotonic() + RESTART_SECONDS
    with output.progress("Starting Vyre"):
        while not (running := home.running()):
            if time.monotonic() > deadline:
                output.fail("The service did not start. See why with `journalctl -u vyre`.")
            time.sleep(RETRY_SECONDS)
    output.answer(
        {**running._asdict(), "setup_url": home.setup_url(running)},
        f"Vyre is running at {running.url} as the OS user vyre.",
        "Manage it with `sudo vyre`. Connect an agent, without sudo, with",
        f"  vyre connect claude --url {running.url}",
        *daemon.directions(home, running),
    )
