"""What a person says to define a mail connection."""

from collections.abc import Mapping
from typing import Annotated, ClassVar, Literal, Self

from pydantic import Field, model_validator

from vyre_adapters.web_addresses import Certificates, Placeholder, is_loopback
from vyre_kernel.contract import Args, Host
from vyre_modules.connections.addresses import EmailAddress
from vyre_modules.connections.settings import (
    MAIN,
    Endpoint,
    Settings,
    Short,
    named_in,
)

IMAP = "imap"


class _Server(Args):
    usual_ports: ClassVar[dict[str, int]]  # By security. The first is the default.

    host: Host
    port: Annotated[int, Field(ge=1, le=65535)] = 0
    """By default, the usual one for its security."""
    security: Literal["starttls", "tls", "none"] = "starttls"
    ca: Certificates | None = None
    """A certificate authority to trust in place of the system's, in PEM form."""

    @model_validator(mode="before")
    @classmethod
    def _usual(cls, given: object) -> object:
        if not isinstance(given, dict):
            return given
        ports = cls.usual_ports
        of_port = [security for security, port in ports.items() if port == given.get("port")]
        security = str(given.get("security", [*of_port, *ports][0]))
        return {"security": security, "port": ports.get(security, ports["starttls"]), **given}

    @model_validator(mode="after")
    def _encrypted(self) -> Self:
        if self.security == "none" and not is_loopback(self.host):
            raise ValueError("security: none is only for a server on this machine")
        return self


class SmtpServer(_Server):
    usual_ports = {"starttls": 587, "tls": 465}

    username: Short | None = None
    password: Placeholder | None = None


class ImapServer(_Server):
    usual_ports = {"tls": 993, "starttls": 143}

    drafts: Short | None = None
    """The folder for drafts, if the server does not mark one."""
    watch: bool = False
    """Log a `mail.arrived` event, with sender and subject, for each mail that reaches the inbox."""


class MailboxSettings(Settings):
    family = "mail"

    type: Literal["mailbox"]
    accounts: Literal["shared"] = "shared"
    sender: EmailAddress = Field(default="Vyre <vyre@localhost>", alias="from")


class SmtpSettings(SmtpServer, Settings):
    family = "mail"

    type: Literal["smtp"]
    sender: EmailAddress | None = Field(default=None, alias="from")
    imap: ImapServer | None = None
    """Where to read mail and save drafts, with the same user name and password."""

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if self.accounts == "personal":
            if self.sender or self.username or (self.imap and self.imap.watch):
                raise ValueError("from, username and imap.watch: each person gives their own")
            if self.password is None:
                raise ValueError("password: write {{vault:password}}; each person gives their own")
        elif self.sender is None:
            raise ValueError("from: required")
        elif (self.username is None) != (self.password is None):
            raise ValueError("username and password go together")
        elif self.imap and self.password is None:
            raise ValueError("imap: needs a username and a password")
        return self

    def endpoints(self) -> dict[str, Endpoint]:
        secrets = named_in(self.username, self.password)
        servers = {MAIN: self, IMAP: self.imap}
        return {
            name: Endpoint(server.host, server.port, secrets)
            for name, server in servers.items()
            if server
        }

    def asks(self) -> tuple[str, ...]:
        if self.accounts == "shared":
            return ()
        return ("from", "username", "watch") if self.imap else ("from", "username")

    def for_account(self, details: Mapping[str, str | bool]) -> Self:
        if not details:
            return self
        imap = self.imap and self.imap.model_copy(update={"watch": details["watch"]})
        mine = {"sender": details["from"], "username": details["username"], "imap": imap}
        return self.model_copy(update=mine)

    def login_terms(self) -> object:
        return super().login_terms(), self.ca, self.imap and self.imap.ca

    def server(self) -> SmtpServer:
        return SmtpServer(**self.model_dump(include=set(SmtpServer.model_fields)))
