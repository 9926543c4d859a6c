"""The connections that exist, kept in memory in step with their table."""

from collections.abc import AsyncIterator
from functools import cache
from typing import NamedTuple

from pydantic import TypeAdapter

from vyre_kernel.contract import Args, Call, ModuleWork, NotFound, Refused, Route, Row, Vault
from vyre_modules.connections.manifest import module
from vyre_modules.connections.settings import HttpSettings, MailboxSettings, Settings, SmtpSettings


class Version(Args):
    """Names a connection as it was when an act was prepared."""

    id: str
    name: str
    version: int


class Connection(NamedTuple):
    id: str
    version: int
    settings: Settings
    offered: bool  # Whether agents with the default tools get its operations.

    @classmethod
    def from_row(cls, row: Row) -> "Connection":
        settings = _settings().validate_json(row["settings"])
        return cls(row["id"], row["version"], settings, bool(row["offered"]))

    @property
    def resource(self) -> str:
        family = "http" if isinstance(self.settings, HttpSettings) else "mail"
        return f"connections/{family}/{self.id}"

    def pinned(self) -> Version:
        return Version(id=self.id, name=self.settings.name, version=self.version)


class Directory:
    def __init__(self) -> None:
        self.by_name: dict[str, Connection] = {}

    def get(self, name: str) -> Connection:
        if (connection := self.by_name.get(name)) is None:
            raise NotFound("no such connection")
        return connection

    def unchanged(self, signed: Version) -> Connection:
        connection = self.by_name.get(signed.name)
        if connection is None or connection.pinned() != signed:
            raise Refused(
                f"The connection {signed.name} has changed since this was asked."
                " Revise the request to use it as it is now."
            )
        return connection


def route_to(call: Call, settings: SmtpSettings | HttpSettings) -> Route:
    host, port = settings.destination()
    secrets = call.use(Vault).versions(sorted(settings.secret_names()), host)
    return Route(host=host, port=port, secrets=dict(secrets))


@module.lifespan
async def load(work: ModuleWork) -> AsyncIterator[Directory]:
    directory = Directory()
    for row in await work.db.rows("SELECT * FROM connections"):
        directory.by_name[row["name"]] = Connection.from_row(row)
    yield directory


@cache
def _settings() -> TypeAdapter[MailboxSettings | SmtpSettings | HttpSettings]:
    return TypeAdapter(Settings)
