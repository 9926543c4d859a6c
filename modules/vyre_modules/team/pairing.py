"""A CLI offers the hash of its key, or a phone that of a code, and a person signs for it.

A CLI's comes from a stranger, so its link holds it, and none can crowd out another. An offer
gives no power: the key works only once a person has signed the admin act `team.pair`. A phone
gains more than a CLI, so it can only answer a person who has just asked to add one.
"""

import asyncio
import hmac
import secrets
import struct
from base64 import urlsafe_b64decode, urlsafe_b64encode
from collections.abc import AsyncIterator, Awaitable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Annotated, NamedTuple, TypeVar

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
    Fingerprint,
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
    roles,
)
from vyre_modules.team.manifest import ME, Name, module

OFFER_LIFE = 10 * limits.MINUTE
_TAG_BYTES = 12
_TERMS = struct.Struct(">Q32s")  # When it expires, and the key's hash. Its name follows.
_LONGEST_WAIT = 10  # Seconds. A daemon that is stopping lets open requests finish.
_WORDS = """acorn anchor apple arrow badger bamboo basket beacon berry bridge button cactus camel
    candle canyon carrot castle cedar cherry cloud comet copper daisy desert dolphin dragon eagle
    ember falcon feather forest garden ginger glacier hammer harbor honey island jungle kettle
    ladder lantern lemon magnet maple meadow mirror ocean olive otter panda pebble pepper piano
    rabbit river rocket saddle silver tiger tulip violin walnut window"""

A = TypeVar("A", bound=Args)


class Applicant(Args):
    name: Name
    sha256: Fingerprint


class Offering(Applicant):
    ticket: Annotated[str, Field(max_length=100)] | None = None  # A phone's, from the QR code.


@dataclass
class Ticket:
    name: str
    expires: int
    used: asyncio.Event = field(default_factory=asyncio.Event)


class Offer(NamedTuple):
    applicant: Applicant
    words: str
    tag: bytes
    expires: int
    phone_of: str | None = None


class Offers:
    def __init__(self) -> None:
        self.tickets: dict[str, Ticket] = {}  # One for each person.
        self._key = secrets.token_bytes(32)
        self._phones: dict[str, Offer] = {}  # By ticket.
        self._paired: dict[bytes, int] = {}  # When each would have expired, by its tag.
        self._news = asyncio.Event()

    def add(self, offering: Offering, now: int) -> str:
        terms = _TERMS.pack(now + OFFER_LIFE, bytes.fromhex(offering.sha256))
        terms += offering.name.encode()
        if not offering.ticket:
            return urlsafe_b64encode(self._read(terms).tag + terms).decode().rstrip("=")
        person = self._redeem(offering.ticket, now)
        self._phones = {name: one for name, one in self._phones.items() if one.expires > now}
        self._phones[offering.ticket] = self._read(terms)._replace(phone_of=person)
        return offering.ticket

    def _read(self, terms: bytes) -> Offer:
        """Only this run of the daemon can work out the tag and the words."""
        signature, known = hmac.digest(self._key, terms, "sha256"), _WORDS.split()
        expires, hashed = _TERMS.unpack_from(terms)
        applicant = Applicant(name=terms[_TERMS.size :].decode(), sha256=hashed.hex())
        words = " ".join(known[byte % len(known)] for byte in signature[-4:])
        return Offer(applicant, words, signature[:_TAG_BYTES], expires)

    def _in_link(self, name: str) -> Offer | None:
        try:
            packed = urlsafe_b64decode(name + "==")
            offer = self._read(packed[_TAG_BYTES:])
        except (ValueError, struct.error):
            return None
        return offer if hmac.compare_digest(offer.tag, packed[:_TAG_BYTES]) else None

    def is_paired(self, offer: Offer) -> bool:
        return offer.tag in self._paired

    def note_paired(self, offer: Offer, now: int) -> None:
        self._paired = {tag: ends for tag, ends in self._paired.items() if ends > now}
        self._paired[offer.tag] = offer.expires
        self._news.set()

    async def pairing_of(self, offer: Offer) -> None:
        while not self.is_paired(offer):
            self._news.clear()
            await self._news.wait()

    def _redeem(self, name: str, now: int) -> str:
        for person, ticket in self.tickets.items():
            shown = secrets.compare_digest(ticket.name.encode(), name.encode())
            if shown and now < ticket.expires and not ticket.used.is_set():
                ticket.used.set()
                return person
        raise Conflict("That QR code is wrong, has expired or has been used. Show a new one.")

    def find(self, name: str, now: int) -> Offer:
        offer = self._phones.get(name) or self._in_link(name)
        if offer is None or offer.expires <= now:
            raise Conflict(
                "That request has expired. Run `vyre login` again, or show a new QR code."
            )
        return offer


@module.lifespan
async def _offers(work: ModuleWork) -> AsyncIterator[Offers]:
    yield Offers()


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
