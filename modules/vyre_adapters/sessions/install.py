"""Installs the pinned providers. npm only downloads: no script in a package ever runs.

As a program: python -m vyre_adapters.sessions.install FOLDER [NAME...]
"""

import asyncio
import base64
import hashlib
import platform
import shutil
import sys
import tempfile
import tomllib
from asyncio.subprocess import DEVNULL, PIPE
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct

from vyre_adapters import sandbox
from vyre_adapters.sessions.interface import SessionSpec
from vyre_adapters.sessions.launches import INSTALL
from vyre_adapters.sessions.providers import PROVIDERS, provider
from vyre_kernel.contract import Unavailable, Upstream, VyreError

SECONDS = 900


class Build(Struct, frozen=True):
    package: str
    program: str
    integrity: str


class Pin(Struct, frozen=True):
    version: str
    builds: dict[str, Build]


class Status(Struct, frozen=True):
    name: str
    title: str
    state: Literal["ready", "missing", "other_version"]
    tested: str
    installed: str | None


@cache
def pins() -> dict[str, Pin]:
    text = Path(__file__).with_name("pins.toml").read_text()
    return msgspec.convert(tomllib.loads(text), dict[str, Pin])


def _build(name: str) -> Build:
    build = pins()[name].builds.get(platform.machine())
    if build is None:
        raise Unavailable(f"{provider(name).title} needs Linux on x86_64 or aarch64.")
    return build


def status(name: str, installs: Path) -> Status:
    title, tested = provider(name).title, pins()[name].version
    if (installs / name / tested).is_dir():
        return Status(name, title, "ready", tested, tested)
    other = max((folder.name for folder in (installs / name).glob("[0-9]*")), default=None)
    return Status(name, title, "other_version" if other else "missing", tested, other)


def located(name: str, installs: Path) -> tuple[Path, str]:
    """The folder to show at `INSTALL`, and the program's path inside the sandbox."""
    found = status(name, installs)
    if found.state != "ready":
        problem = f"{found.title} is not installed."
        if found.installed:
            problem = f"{found.title} is at {found.installed}, but Vyre needs {found.tested}."
        raise Unavailable(f"{problem} Run: vyre providers install {name}")
    return installs / name / found.tested, f"{INSTALL}/{_build(name).program}"


async def install(name: str, installs: Path) -> Status:
    """Does nothing if the tested version is there. A failure leaves nothing behind."""
    found = status(name, installs)
    if found.state == "ready":
        return found
    await sandbox.check(installs)
    (installs / name).mkdir(parents=True, exist_ok=True)
    scratch = Path(tempfile.mkdtemp(dir=installs / name, prefix=".installing-"))
    try:
        archive = await _download(_build(name), scratch)
        await _unpack(name, archive, scratch / "unpacked", installs)
        if status(name, installs).state != "ready":  # Another call may have been quicker.
            (scratch / "unpacked").rename(installs / name / found.tested)
    finally:
        await asyncio.to_thread(shutil.rmtree, scratch)
    return status(name, installs)


async def _download(build: Build, scratch: Path) -> Path:
    npm = shutil.which("npm")
    if npm is None:
        raise Unavailable("Installing a provider needs npm. Install it: sudo apt install npm")
    process = await asyncio.create_subprocess_exec(
        *(npm, "pack", "--ignore-scripts", "--loglevel=error", build.package),
        cwd=scratch,
        stdin=DEVNULL,
        stdout=DEVNULL,
        stderr=PIPE,
    )
    try:
        _, complaint = await asyncio.wait_for(process.communicate(), SECONDS)
    except TimeoutError:
        complaint = b"It took too long."
    finally:
        with suppress(ProcessLookupError):
            process.kill()
    if await process.wait():
        raise Upstream(f"npm could not fetch {build.package}. {_brief(complaint)}")
    return await asyncio.to_thread(_verified, build, scratch)


def _verified(build: Build, scratch: Path) -> Path:
    for archive in scratch.glob("*.tgz"):
        with archive.open("rb") as file:
            digest = base64.b64encode(hashlib.file_digest(file, "sha512").digest()).decode()
        if f"sha512-{digest}" == build.integrity:
            return archive
    raise Upstream(f"{build.package} does not have its pinned hash, so it was not installed.")


async def _unpack(name: str, archive: Path, folder: Path, installs: Path) -> None:
    """Also runs it once, which proves that it can, and has Copilot unpack what sessions share."""
    await asyncio.to_thread(folder.mkdir)
    spec = SessionSpec(id="install", provider=name, model=provider(name).model, workspace="")
    box = sandbox.Sandbox(
        vyre_home=installs,
        read_only={"/opt/archive.tgz": archive},
        writable={INSTALL: folder},
        env=provider(name).launch(spec, "").env,
    )
    script = f'tar -xzf /opt/archive.tgz -C {INSTALL} --strip-components=1 && "$0" --version'
    program = f"{INSTALL}/{_build(name).program}"
    done = await sandbox.run(box, ["sh", "-c", script, program], seconds=SECONDS)
    if done.code or pins()[name].version.encode() not in done.stdout:
        said = _brief(done.stderr + done.stdout)
        raise Unavailable(f"{provider(name).title} does not run on this machine. {said}")


def _brief(output: bytes) -> str:
    return " ".join(output.decode(errors="replace").split())[:500]


def main(folder: str, *names: str) -> None:
    for name in names or PROVIDERS:
        try:
            asyncio.run(install(name, Path(folder).resolve()))
        except VyreError as error:
            print(error, file=sys.stderr)


if __name__ == "__main__":
    main(*sys.argv[1:])
