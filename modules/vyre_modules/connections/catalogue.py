"""The types of connection. A new one is its settings, two functions, and its entries here."""

from collections.abc import AsyncIterator, Awaitable, Callable
from functools import cache
from typing import Annotated, Any, NamedTuple

import msgspec
from pydantic import Field, TypeAdapter

from vyre_adapters.http import lasting_client
from vyre_kernel.contract import SECRET_NAME, Args, Call, ModuleWork, Secret, Tool, Toolbox
from vyre_modules.connections import mail, mcp_operations, operations, reading, search
from vyre_modules.connections.directory import Account, Connection, Directory
from vyre_modules.connections.http_settings import HttpSettings
from vyre_modules.connections.mail_settings import MailboxSettings, SmtpSettings
from vyre_modules.connections.manifest import module
from vyre_modules.connections.mcp_settings import McpSettings
from vyre_modules.connections.search import SearchSettings


class ConnectionType(NamedTuple):
    """Each function is also given the connection's settings, as the type's own class."""

    tools: Callable[[Connection, Any], list[Tool]]  # Named NAME.OPERATION, under its resource.
    test: Callable[[Call, Connection, Any], Awaitable[None]]  # It raises, and changes nothing.


TYPES = {
    "mailbox": ConnectionType(lambda connection, settings: [], mail.check),
    "smtp": ConnectionType(reading.tools, mail.check),
    "http": ConnectionType(operations.tools, operations.check),
    "mcp": ConnectionType(mcp_operations.tools, mcp_operations.check),
    "search": ConnectionType(lambda connection, settings: [], search.check),
}

Secrets = Annotated[
    dict[Annotated[str, Field(pattern=f"^{SECRET_NAME}$")], Secret], Field(max_length=10)
]
Names = Annotated[list[Annotated[str, Field(max_length=200)]], Field(max_length=200)]


class Extras(Args):
    """What `connections.add` takes besides the settings."""

    secrets: Secrets = {}
    """New secrets that the settings name, to store in the vault for its hosts in the same act."""
    agents: Names | None = None
    """Which of your agents get its operations. By default, those that have the default tools."""
    people: Names | None = None
    """People and groups who may use it besides owners and admins, or `members` for all of those.
    By default nobody, or all members for personal accounts or a search. A change keeps them."""


class NewMailbox(MailboxSettings, Extras):
    pass


class NewSmtp(SmtpSettings, Extras):
    pass


class NewHttp(HttpSettings, Extras):
    pass


class NewMcp(McpSettings, Extras):
    pass


class NewSearch(SearchSettings, Extras):
    pass


AnySettings = Annotated[
    MailboxSettings | SmtpSettings | HttpSettings | McpSettings | SearchSettings,
    Field(discriminator="type"),
]
NewConnection = Annotated[
    NewMailbox | NewSmtp | NewHttp | NewMcp | NewSearch, Field(discriminator="type")
]


@cache
def settings_reader() -> TypeAdapter[AnySettings]:
    return TypeAdapter(AnySettings)


def tools_of(connection: Connection) -> list[Tool]:
    return TYPES[connection.settings.type].tools(connection, connection.settings)


@module.lifespan
async def load(work: ModuleWork) -> AsyncIterator[Directory]:
    directory = Directory()
    for row in await work.db.rows("SELECT * FROM connections"):
        settings = settings_reader().validate_json(row["settings"])
        connection = Connection(row["id"], row["version"], settings, bool(row["offered"]))
        directory.by_name[row["name"]] = connection
        work.use(Toolbox).add(tools_of(connection))
    for account, body in await work.db.rows("SELECT * FROM connection_accounts"):
        directory.accounts[account] = msgspec.json.decode(body, type=Account)
    yield directory


module.lifespan(lasting_client)
