"""Where the daemon listens, and the address that people know it by. Both are remembered."""

from pathlib import Path
from typing import Annotated
from urllib.parse import urlsplit

import idna
import msgspec

from vyre_kernel.egress import is_address
from vyre_kernel.errors import CannotStart
from vyre_kernel.home import write_durably
from vyre_proof.versions import newer

FORMAT = 1


class Settings(msgspec.Struct):
    port: Annotated[int, msgspec.Meta(description="Where it listens, on loopback.")] = 7420
    url: Annotated[
        str | None, msgspec.Meta(description="Its address, if not `http://localhost:PORT`.")
    ] = None
    format: Annotated[int, msgspec.Meta(description="The version of this file.")] = FORMAT

    @property
    def address(self) -> str:
        return self.url or _origin("http", "localhost", self.port)

    @classmethod
    def load(cls, home: Path) -> "Settings":
        path = home / "settings.json"
        try:
            if refusal := newer(text := path.read_text("utf-8-sig"), str(path), FORMAT):
                raise CannotStart(refusal)
            settings = msgspec.json.decode(text, type=cls)
        except FileNotFoundError:
            return cls()
        except ValueError as error:
            raise CannotStart(f"{path} cannot be read ({error}). Mend it or delete it.") from None
        settings.url = settings.url and checked_url(settings.url)
        return settings

    def save(self, home: Path) -> None:
        write_durably(home / "settings.json", msgspec.json.encode(self) + b"\n")


def checked_url(text: str) -> str:
    """The origin as a browser will send it. Refuses one on which passkeys cannot work."""
    try:
        url = urlsplit(text.strip())
        port, host = url.port, url.hostname or ""
        if is_address(host):
            raise CannotStart(f"Passkeys do not work on an IP address such as {host}. Use a name.")
        host = idna.encode(host, uts46=True).decode()
    except ValueError:
        raise CannotStart(f"--url {text} is not an address like https://vyre.example.com") from None
    if url.path.strip("/") or url.query or url.fragment or url.username:
        raise CannotStart(f"--url takes no path. Give Vyre a name of its own, like https://{host}")
    local = host == "localhost" or host.endswith(".localhost")
    if url.scheme != "https" and not (url.scheme == "http" and local):
        raise CannotStart(f"Passkeys need HTTPS, except on localhost. Use --url https://{host}")
    return _origin(url.scheme, host, port)


def _origin(scheme: str, host: str, port: int | None) -> str:
    usual = port in (None, 443 if scheme == "https" else 80)
    return f"{scheme}://{host}" if usual else f"{scheme}://{host}:{port}"
