"""The only code that speaks SMTP."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Protocol

import aiosmtplib

from vyre_adapters import network, tls
from vyre_kernel.contract import Permit, Refused, Upstream

_STEP_SECONDS = 30
_DATA_SECONDS = 120  # Servers scan a message before they answer.
_FAULTS = (aiosmtplib.SMTPException, OSError, ValueError)


class SmtpServer(network.Server, Protocol):
    @property
    def username(self) -> str | None: ...
    @property
    def password(self) -> str | None: ...


async def send(
    permit: Permit, server: SmtpServer, sender: str, recipients: list[str], message: bytes
) -> str:
    """Sends to everyone or to nobody, once. Gives the server's last words."""
    async with _session(permit, server, sender) as smtp:
        try:
            await smtp.mail(sender)
            for recipient in recipients:
                await smtp.rcpt(recipient)
        except _FAULTS as fault:
            raise Refused(f"Nothing was sent. {_explain(permit, server, fault)}") from None
        try:
            async with asyncio.timeout(5 * _DATA_SECONDS):
                reply = await smtp.data(message, timeout=_DATA_SECONDS)
        except _FAULTS as fault:
            why = _explain(permit, server, fault)
            if isinstance(fault, aiosmtplib.SMTPDataError) and 400 <= fault.code < 600:
                raise Refused(f"Nothing was sent. {why}") from None
            raise Upstream(f"The mail may have been sent. {why}") from None
        return _words(permit, reply.code, reply.message)


async def check(permit: Permit, server: SmtpServer, sender: str) -> None:
    """Connects and signs in, and sends nothing."""
    async with _session(permit, server, sender):
        pass


@asynccontextmanager
async def _session(
    permit: Permit, server: SmtpServer, sender: str
) -> AsyncIterator[aiosmtplib.SMTP]:
    username = server.username and permit.fill(server.username)
    password = server.password and permit.fill(server.password)
    smtp = aiosmtplib.SMTP(
        hostname=server.host,
        use_tls=server.security == "tls",
        start_tls=server.security == "starttls",
        tls_context=None if server.security == "none" else tls.context(server.ca),
        username=username,
        password=password,
        local_hostname=sender.rpartition("@")[2],
        timeout=_STEP_SECONDS,
        sock=await network.dial(permit, server.host, server.port),
    )
    try:
        try:
            await smtp.connect()
        except _FAULTS as fault:
            raise Refused(f"Nothing was sent. {_explain(permit, server, fault)}") from None
        yield smtp
        with suppress(*_FAULTS):
            await smtp.quit(timeout=2)
    finally:
        smtp.close()


def _explain(permit: Permit, server: SmtpServer, fault: Exception) -> str:
    if not isinstance(fault, aiosmtplib.SMTPResponseException):
        detail = permit.scrubber.text(str(fault))[:500] or "it did not answer in time"
        return f"The connection to {server.host}:{server.port} failed: {detail}"
    what = "said"
    if isinstance(fault, aiosmtplib.SMTPRecipientRefused):
        what = f"refused {fault.recipient}"
    elif isinstance(fault, aiosmtplib.SMTPAuthenticationError):
        what = "refused the user name or password"
    return f"{server.host} {what}: {_words(permit, fault.code, fault.message)}"


def _words(permit: Permit, code: int, message: str) -> str:
    """Scrubbed before it is cut, or half a secret could survive."""
    text = message.encode(errors="replace").decode()
    return f"{int(code)} {permit.scrubber.text(text)[:500]}"
