"""Vyre as its users install it: into a new environment, away from the checkout, with no extras."""

import os
import shutil
import subprocess
import sysconfig
from pathlib import Path

import pytest

from tests.harness.daemon import BIN, Daemon
from tests.harness.programs import program

ROOT = Path(__file__).parents[2]


def run(*words, **options):
    done = subprocess.run(list(map(str, words)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


class Installation:
    """`source` is a git repository of the checkout's files as they are now."""

    def __init__(self, folder, source):
        self.folder, self.source, self.bin = folder, source, folder / "venv/bin"
        self.environment = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith(("PYTHON", "PYTEST", "VIRTUAL_ENV", "VYRE"))
        }
        self.environment |= {
            "PATH": f"{self.bin}:{os.defpath}",
            "VIRTUAL_ENV": str(folder / "venv"),
            "UV_CONSTRAINT": f"{ROOT / 'requirements.lock'} {ROOT / 'requirements-dev.lock'}",
        }
        self.uv("venv", "--python", BIN / "python", "venv")

    def uv(self, *words):
        return run(BIN / "uv", *words, cwd=self.folder, env=self.environment)

    def install(self, requirement):
        """The libraries' bytecode is copied, to save compiling it. Python checks that it fits."""
        self.uv("pip", "install", requirement)
        (self.site,) = self.folder.glob("venv/lib/*/site-packages")
        for folder, _, _ in list(os.walk(self.site)):
            cache = Path(folder, "__pycache__")
            compiled = sysconfig.get_path("purelib") / cache.relative_to(self.site)
            if compiled.is_dir() and not cache.exists():  # One from a wheel is linked to uv's own.
                shutil.copytree(compiled, cache, copy_function=shutil.copyfile)

    def machine(self, folder):
        """A `Daemon` that this installation's command starts and stops."""
        machine = Daemon(folder / "home")
        places = {name: machine.environment[name] for name in ("VYRE_HOME", "XDG_STATE_HOME")}
        machine.environment, machine.bin = self.environment | places, self.bin
        return machine


@pytest.fixture(scope="session")
def _source(tmp_path_factory):
    source = tmp_path_factory.mktemp("source")
    git = (program("git"), "-C", source, "-c", "user.name=Owner", "-c", "user.email=o@example.com")
    environment = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
    run(*git, "init", env=environment)
    run(*git, f"--work-tree={ROOT}", "add", "--all", ROOT, env=environment)
    run(*git, "commit", "--message=All", env=environment)
    run(*git, "reset", "--hard", env=environment)
    return source


@pytest.fixture(scope="session")
def from_wheel(tmp_path_factory, _source):
    installation = Installation(tmp_path_factory.mktemp("wheel"), _source)
    installation.uv("build", "--out-dir", "dist", _source)  # The wheel is built from the sdist.
    installation.install(*installation.folder.glob("dist/*.whl"))
    return installation


@pytest.fixture(scope="session")
def from_git(tmp_path_factory, _source):
    installation = Installation(tmp_path_factory.mktemp("git"), _source)
    installation.install(f"git+{_source.as_uri()}")
    return installation
