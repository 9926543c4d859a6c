"""What a program in the sandbox sees, as bubblewrap's options."""

import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from vyre_adapters.sandbox import runtimes, sockets
from vyre_kernel.contract import Invalid

WORKSPACE = "/workspace"
HOME = "/home/agent"
PORT = 47600
ORIGIN = f"http://127.0.0.1:{PORT}"  # Inside the sandbox, this leads to the Unix socket.

_BIN = "/vyre/bin"
_DOOR = "/vyre/door"
_FORWARDER = "/vyre/forwarder.py"
_AUTHORITY = "/vyre/authority.pem"
_HERE = Path(__file__).parent
_SCRATCH_BYTES = 2 << 30  # /tmp is memory.

# Set inside, where the kernel counts only the sandbox's own processes. None can be raised again.
_LIMITS = (
    "--nproc=2048",  # With threads. A provider has about 50, and a parallel build some hundreds.
    f"--data={16 << 30}",  # For each process. Runtimes map gigabytes that they never touch.
    f"--fsize={16 << 30}",
    "--core=0",
)
# When memory runs out, the kernel ends a sandbox's process and not the daemon.
_LIMITED = ("/usr/bin/choom", "-n", "800", "--", "/usr/bin/prlimit", *_LIMITS, "--")

_ISOLATION = (
    *("--unshare-all", "--unshare-user", "--die-with-parent", "--cap-drop", "ALL", "--clearenv"),
    *("--uid", "1000", "--gid", "1000", "--hostname", "sandbox"),
)
_DEVICES = (
    *("--dev", "/dev", "--size", str(_SCRATCH_BYTES), "--tmpfs", "/dev/shm"),
    *("--remount-ro", "/dev"),  # It is memory too, with no size.
)
_SYSTEM = (
    *("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64"),
    *("/etc/alternatives", "/etc/ld.so.cache", "/etc/fonts", "/etc/mime.types", "/etc/os-release"),
    *("/etc/protocols", "/etc/services", "/etc/ssl/certs", "/etc/terminfo", "/etc/localtime"),
)
_PROXY_SETTINGS = ("HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy")
_AUTHORITY_SETTINGS = (
    *("SSL_CERT_FILE", "PIP_CERT", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO"),
    *("NODE_EXTRA_CA_CERTS", "npm_config_cafile", "CARGO_HTTP_CAINFO"),
)


@dataclass(frozen=True, kw_only=True)
class Sandbox:
    """Paths are the host's. The keys of `read_only` and `writable` are paths inside."""

    vyre_home: Path  # Hidden, even where it lies under something that is shown.
    workspace: Path | None = None  # At /workspace. Without one, an empty folder in memory.
    home: Path | None = None  # At /home/agent, likewise.
    door: Path | None = None  # A folder that holds only the socket that `listen` makes.
    authority: Path | None = None  # The web proxy's certificate, in PEM.
    read_only: Mapping[str, Path] = field(default_factory=dict)
    writable: Mapping[str, Path] = field(default_factory=dict)
    masked: Sequence[str] = ()  # Files, and folders/, of the workspace to show empty and read-only.
    env: Mapping[str, str] = field(default_factory=dict)

    def options(self) -> list[str]:
        options = [*_ISOLATION, "--proc", "/proc", *_DEVICES, *self._mounts()]
        for name, program in runtimes.programs().items():
            options += ["--symlink", str(program), f"{_BIN}/{name}"]
        for name in self.masked:
            options += self._mask(name)
        for name, value in self._environment().items():
            options += ["--setenv", name, value]
        return [*options, "--remount-ro", "/", "--chdir", WORKSPACE]

    def command(self, argv: Sequence[str]) -> list[str]:
        if self.door is None:
            return [*_LIMITED, *argv]
        forwarder = [str(runtimes.python()), "-I", "-S", _FORWARDER]
        return [*_LIMITED, *forwarder, str(PORT), f"{_DOOR}/{sockets.NAME}", *argv]

    def _mounts(self) -> list[str]:
        options = ["--size", str(_SCRATCH_BYTES), "--tmpfs", "/tmp"]
        writable = {WORKSPACE: self.workspace, HOME: self.home, **self.writable}
        mounts = [("--ro-bind", *mount) for mount in _system().items()]
        for inside, source in writable.items():
            if source is None:
                options += ["--size", str(_SCRATCH_BYTES), "--tmpfs", inside]
            else:
                mounts.append(("--bind", inside, source))
        mounts += [("--ro-bind", *mount) for mount in self._read_only().items()]
        hidden, masks = self.vyre_home.resolve(), []
        for flag, inside, source in mounts:
            real = source.resolve()
            options += [flag, str(real), inside]
            if hidden.is_relative_to(real):
                masks += _emptied(str(inside / hidden.relative_to(real)))
        return options + masks

    def _read_only(self) -> dict[str, Path]:
        mounts = dict(self.read_only)
        if self.door:  # The folder, not the socket: a restarted daemon makes a new one.
            mounts |= {_DOOR: self.door, _FORWARDER: _HERE / "forwarder.py"}
        if self.authority:
            mounts[_AUTHORITY] = self.authority
        return mounts

    def _mask(self, name: str) -> list[str]:
        if self.workspace is None:
            return []
        path, inside = self.workspace.resolve() / name, f"{WORKSPACE}/{name}"
        if any(part.is_symlink() for part in (path, *path.parents)) or path.parent.is_file():
            raise Invalid(f"{name} in the workspace lies behind a link or a file. Remove that.")
        if path.is_file():
            return ["--ro-bind", str(_HERE / "empty"), inside.rstrip("/")]
        return _emptied(inside) if name.endswith("/") else []

    def _environment(self) -> dict[str, str]:
        env = {
            "PATH": f"{_BIN}:/usr/local/bin:/usr/bin:/bin:{HOME}/.local/bin",
            "HOME": HOME,
            "USER": "agent",
            "SHELL": "/bin/bash",
            "LANG": "C.UTF-8",
            "TERM": "dumb",
        }
        if self.door:
            env |= dict.fromkeys(_PROXY_SETTINGS, ORIGIN)
            env |= dict.fromkeys(("NO_PROXY", "no_proxy"), "127.0.0.1,localhost")
            env["NODE_USE_ENV_PROXY"] = "1"
        if self.authority:
            env |= dict.fromkeys(_AUTHORITY_SETTINGS, _AUTHORITY)
        return env | dict(self.env)


def own_python(*packages: Path) -> dict[str, Path]:
    """The `read_only` mounts with which `sys.executable` runs inside, and imports `packages`."""
    base = Path(sys.base_prefix)
    paths = [*packages] if Path(sys.prefix) == base else [Path(sys.prefix), *packages]
    interpreter = Path(sys.executable)
    while interpreter.is_symlink():
        interpreter = interpreter.parent / interpreter.readlink()
        if not any(interpreter.is_relative_to(shown) for shown in (*paths, *map(Path, _SYSTEM))):
            paths.append(interpreter)
    return {str(path): path for path in paths}


def _system() -> dict[str, Path]:
    shown = [path for path in map(Path, _SYSTEM) if path.exists()]
    for path in runtimes.paths():
        if not any(path.is_relative_to(folder) for folder in shown):
            shown.append(path)
    accounts = {f"/etc/{file.name}": file for file in (_HERE / "etc").iterdir()}
    return {str(path): path for path in shown} | accounts


def _emptied(inside: str) -> list[str]:
    return ["--tmpfs", inside, "--remount-ro", inside]
