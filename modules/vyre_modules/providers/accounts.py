"""Accounts at model providers. Each is one person's, or shared with the team."""

from collections.abc import Sequence
from typing import Annotated, Literal
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field
from typing_extensions import TypedDict

from vyre_adapters.sessions.interface import ModelApi
from vyre_adapters.web_addresses import BaseUrl, destination_of
from vyre_kernel.contract import (
    Args,
    Call,
    Conflict,
    Content,
    Egress,
    Id,
    Identity,
    Invalid,
    JsonObject,
    Kind,
    Line,
    Need,
    NotFound,
    Route,
    Row,
    Secret,
    Vault,
    filtered,
    from_json,
    is_evident,
    new_id,
    to_json,
)
from vyre_modules.providers import metering
from vyre_modules.providers.manifest import module

ACCOUNTS = "providers/accounts"
AccountType = Literal["anthropic", "openai", "compatible"]
_BASE_URLS = {"anthropic": "https://api.anthropic.com/v1", "openai": "https://api.openai.com/v1"}
_APIS: dict[str, list[ModelApi]] = {
    "anthropic": ["anthropic"],
    "openai": ["responses", "chat"],
    "compatible": ["chat"],
}


def _versioned(url: str) -> str:
    """People paste a bare origin, under which each of these APIs lies at /v1."""
    return url if urlsplit(url).path else f"{url}/v1"


def _api_key(text: str) -> str:
    key = text.strip()
    if not key.isascii() or not key.isprintable() or " " in key:
        raise ValueError("has a space or a character that no API key has. Copy it again")
    if key.startswith("sk-ant-oat"):
        raise ValueError(
            "is a subscription's login, which Anthropic's terms do not let Vyre use."
            " Give an API key, or run your own Claude Code with `vyre connect`"
        )
    return key


Name = Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_.-]{0,39}$")]
ModelName = Annotated[Line, Field(min_length=1, max_length=200)]
ModelNames = Annotated[list[ModelName], Field(max_length=200)]
Fallback = Annotated[Line, Field(max_length=200)]
Key = Annotated[Secret, AfterValidator(_api_key)]
Tokens = Annotated[int, Field(ge=0, le=10**15)]


class OneAccount(Args):
    account: Id
    """Its name or id."""


def need_of(action: str, account: Row) -> Need:
    # Changing an account that the team relies on is for admins, whoever added it.
    facts = {"own": None if account["shared"] else account["owner"], "shared": account["shared"]}
    return Need(action, f"{ACCOUNTS}/{account['id']}", facts)


async def usable(call: Call) -> list[Row]:
    """The chain's own accounts, then the shared ones. Not even an admin spends another's."""
    rows = await call.db.few("SELECT * FROM provider_accounts ORDER BY shared, created")
    return [
        row
        for row in rows
        if (row["shared"] or row["owner"] in call.chain.links) and call.may(need_of(Kind.READ, row))
    ]


async def find(call: Call, account: str) -> Row:
    for row in await usable(call):
        if account in (row["id"], row["name"]):
            return row
    raise NotFound("no such account")


async def the_account(call: Call, args: OneAccount) -> Sequence[Need]:
    return [need_of(call.tool.kind, await find(call, args.account))]


class NewAccount(Args):
    name: Name
    type: AccountType
    """`compatible` is any service with OpenAI's API, such as OpenRouter or llama.cpp."""
    key: Key | None = None
    """The API key. A compatible service may need none."""
    base_url: Annotated[BaseUrl, AfterValidator(_versioned)] | None = None
    apis: Annotated[list[ModelApi], Field(min_length=1, max_length=3)] | None = None
    """Which model APIs it serves, if not the usual ones for its type."""
    models: ModelNames = []
    """The models to offer. The first is the default."""
    fallback_model: Fallback = ""
    """The model that Vyre's own engine turns to when the chosen one fails."""
    shared: bool = False
    """Whether the whole team may use it. Only an admin shares an account."""
    monthly_tokens: Tokens = 0
    """Requests stop once this many tokens are used in a month. 0 is no budget."""
    private: bool = False
    """Whether the host name may lead to a private address. Only an admin sets it."""


class Opening(Content):
    account: str
    name: str
    type: AccountType
    base_url: str
    apis: list[ModelApi]
    models: list[str]
    fallback_model: str
    shared: bool
    monthly_tokens: int
    secret: str | None = None
    sealed_key: str | None = None


class AccountView(TypedDict):
    id: str
    name: str
    type: str
    base_url: str
    apis: list[str]
    models: list[str]
    fallback_model: str
    shared: bool
    owner: str
    monthly_tokens: int | None
    used_tokens: int
    may_change: bool


async def view(call: Call, row: Row) -> AccountView:
    return {
        "id": row["id"],
        "name": row["name"],
        "type": row["type"],
        "base_url": row["base_url"],
        "apis": from_json(row["apis"]),
        "models": from_json(row["models"]),
        "fallback_model": row["fallback_model"],
        "shared": bool(row["shared"]),
        "owner": call.use(Identity).principals[row["owner"]].name,
        "monthly_tokens": row["monthly_tokens"],
        "used_tokens": await metering.this_month(call, row["id"]),
        "may_change": call.may(need_of(Kind.WRITE, row)),
    }


async def _new_account(call: Call, args: NewAccount) -> Sequence[Need]:
    """A member opens only an account of their own, at a service on the public internet."""
    by_address = args.base_url and is_evident(destination_of(args.base_url)[0])
    own = None if args.shared or args.private or by_address else call.chain.person
    return [Need(Kind.ADMIN, ACCOUNTS, {"own": own})]


async def _check_name(call: Call, name: str) -> None:
    if any(row["name"] == name for row in await usable(call)):
        raise Conflict(f"name: there is an account {name} already.")


def _secret_name(call: Call, account: str, name: str) -> str:
    """A member's key is the account's own, so that no connection can name it."""
    secret = f"model.{name}.{account[-6:]}"
    return secret if call.may(Need(Kind.ADMIN, f"vault/{secret}")) else f"{account}/key"


async def _prepare_add(call: Call, args: NewAccount) -> Opening:
    await _check_name(call, args.name)
    if (base_url := args.base_url or _BASE_URLS.get(args.type)) is None:
        raise Invalid("base_url: required for a compatible service")
    if args.key is None and args.type != "compatible":
        raise Invalid(f"key: required for an account at {args.type}")
    account, (host, port) = new_id("pa_"), destination_of(base_url)
    secret = _secret_name(call, account, args.name) if args.key else None
    if secret and args.key:
        call.use(Vault).check(secret, args.key, "key")
    route = Route(
        host=host, port=port, secrets={secret: None} if secret else {}, private=args.private
    )
    return Opening(
        title=f"Let {'all' if args.shared else 'your'} chats send prompts to {host}",
        channels={f"{ACCOUNTS}/{account}": route},
        account=account,
        base_url=base_url,
        apis=args.apis or _APIS[args.type],
        fallback_model=args.fallback_model,
        secret=secret,
        sealed_key=(await call.attach(args.key.encode())).id if args.key else None,
        **args.model_dump(include={"name", "type", "models", "shared", "monthly_tokens"}),
    )


async def _store_key(call: Call, secret: str, sealed: str, base_url: str) -> None:
    vault, key = call.use(Vault), (await call.attachment(sealed)).decode()
    await vault.put(call, secret, key, [destination_of(base_url)[0]], vault.version(secret))


@module.tool(kind=Kind.ADMIN, resource=ACCOUNTS, needs=_new_account, prepare=_prepare_add)
async def add(call: Call, content: Opening) -> AccountView:
    """Add an account at a model provider. Its key goes into the vault, and no chat sees it."""
    await _check_name(call, content.name)
    if content.secret and content.sealed_key:
        await _store_key(call, content.secret, content.sealed_key, content.base_url)
    (row,) = await call.db.execute(
        "INSERT INTO provider_accounts VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?) RETURNING *",
        *(content.account, content.name, call.chain.person, content.shared, content.type),
        *(content.base_url, content.secret, to_json(content.apis), to_json(content.models)),
        *(content.monthly_tokens or None, call.now, content.fallback_model),
    )
    call.emit("provider.added", f"{ACCOUNTS}/{content.account}", name=content.name)
    return await view(call, row)


class Changes(OneAccount):
    key: Key | None = None
    """A new API key."""
    models: ModelNames | None = None
    fallback_model: Fallback | None = None
    """An empty one takes it away."""
    monthly_tokens: Tokens | None = None
    """0 takes the budget away."""


class Changing(Content):
    account: str
    models: list[str] | None = None
    fallback_model: str | None = None
    monthly_tokens: int | None = None
    sealed_key: str | None = None


async def _prepare_update(call: Call, args: Changes) -> Changing:
    row = await find(call, args.account)
    if args.key and not row["secret"]:
        raise Invalid("key: this account was added with no key. Add a new account.")
    if args.key:
        call.use(Vault).check(row["secret"], args.key, "key")
    if {args.key, args.fallback_model, args.monthly_tokens} == {None} and args.models is None:
        raise Invalid("Give a new key, models, fallback_model or monthly_tokens.")
    return Changing(
        title=f"{'Replace the key of' if args.key else 'Change'} the model account {row['name']}",
        account=row["id"],
        models=args.models,
        fallback_model=args.fallback_model,
        monthly_tokens=args.monthly_tokens,
        sealed_key=(await call.attach(args.key.encode())).id if args.key else None,
    )


@module.tool(kind=Kind.ADMIN, resource=ACCOUNTS, needs=the_account, prepare=_prepare_update)
async def update(call: Call, content: Changing) -> AccountView:
    """Change an account's key, models or budget."""
    row = await find(call, content.account)
    if content.sealed_key:
        await _store_key(call, row["secret"], content.sealed_key, row["base_url"])
    (row,) = await call.db.execute(
        """UPDATE provider_accounts SET models = coalesce(?, models),
           fallback_model = coalesce(?, fallback_model),
           monthly_tokens = nullif(coalesce(?, monthly_tokens), 0) WHERE id = ? RETURNING *""",
        None if content.models is None else to_json(content.models),
        *(content.fallback_model, content.monthly_tokens, row["id"]),
    )
    call.emit("provider.changed", f"{ACCOUNTS}/{row['id']}", name=row["name"])
    return await view(call, row)


@module.tool(kind=Kind.WRITE, resource=ACCOUNTS, needs=the_account, person_only=True)
async def remove(call: Call, args: OneAccount) -> JsonObject:
    """Stop using an account at once, and erase its key."""
    row, vault = await find(call, args.account), call.use(Vault)
    await call.db.execute("DELETE FROM provider_accounts WHERE id = ?", row["id"])
    await call.use(Egress).close_channel(call, f"{ACCOUNTS}/{row['id']}")
    if row["secret"] in vault.current:
        await vault.remove(call, row["secret"])
    call.emit("provider.removed", f"{ACCOUNTS}/{row['id']}", name=row["name"])
    return {}


@module.tool(kind=Kind.READ, resource=ACCOUNTS, needs=filtered, person_only=True)
async def usage(call: Call, args: metering.Month) -> JsonObject:
    """Count a month's tokens by account, person and model. A member sees only their own."""
    counted = []
    for account in await usable(call):
        person = None if call.may(need_of(Kind.WRITE, account)) else call.chain.person
        for line in await metering.lines(call, account["id"], args.month, person):
            counted.append({"account": account["name"], **line})
    return {"month": args.month or metering.month_of(call.now), "usage": counted}
