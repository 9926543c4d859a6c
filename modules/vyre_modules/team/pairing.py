"""Letting in a CLI or a phone: the routes by which it offers itself, and the tools that answer."""

import asyncio
import secrets
from collections.abc import Awaitable
from contextlib import suppress
from functools import partial
from typing import Annotated, TypeVar

from pydantic import Field, ValidationError
from starlette.requests import Request
from starlette.responses import JSONResponse, Response

from vyre_adapters.untrusted_json import parse_untrusted
from vyre_kernel.contract import (
    About,
    Args,
    Call,
    Conflict,
    Content,
    Entrance,
    Gateway,
    Identity,
    JsonObject,
    Kind,
    NotFound,
    Principal,
    invalid,
    limits,
    new_id,
    roles,
)
from vyre_modules.team.manifest import ME, module
from vyre_modules.team.offers import OFFER_LIFE, Applicant, Offering, Offers, Ticket

_LONGEST_WAIT = 10  # Seconds. A daemon that is stopping lets open requests finish.

A = TypeVar("A", bound=Args)


class OneOffer(Args):
    request: Annotated[str, Field(max_length=500)]
    """The last part of the link that `vyre login` shows."""


async def _read(request: Request, model: type[A]) -> A:
    try:
        return model.model_validate(parse_untrusted(await request.body()))
    except ValidationError as error:
        raise invalid(error) from None


@module.route("/v1/pair", "POST", most_bytes=limits.KIB)
async def _offer(gateway: Gateway, request: Request) -> Response:
    applicant = await _read(request, Offering)
    offers, now = gateway.use(Offers), gateway.now()
    name = offers.add(applicant, now)
    url = f"{gateway.use(About).url}/pair/{name}"
    return JSONResponse({"request": name, "words": offers.find(name, now).words, "url": url})


@module.route("/v1/pair/wait", "POST", most_bytes=limits.KIB)
async def _wait(gateway: Gateway, request: Request) -> Response:
    offers = gateway.use(Offers)
    offer = offers.find((await _read(request, OneOffer)).request, gateway.now())
    return JSONResponse({"paired": await _comes(offers.pairing_of(offer))})


async def _comes(news: Awaitable[object]) -> bool:
    with suppress(TimeoutError):
        async with asyncio.timeout(_LONGEST_WAIT):
            await news
            return True
    return False


class Pairing(Content, OneOffer, Applicant):
    words: str
    phone: bool


async def _prepare(call: Call, args: OneOffer) -> Pairing:
    offer = call.use(Offers).find(args.request, call.now)
    if offer.phone_of not in (None, call.chain.person):
        raise NotFound("another person's phone")
    phone = offer.phone_of is not None
    if call.use(Offers).is_paired(offer):
        raise Conflict(
            "That phone is added already." if phone else "That CLI is logged in already."
        )
    return Pairing(
        title="Add a phone to your account" if phone else "Let a CLI act as you",
        request=args.request,
        words=offer.words,
        phone=phone,
        **dict(offer.applicant),
    )


@module.tool(kind=Kind.WRITE, resource=ME, person_only=True)
async def expect_phone(call: Call, args: Args) -> JsonObject:
    """Begin adding a phone, which opens URL/phone/join#REQUEST. `team.pair` finishes it."""
    ticket, tickets = Ticket(secrets.token_hex(16), call.now + OFFER_LIFE), call.use(Offers).tickets
    call.db.on_commit(partial(tickets.__setitem__, call.chain.person, ticket))
    return {"request": ticket.name}


@module.tool(kind=Kind.READ, resource=ME, person_only=True)
async def await_phone(call: Call, args: Args) -> JsonObject:
    """Wait up to ten seconds for the phone that you expect."""
    ticket = call.use(Offers).tickets.get(call.chain.person)
    if ticket is None or ticket.expires <= call.now:
        raise Conflict("The QR code has expired. Show a new one.")
    return {"arrived": await _comes(ticket.used.wait()), "request": ticket.name}


@module.tool(kind=Kind.READ, resource=ME, person_only=True)
async def pairing(call: Call, args: OneOffer) -> JsonObject:
    """Read the name and the words of a CLI or a phone that asks to be let in."""
    content = await _prepare(call, args)
    return {"name": content.name, "words": content.words, "phone": content.phone}


@module.tool(kind=Kind.ADMIN, resource=ME, prepare=_prepare, card="team")
async def pair(call: Call, content: Pairing) -> JsonObject:
    """Let the CLI that shows the same words act as you, or the phone make a passkey of yours."""
    identity, offer = call.use(Identity), call.use(Offers).find(content.request, call.now)
    person, details = call.chain.person, {"type": "cli"}
    call.db.on_commit(partial(call.use(Offers).note_paired, offer, call.now))
    if content.phone:
        entrance, expires = call.use(Entrance), call.now + OFFER_LIFE
        await entrance.withdraw_codes(call, "passkey", person)
        await entrance.accept_code(call, content.sha256, "passkey", person, expires=expires)
        return {}
    cli = Principal(new_id("device:"), content.name, person, (roles.DEVICE,), details, call.now)
    await identity.save(call, cli)
    await identity.add_credential(call, cli.id, content.sha256, "bearer", None)
    return {"id": cli.id}
