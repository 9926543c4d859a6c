"""The home folder: where everything lies, and the keys that are kept apart from the data."""

import fcntl
import os
import re
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from hashlib import sha256
from pathlib import Path

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from vyre_kernel.errors import CannotStart
from vyre_kernel.seal import Seal
from vyre_proof import Unverified, checkpoints
from vyre_proof.checkpoints import Checkpoint, LogKey
from vyre_proof.merkle import EMPTY_ROOT

_TOKEN = re.compile(rb"[\w-]{43}")
_PUT_BACK = "Put it back from a copy of keys/, or bring back a backup with `vyre restore`."


class Home:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.data = root / "data"
        self.database = self.data / "vyre.db"
        self.snapshot = self.data / "snapshot"  # While a backup is made.
        self.upgrades = self.data / "upgrades"  # The database as it was before each.
        self.keys = root / "keys"
        self.head = self.keys / "head"
        self.setup_code = self.keys / "setup.code"

    @contextmanager
    def lock(self) -> Iterator[None]:
        """Makes the folders private, and keeps a second daemon out of them."""
        for folder in (self.root, self.data, self.keys):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            folder.chmod(0o700)
        with (self.root / "vyred.lock").open("a") as file:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise CannotStart(
                    f"Vyre is already running in {self.root}. Stop it with `vyre down`."
                ) from None
            yield


class Keyring:
    """The contents of `keys/`, made on the first start."""

    def __init__(self, home: Home) -> None:
        fresh = not home.database.exists() and not home.head.exists()
        self.seal = Seal(_key(home.keys / "seal.key", fresh))
        self._signer = Ed25519PrivateKey.from_private_bytes(_key(home.keys / "log.key", fresh))
        public = self._signer.public_key().public_bytes_raw()
        self.space = sha256(public).hexdigest()[:16]
        self.log_key = LogKey(f"vyre/{self.space}", public)
        self._check(home)
        self.cli_token = keep_token(home.keys / "cli.token")
        if fresh:
            write_durably(home.head, self.sign("0", 0, EMPTY_ROOT).encode())

    def _check(self, home: Home) -> None:
        """Any 32 bytes are a key, so each is compared with a trace that it left at first."""
        public, trace = home.keys / "log.pub", f"{self.log_key}\n".encode()
        if public.exists() and public.read_bytes() != trace and not self.signed(home.head):
            raise CannotStart(f"{home.keys / 'log.key'} is damaged. {_PUT_BACK}")
        check, mark = home.keys / "seal.check", self.seal.mac("check", b"").hex().encode()
        if check.exists() and check.read_bytes() != mark:
            raise CannotStart(
                f"{home.keys / 'seal.key'}, or seal.check beside it, is damaged. {_PUT_BACK}"
            )
        for path, content in ((public, trace), (check, mark)):
            if not path.exists() or path.read_bytes() != content:
                write_durably(path, content)

    def signed(self, path: Path) -> Checkpoint | None:
        """The checkpoint in a file, if it is whole and this log's."""
        with suppress(FileNotFoundError, ValueError, Unverified):
            return checkpoints.check(path.read_text("utf-8"), self.log_key)
        return None

    def sign(self, epoch: str, size: int, root: bytes) -> str:
        name = self.log_key.name
        return checkpoints.sign(Checkpoint(f"{name}/{epoch}", size, root), name, self._signer)


def keep_token(path: Path) -> str:
    """Makes a new one in place of one that is missing or damaged."""
    if not (path.exists() and _TOKEN.fullmatch(path.read_bytes().strip())):
        write_durably(path, secrets.token_urlsafe(32).encode())
    return path.read_text().strip()


def write_durably(path: Path, content: bytes) -> None:
    """After a crash the file holds either its old content or the new."""
    draft = path.with_name(path.name + ".new")
    with os.fdopen(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
    draft.replace(path)
    sync_folder(path.parent)


def sync_folder(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _key(path: Path, fresh: bool) -> bytes:
    if fresh and not path.exists():
        write_durably(path, os.urandom(32))
    if not path.exists() or len(key := path.read_bytes()) != 32:
        raise CannotStart(f"{path} is missing or damaged. {_PUT_BACK}")
    return key
