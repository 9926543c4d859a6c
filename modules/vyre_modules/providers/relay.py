"""The model proxy. Each prompt passes the door, takes a permit, and only then meets the key."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager
from functools import partial
from typing import Annotated, Literal

from pydantic import Field

from vyre_adapters.content import whole
from vyre_adapters.http import HttpClient, Login, Response, lasting_client
from vyre_adapters.models import prompts
from vyre_adapters.models.replies import StreamedReply, WholeReply
from vyre_kernel.contract import (
    Args,
    Call,
    Download,
    Egress,
    Gateway,
    Invalid,
    JsonObject,
    Kind,
    Line,
    Permit,
    Row,
    Scrubber,
    Upstream,
    filtered,
    from_json,
    limits,
    placeholder,
)
from vyre_modules.providers import metering
from vyre_modules.providers.accounts import ACCOUNTS, OneAccount, Tokens, find, the_account
from vyre_modules.providers.manifest import module

_ANTHROPIC_VERSION = "2023-06-01"
_REPLY_HEADERS = ("content-type", "retry-after", "x-should-retry", "request-id", "x-request-id")
_LETTERS_PER_TOKEN = 4  # For a reply that was cut off, or that reports no count.
_CHECKED_INLINE = 256 * limits.KIB


module.lifespan(lasting_client)


class Purpose(Args):
    purpose: Annotated[str, Field(max_length=100)]
    """What the tokens are counted toward, such as a chat's id."""


class Relay(OneAccount, Purpose):
    route: Annotated[str, Field(max_length=100)]
    """The path under the account's base URL, such as `messages`."""
    headers: dict[
        Literal["anthropic-version", "anthropic-beta"], Annotated[Line, Field(max_length=2000)]
    ] = {}
    budget: Tokens | None = None
    """The most tokens that the purpose may use."""


def _login(account: Row) -> Login:
    if account["secret"] is None:
        return Login()
    key = placeholder(account["secret"].rpartition("/")[2])
    if account["type"] == "anthropic":
        return Login({"x-api-key": key})
    return Login({"Authorization": f"Bearer {key}"})


async def _permit(call: Call, account: Row) -> Permit:
    return await call.use(Egress).for_channel(call, f"{ACCOUNTS}/{account['id']}")


async def _check_prompt(raw: bytes, route: str, scrubber: Scrubber) -> prompts.Prompt:
    check = partial(prompts.checked, raw, route, scrubber)
    return check() if len(raw) < _CHECKED_INLINE else await asyncio.to_thread(check)


@module.tool(kind=Kind.READ, resource=ACCOUNTS, needs=the_account, internal=True, upload=True)
async def relay(call: Call, args: Relay) -> Download:
    """Send a prompt to a model. The first chunk is `{status, headers}`; the rest are its reply."""
    account = await find(call, args.account)
    if prompts.ROUTES.get(args.route) not in from_json(account["apis"]):
        raise Invalid(f"route: the account {account['name']} does not serve /{args.route}.")
    await metering.check(call, account, args.purpose, args.budget)
    assert call.body
    raw = await whole(call.body, prompts.PROMPT_BYTES, "The prompt")
    permit = await _permit(call, account)
    model, body = await _check_prompt(raw, args.route, permit.scrubber)
    headers = {str(name): call.scrubber.text(value) for name, value in args.headers.items()}
    request = call.use(HttpClient).stream(
        permit,
        "POST",
        f"{account['base_url']}/{args.route}",
        headers={**headers, "content-type": "application/json"},
        body=body,
        login=_login(account),
    )
    reply = _pass_on(call, permit.scrubber, request, account["id"], model, args, len(body))
    return Download("reply", "application/octet-stream", reply)


async def _pass_on(
    call: Call,
    scrubber: Scrubber,
    request: AbstractAsyncContextManager[Response],
    account: str,
    model: str,
    args: Relay,
    prompt_bytes: int,
) -> AsyncIterator[bytes]:
    async with request as response:
        streamed = "text/event-stream" in (response.header("content-type") or "")
        reply = StreamedReply(scrubber) if streamed else WholeReply(scrubber)
        headers = {name: value for name, value in response.headers if name in _REPLY_HEADERS}
        try:
            yield scrubber.encode({"status": response.status, "headers": headers})[1]
            async for chunk in response.chunks:
                if ready := reply.feed(chunk):
                    yield ready
            last = reply.finish()
        finally:
            if response.status == 200 and not args.route.endswith("count_tokens"):
                tokens = reply.tokens
                tokens.input = tokens.input or prompt_bytes // _LETTERS_PER_TOKEN
                if tokens.output <= 1:  # Anthropic's first event says 1, whatever follows.
                    tokens.output = max(tokens.output, reply.letters // _LETTERS_PER_TOKEN)
                async with call.use(Gateway).work_for(call) as work:
                    metering.record(work, account, model, args.purpose, tokens)
    yield last


@module.tool(kind=Kind.READ, resource=ACCOUNTS, needs=filtered, internal=True)
async def spent(call: Call, args: Purpose) -> dict[str, int]:
    """Count the tokens that have gone toward a purpose."""
    return await metering.spent_on(call, args.purpose)


@module.tool(kind=Kind.READ, resource=ACCOUNTS, needs=the_account, person_only=True)
async def models(call: Call, args: OneAccount) -> JsonObject:
    """Ask a provider which models an account may use. This also shows that its key works."""
    account = await find(call, args.account)
    anthropic = account["type"] == "anthropic"
    reply = await call.use(HttpClient).request(
        await _permit(call, account),
        "GET",
        f"{account['base_url']}/models{'?limit=1000' if anthropic else ''}",
        headers={"anthropic-version": _ANTHROPIC_VERSION} if anthropic else {},
        login=_login(account),
    )
    if reply["status"] in (401, 403):
        raise Upstream(
            f"The provider rejected the key. Replace it: vyre providers key {account['name']}"
        )
    listed = reply["body"].get("data") if isinstance(reply["body"], dict) else None
    if not isinstance(listed, list):
        raise Upstream(f"The provider gave no list of models (HTTP {reply['status']}).")
    return {"models": [str(one["id"]) for one in listed if isinstance(one, dict) and "id" in one]}
