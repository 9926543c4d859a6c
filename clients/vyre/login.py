"""What `vyre login` keeps: one server, and this CLI's key for it. Each VYRE_HOME has its own."""

import json
import os
from hashlib import sha256
from pathlib import Path
from typing import NamedTuple

from vyre.errors import NoCredential


class Login(NamedTuple):
    url: str
    key: str

    @staticmethod
    def file() -> Path:
        from platformdirs import user_state_path

        name = sha256(os.fsencode(os.environ.get("VYRE_HOME", ""))).hexdigest()[:32]
        return user_state_path("vyre") / "logins" / name

    @classmethod
    def load(cls) -> "Login | None":
        try:
            return cls(**json.loads(cls.file().read_bytes()))
        except FileNotFoundError:
            return None
        except (ValueError, TypeError):
            raise NoCredential(f"{cls.file()} is damaged. Remove it, and log in again.") from None
