"""How senders sign webhooks. Each is HMAC-SHA256, over the body and perhaps a time and an id."""

import re
from base64 import b64encode
from collections.abc import Mapping
from typing import NamedTuple

from vyre_kernel import limits
from vyre_kernel.flows.definition import Webhook
from vyre_kernel.vault import Vault

REPLAY_WINDOW = 5 * limits.MINUTE


class _Claim(NamedTuple):
    signed: tuple[str, ...]  # What stands before the body, each followed by a full stop.
    time: str | None
    signatures: list[str]  # There are several while the sender rotates its secret.


def _after(prefix: str, parts: list[str]) -> list[str]:
    return [part.strip()[len(prefix) :] for part in parts if part.strip().startswith(prefix)]


def _claim(style: str, headers: Mapping[str, str]) -> _Claim:
    if style == "github":
        return _Claim((), None, _after("sha256=", [headers.get("x-hub-signature-256", "")]))
    if style == "stripe":
        parts = headers.get("stripe-signature", "").split(",")
        time = next(iter(_after("t=", parts)), "")
        return _Claim((time,), time, _after("v1=", parts))
    time, parts = headers.get("webhook-timestamp", ""), headers.get("webhook-signature", "").split()
    name = headers.get("webhook-id", "")
    # With a full stop in it, the id could swallow the time, and a part of the body become the time.
    return _Claim((name, time), time, _after("v1,", parts) if name and "." not in name else [])


def is_signed(
    vault: Vault, hook: Webhook, headers: Mapping[str, str], body: bytes, now: int
) -> bool:
    """`headers` have lower-case names."""
    signed, time, signatures = _claim(hook.style, headers)
    if time is not None and not (
        re.fullmatch("[0-9]{1,12}", time) and abs(int(time) * limits.SECOND - now) <= REPLAY_WINDOW
    ):
        return False
    message = b".".join([*(part.encode("latin-1") for part in signed), body])
    if hook.style == "standard":
        return vault.verifies(hook.secret, message, signatures, _base64, "whsec_")
    return vault.verifies(hook.secret, message, signatures, bytes.hex)


def _base64(digest: bytes) -> str:
    return b64encode(digest).decode()
