"""Explains passkeys that cannot work at the daemon's present address."""

from urllib.parse import urlsplit

from vyre.endpoints import is_loopback
from vyre.replies import JsonObject


def usable(status: JsonObject) -> list[str]:
    """Given `system.status`, the addresses that the caller has a passkey for."""
    hosts = {passkey["host"] for passkey in status["passkeys"]}
    return [url for url in status["addresses"] if urlsplit(url).hostname in hosts]


def stranded(status: JsonObject) -> str | None:
    """Given `system.status`, says what to do if none of the caller's passkeys fits an address."""
    url, hosts = status["url"], sorted({passkey["host"] for passkey in status["passkeys"]})
    if not hosts or usable(status):
        return None
    back = '""' if is_loopback(hosts[0]) else f"https://{hosts[0]}"
    return (
        f"Your passkeys belong to {', '.join(hosts)}, so they do not work at {url}. Make one there"
        f" with your recovery code at {url}/recover or, if you ran `vyre passkeys add --moving`,"
        f" with its code at {url}/join. Or go back: `vyre down; vyre up --url {back}`."
    )
