"""A real SMTP server on loopback, which demands TLS and a password."""

import asyncio
import email
import email.policy
import ssl
import threading
from typing import NamedTuple

import pytest
import trustme
from aiosmtpd.smtp import SMTP, AuthResult


class Delivery(NamedTuple):
    sender: str
    recipients: list[str]
    raw: bytes

    @property
    def message(self):
        return email.message_from_bytes(self.raw, policy=email.policy.default)

    @property
    def text(self):
        return self.message.get_body(("plain",)).get_content().replace("\r\n", "\n")


class MailServer:
    """Set `on_rcpt(address)` or `on_data(delivery)` to a function that gives another reply."""

    username, password = "sender", "correct horse & <battery>/9"

    def __init__(self, security="starttls"):
        self.security, self.deliveries = security, []
        self.on_rcpt = self.on_data = lambda what: None
        self.authority = trustme.CA()
        self._tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        self.authority.issue_cert("localhost", "127.0.0.1").configure_cert(self._tls)

    def settings(self, name="work"):
        """The arguments of `connections.add`, less the secret `mail`."""
        return {
            "name": name,
            "type": "smtp",
            "host": "127.0.0.1",
            "port": self.port,
            "security": self.security,
            "username": self.username,
            "password": "{{vault:mail}}",
            "from": "office@example.com",
            "ca": self.authority.cert_pem.bytes().decode(),
        }

    def connect(self, person, name="work"):
        person.do("connections.add", **self.settings(name), secrets={"mail": self.password})

    async def handle_RCPT(self, server, session, envelope, address, options):
        if refusal := await asyncio.to_thread(self.on_rcpt, address):
            return refusal
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):
        delivery = Delivery(envelope.mail_from, envelope.rcpt_tos, envelope.original_content)
        self.deliveries.append(delivery)
        reply = await asyncio.to_thread(self.on_data, delivery) or "250 Queued"
        if reply == "hang up":
            server.transport.abort()
        elif not reply.startswith("250"):
            self.deliveries.remove(delivery)
        return reply

    def _check(self, server, session, envelope, mechanism, given):
        right = (given.login.decode(), given.password.decode()) == (self.username, self.password)
        return AuthResult(success=right, handled=False)

    def _session(self):
        starttls = self.security == "starttls"
        session = SMTP(
            self,
            hostname="localhost",
            tls_context=self._tls if starttls else None,
            require_starttls=starttls,
            authenticator=self._check,
            auth_require_tls=starttls,
        )
        session._auth_required = True  # As an option it warns, unless TLS came by STARTTLS.
        self._sessions.append(session)
        return session

    async def _serve(self, listening):
        self._loop, self._stop, self._sessions = asyncio.get_running_loop(), asyncio.Event(), []
        tls = self._tls if self.security == "tls" else None
        async with await self._loop.create_server(self._session, "127.0.0.1", ssl=tls) as server:
            self.port = server.sockets[0].getsockname()[1]
            listening.set()
            await self._stop.wait()
            for session in self._sessions:
                if session.transport:
                    session.transport.abort()

    def __enter__(self):
        listening = threading.Event()
        self._thread = threading.Thread(target=asyncio.run, args=[self._serve(listening)])
        self._thread.start()
        listening.wait()
        return self

    def __exit__(self, *error):
        self._loop.call_soon_threadsafe(self._stop.set)
        self._thread.join()


@pytest.fixture
def mail_server():
    with MailServer() as server:
        yield server
