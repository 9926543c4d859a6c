"""What an admin decides: which clients may ask for consent at all."""

from vyre_kernel.contract import (
    ANY_HOST,
    Args,
    Call,
    Content,
    Egress,
    Identity,
    JsonObject,
    Kind,
    NotFound,
    Route,
    from_json,
    new_id,
)
from vyre_modules.oauth import clients
from vyre_modules.oauth.clients import Client
from vyre_modules.oauth.manifest import DOCUMENTS, module, resource_of


@module.tool(kind=Kind.READ, resource="oauth", person_only=True)
async def status(call: Call, args: Args) -> JsonObject:
    """See how outside AI may ask by OAuth, and the clients that are registered."""
    rows = await call.db.rows("SELECT id, body FROM oauth_clients ORDER BY rowid")
    return {
        "url": resource_of(call),
        "dynamic": await clients.takes_dynamic(call),
        "documents": clients.takes_documents(call),
        "clients": [{"client_id": client_id, **from_json(body)} for client_id, body in rows],
    }


class Ways(Args):
    dynamic: bool | None = None
    """Whether a client may register itself. It still needs a person's consent."""
    documents: bool | None = None
    """Whether Vyre fetches a client's description from the public address that is its id."""


class NewWays(Content):
    clients_register_themselves: bool
    fetches_client_documents: bool


async def _prepare_configure(call: Call, args: Ways) -> NewWays:
    dynamic = await clients.takes_dynamic(call) if args.dynamic is None else args.dynamic
    documents = clients.takes_documents(call) if args.documents is None else args.documents
    return NewWays(
        title="Change how outside AI may ask",
        channels={DOCUMENTS: Route(host=ANY_HOST, port=443)} if documents else None,
        clients_register_themselves=dynamic,
        fetches_client_documents=documents,
    )


@module.tool(kind=Kind.ADMIN, resource="oauth", prepare=_prepare_configure)
async def configure(call: Call, content: NewWays) -> JsonObject:
    """Turn dynamic registration, and client ID metadata documents, on or off."""
    dynamic = content.clients_register_themselves
    await call.db.execute("UPDATE oauth_settings SET dynamic = ?", dynamic)
    if not content.fetches_client_documents:
        await call.use(Egress).close_channel(call, DOCUMENTS)
    return {"dynamic": dynamic, "documents": content.fetches_client_documents}


class Registration(Content, Client):
    client_id: str


async def _prepare_register(call: Call, args: Client) -> Registration:
    title = f"Register the client {args.client_name}"
    return Registration(title=title, client_id=new_id("client_"), **dict(args))


@module.tool(kind=Kind.ADMIN, resource="oauth", prepare=_prepare_register)
async def register(call: Call, content: Registration) -> JsonObject:
    """Register an OAuth client that cannot register itself. Each person still consents."""
    body = content.model_dump_json(include=set(Client.model_fields))
    await call.db.execute("INSERT INTO oauth_clients VALUES (?, ?)", content.client_id, body)
    return {"client_id": content.client_id}


class OneClient(Args):
    client_id: str


@module.tool(kind=Kind.WRITE, resource="oauth", person_only=True)
async def unregister(call: Call, args: OneClient) -> JsonObject:
    """Remove a registered client, and end at once what everyone has granted it."""
    remove = "DELETE FROM oauth_clients WHERE id = ? RETURNING 1"
    if not await call.db.execute(remove, args.client_id):
        raise NotFound("no such client")
    granted = "SELECT agent FROM oauth_grants WHERE client = ?"
    for (agent,) in await call.db.rows(granted, args.client_id):
        await call.use(Identity).revoke(call, agent)
    call.db.anchored = True
    return {}
