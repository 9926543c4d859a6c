"""An authorization request, and the admin act by which a person agrees to it.

The browser makes the code and sends only its hash, so no hold, result or event can be redeemed.
"""

import re
from itertools import count
from typing import Annotated, Literal
from urllib.parse import quote, urlencode, urlsplit

from pydantic import Field

from vyre_adapters.web_addresses import is_loopback
from vyre_kernel.contract import (
    About,
    AgentName,
    Args,
    Call,
    Conflict,
    Content,
    Identity,
    Invalid,
    JsonObject,
    Kind,
    Line,
    Principal,
    Sha256,
    Tool,
    ToolLists,
    new_id,
)
from vyre_modules.oauth import clients
from vyre_modules.oauth.manifest import CODE_LIFE, is_ours, module, own_keys, resource_of

DEFAULT, READ = "default", "read"  # The scopes, besides the names of tools.
_CHALLENGE = r"^[A-Za-z0-9_-]{43}$"

Text = Annotated[Line, Field(max_length=clients.ID_LENGTH)]


class Asked(Args):
    client_id: Text
    redirect_uri: clients.RedirectUri | None = None
    scope: Annotated[Line, Field(max_length=8000)] = ""


class Request(Asked):
    response_type: Text = ""
    code_challenge: Text = ""
    code_challenge_method: Text = ""
    resource: Text | None = None
    state: Text | None = None


def _tools(call: Call, scope: str) -> tuple[list[Tool], bool]:
    """The person's own tools that were asked for, and whether the default was.

    Any other word is passed over, so that a hidden tool cannot be told from none.
    """
    words = set(scope.split())
    own = [tool for tool in call.tools() if not tool.for_people]
    if READ in words:
        words |= {tool.name for tool in own if tool.kind is Kind.READ and not tool.named_only}
    named = [tool for tool in own if words & {tool.name, tool.flat_name}]
    if named and DEFAULT not in words:
        return named, False
    return [tool for tool in own if tool.default or tool in named], True


def _objection(call: Call, request: Request) -> tuple[str, str] | None:
    if request.response_type != "code":
        return "unsupported_response_type", "response_type must be code."
    if request.code_challenge_method != "S256" or not re.match(_CHALLENGE, request.code_challenge):
        return "invalid_request", "PKCE is required, with code_challenge_method S256."
    if not is_ours(call, request.resource):
        return "invalid_target", f"resource must be {resource_of(call)}."
    return None


async def _agents(call: Call) -> dict[str, tuple[Principal, str | None]]:
    """The person's agents by name, each with the client that it was granted to, if any."""
    granted = {row[0]: row[1] for row in await call.db.rows("SELECT * FROM oauth_grants")}
    mine = call.use(Identity).live("agent", call.chain.person)
    return {agent.name: (agent, granted.get(agent.id)) for agent in mine}


async def _free_name(call: Call, client_id: str, client_name: str) -> str:
    agents = await _agents(call)
    if earlier := [name for name, (_, client) in agents.items() if client == client_id]:
        return earlier[0]
    plain = " ".join(re.findall("[A-Za-z0-9]+", client_name))[:56].strip() or "Outside AI"
    names = (f"{plain} {number}" if number > 1 else plain for number in count(1))
    return next(name for name in names if name not in agents)


def _place(redirect_uri: str) -> str:
    parts = urlsplit(redirect_uri)
    if parts.scheme not in ("http", "https"):
        return f"the app on your device that opens {parts.scheme}: links"
    host = parts.hostname or ""
    return "a program on your own computer" if is_loopback(host) else host


@module.tool(kind=Kind.READ, resource="keys", needs=own_keys, person_only=True)
async def review(call: Call, request: Request) -> JsonObject:
    """Read what an outside AI asks for by OAuth, and where the answer will go."""
    client, known_by = await clients.find(call, request.client_id)
    target = client.redirect(request.redirect_uri)

    def answer(**fields: str) -> str:
        state = {"state": request.state} if request.state else {}
        query = urlencode({**fields, **state, "iss": call.use(About).url}, quote_via=quote)
        return f"{target}{'&' if '?' in target else '?'}{query}"

    objection = _objection(call, request)
    error, why = objection or ("access_denied", "The person declined.")
    tools, default = _tools(call, request.scope)
    return {
        "client": client.client_name,
        "known_by": known_by,
        "redirect_uri": target,
        "returns_to": _place(target),
        "agent": await _free_name(call, request.client_id, client.client_name),
        "tools": [tool.name for tool in tools],
        "offer_new_connections": default,
        "objection": why if objection else None,
        "if_agreed": answer(),
        "if_declined": answer(error=error, error_description=why),
    }


class Agreement(Asked):
    code_challenge: Annotated[str, Field(pattern=_CHALLENGE)]
    code_sha256: Sha256
    """The hex SHA-256 of the authorization code, which the browser makes."""
    agent: AgentName
    tools: Annotated[list[Text], Field(min_length=1, max_length=1000)] | None = None
    """Some of the tools that were asked for. By default, all of them."""


class Consent(Content):
    agent: str
    replaces_key: bool
    client: str
    client_id: str
    known_by: Literal["admin", "document", "itself"]
    secret_sha256: str | None = None
    returns_to: str
    redirect_uri: str
    tools: list[str]
    offer_new_connections: bool
    code_challenge: str
    code_sha256: str


async def _prepare(call: Call, args: Agreement) -> Consent:
    client, known_by = await clients.find(call, args.client_id)
    target = client.redirect(args.redirect_uri)
    tools, default = _tools(call, args.scope)
    asked = [tool.name for tool in tools]
    if extra := set(args.tools or ()) - set(asked):
        raise Invalid(f"tools: {min(extra)[:100]} is not among those asked for.")
    known, granted_to = (await _agents(call)).get(args.agent, (None, None))
    if known and not granted_to:
        raise Conflict("agent: another of your agents has this name.")
    return Consent(
        title=f"Let {args.agent} act under you",
        agent=args.agent,
        replaces_key=known is not None,
        client=client.client_name,
        client_id=args.client_id,
        known_by=known_by,
        secret_sha256=client.secret_sha256,
        returns_to=_place(target),
        redirect_uri=target,
        tools=sorted(set(args.tools or asked)),
        offer_new_connections=default and args.tools is None,
        code_challenge=args.code_challenge,
        code_sha256=args.code_sha256,
    )


@module.tool(kind=Kind.ADMIN, resource="keys", needs=own_keys, prepare=_prepare)
async def consent(call: Call, content: Consent) -> JsonObject:
    """Let an outside AI that asked by OAuth act under you, as one of your agents."""
    identity, lists = call.use(Identity), call.use(ToolLists)
    if await call.db.row("SELECT 1 FROM oauth_grants WHERE code = ?", content.code_sha256):
        raise Conflict("code_sha256: that code has been used before. Make a new one.")
    if content.known_by != "document":  # An admin may have shut it out since.
        await clients.find(call, content.client_id)
    known, granted_to = (await _agents(call)).get(content.agent, (None, None))
    if (known is not None) != content.replaces_key or (known and not granted_to):
        raise Conflict(f"Your agent {content.agent} has changed. Begin again from the client.")
    agent = Principal(new_id("agent:"), content.agent, call.chain.person, (), {}, call.now)
    if known and granted_to == content.client_id:  # Its open requests stay its own.
        agent = known
        await identity.end_credentials(call, known.id)
    elif known:
        await identity.revoke(call, known.id)
    details = {"offer_new_connections": content.offer_new_connections}
    await identity.save(call, agent._replace(details=details))
    await lists.replace(call, agent.id, lists.resolve(content.tools))
    scope = DEFAULT if content.offer_new_connections else " ".join(content.tools)
    await call.db.execute(
        "REPLACE INTO oauth_grants VALUES (?, ?, ?, ?, ?, ?, ?, ?, 0)",
        *(agent.id, content.client_id, content.secret_sha256, scope, content.code_sha256),
        *(content.code_challenge, content.redirect_uri, call.now + CODE_LIFE),
    )
    call.emit("oauth.granted", f"principals/{agent.id}", name=agent.name, client=content.client)
    return {"agent": agent.name}
