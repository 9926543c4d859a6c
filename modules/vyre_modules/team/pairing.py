"""A CLI offers the hash of its key, or a phone that of a code, and a person signs for it.

Offers come from strangers, so they live in memory, and their number and rate are bounded. An offer
gives no power: the key works only once a person has signed the admin act `team.pair`. A phone
gains more than a CLI, so it can only answer a person who has just asked to add one.
"""

import asyncio
import secrets
from collections.abc import AsyncIterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Annotated, TypeVar

from pydantic import Field, ValidationError
from starlette.requests import Request
from starlette.responses import JSONResponse, Response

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
    ModuleWork,
    NotFound,
    Principal,
    invalid,
    limits,
    new_id,
    parse_untrusted,
    roles,
)
from vyre_modules.team.manifest import ME, Hash, Name, module

OFFERS_PER_MINUTE = 20
OFFER_LIFE = 10 * limits.MINUTE
_LONGEST_WAIT = 10  # Seconds. A daemon that is stopping lets open requests finish.
_WORDS = """acorn anchor apple arrow badger bamboo basket beacon berry bridge button cactus camel
    candle canyon carrot castle cedar cherry cloud comet copper daisy desert dolphin dragon eagle
    ember falcon feather forest garden ginger glacier hammer harbor honey island jungle kettle
    ladder lantern lemon magnet maple meadow mirror ocean olive otter panda pebble pepper piano
    rabbit river rocket saddle silver tiger tulip violin walnut window"""

A = TypeVar("A", bound=Args)


class Applicant(Args):
    name: Name
    sha256: Hash


class Offering(Applicant):
    ticket: Annotated[str, Field(max_length=100)] | None = None  # A phone's, from the QR code.


@dataclass
class Ticket:
    name: str
    expires: int
    used: asyncio.Event = field(default_factory=asyncio.Event)


@dataclass
class Offer:
    applicant: Applicant
    words: str
    expires: int
    phone_of: str | None
    paired: asyncio.Event = field(default_factory=asyncio.Event)


class Offers:
    def __init__(self) -> None:
        self._open: dict[str, Offer] = {}
        self.tickets: dict[str, Ticket] = {}  # One for each person.
        self._rate = limits.RateLimit(OFFERS_PER_MINUTE, "requests to log in")

    def add(self, offering: Offering, now: int) -> str:
        name, person = offering.ticket or secrets.token_hex(6), None
        if offering.ticket:
            person = self._redeem(offering.ticket, now)
        else:
            self._rate.take("", now)
        self._open = {name: offer for name, offer in self._open.items() if offer.expires > now}
        words = " ".join(secrets.SystemRandom().sample(_WORDS.split(), 4))
        applicant = Applicant(name=offering.name, sha256=offering.sha256)
        self._open[name] = Offer(applicant, words, now + OFFER_LIFE, person)
        return name

    def _redeem(self, name: str, now: int) -> str:
        for person, ticket in self.tickets.items():
            shown = secrets.compare_digest(ticket.name.encode(), name.encode())
            if shown and now < ticket.expires and not ticket.used.is_set():
                ticket.used.set()
                return person
        raise Conflict("That QR code is wrong, has expired or has been used. Show a new one.")

    def find(self, name: str, now: int) -> Offer:
        offer = self._open.get(name)
        if offer is None or offer.expires <= now:
            raise Conflict(
                "That request has expired. Run `vyre login` again, or show a new QR code."
            )
        return offer


@module.lifespan
async def _offers(work: ModuleWork) -> AsyncIterator[Offers]:
    yield Offers()


class OneOffer(Args):
    request: Annotated[str, Field(max_length=100)]
    """The last part of the link that `vyre login` shows."""


async def _read(request: Request, model: type[A]) -> A:
    try:
        return model.model_validate(parse_untrusted(await request.body()))
    except ValidationError as error:
        raise invalid(error) from None


@module.route("/v1/pair", "POST", most_bytes=limits.KIB)
async def _offer(gateway: Gateway, request: Request) -> Response:
    applicant, offers, now = (
        await _read(request, Offering),
        gateway.use(Offers),
        gateway.work().now,
    )
    name = offers.add(applicant, now)
    url = f"{gateway.use(About).url}/pair/{name}"
    return JSONResponse({"request": name, "words": offers.find(name, now).words, "url": url})


@module.route("/v1/pair/wait", "POST", most_bytes=limits.KIB)
async def _wait(gateway: Gateway, request: Request) -> Response:
    offer = gateway.use(Offers).find((await _read(request, OneOffer)).request, gateway.work().now)
    return JSONResponse({"paired": await _comes(offer.paired)})


async def _comes(event: asyncio.Event) -> bool:
    with suppress(TimeoutError):
        async with asyncio.timeout(_LONGEST_WAIT):
            await event.wait()
    return event.is_set()


class Pairing(Content, OneOffer, Applicant):
    words: str
    phone: bool


async def _prepare(call: Call, args: OneOffer) -> Pairing:
    offer = call.use(Offers).find(args.request, call.now)
    if offer.phone_of not in (None, call.chain.person):
        raise NotFound("another person's phone")
    phone = offer.phone_of is not None
    if offer.paired.is_set():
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
    return {"arrived": await _comes(ticket.used), "request": ticket.name}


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
    call.db.on_commit(offer.paired.set)
    if content.phone:
        entrance, expires = call.use(Entrance), call.now + OFFER_LIFE
        await entrance.withdraw_codes(call, "passkey", person)
        await entrance.accept_code(call, content.sha256, "passkey", person, expires=expires)
        return {}
    cli = Principal(new_id("device:"), content.name, person, (roles.DEVICE,), details, call.now)
    await identity.save(call, cli)
    await identity.add_credential(call, cli.id, content.sha256, "bearer", None)
    return {"id": cli.id}
