"""`vyre login`: a CLI offers the hash of its key, and a person signs for it in a browser.

Offers come from strangers, so they live in memory, and their number and rate are bounded. An offer
gives no power: the key works only once a person has signed the admin act `team.pair`.
"""

import asyncio
import secrets
from collections.abc import AsyncIterator
from contextlib import suppress
from dataclasses import dataclass, field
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
    Gateway,
    Identity,
    JsonObject,
    Kind,
    ModuleWork,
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


@dataclass
class Offer:
    applicant: Applicant
    words: str
    expires: int
    paired: asyncio.Event = field(default_factory=asyncio.Event)


class Offers:
    def __init__(self) -> None:
        self._open: dict[str, Offer] = {}
        self._rate = limits.RateLimit(OFFERS_PER_MINUTE, "requests to log in")

    def add(self, applicant: Applicant, now: int) -> str:
        self._rate.take("", now)
        self._open = {name: offer for name, offer in self._open.items() if offer.expires > now}
        words = " ".join(secrets.SystemRandom().sample(_WORDS.split(), 4))
        name = secrets.token_hex(6)
        self._open[name] = Offer(applicant, words, now + OFFER_LIFE)
        return name

    def find(self, name: str, now: int) -> Offer:
        offer = self._open.get(name)
        if offer is None or offer.expires <= now:
            raise Conflict("That request to log in has expired. Run `vyre login` again.")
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
        await _read(request, Applicant),
        gateway.use(Offers),
        gateway.work().now,
    )
    name = offers.add(applicant, now)
    url = f"{gateway.use(About).url}/pair/{name}"
    return JSONResponse({"request": name, "words": offers.find(name, now).words, "url": url})


@module.route("/v1/pair/wait", "POST", most_bytes=limits.KIB)
async def _wait(gateway: Gateway, request: Request) -> Response:
    offer = gateway.use(Offers).find((await _read(request, OneOffer)).request, gateway.work().now)
    with suppress(TimeoutError):
        async with asyncio.timeout(_LONGEST_WAIT):
            await offer.paired.wait()
    return JSONResponse({"paired": offer.paired.is_set()})


class Pairing(Content, OneOffer, Applicant):
    words: str


async def _prepare(call: Call, args: OneOffer) -> Pairing:
    offer = call.use(Offers).find(args.request, call.now)
    if offer.paired.is_set():
        raise Conflict("That CLI is logged in already.")
    title = "Let a CLI act as you"
    return Pairing(title=title, request=args.request, words=offer.words, **dict(offer.applicant))


@module.tool(kind=Kind.READ, resource=ME, person_only=True)
async def pairing(call: Call, args: OneOffer) -> JsonObject:
    """Read the name and the words of a CLI that asks to log in."""
    content = await _prepare(call, args)
    return {"name": content.name, "words": content.words}


@module.tool(kind=Kind.ADMIN, resource=ME, prepare=_prepare, card="team")
async def pair(call: Call, content: Pairing) -> JsonObject:
    """Let the CLI that shows the same words act as you. It still needs your passkey to approve."""
    identity, offer = call.use(Identity), call.use(Offers).find(content.request, call.now)
    person, details = call.chain.person, {"type": "cli"}
    cli = Principal(new_id("device:"), content.name, person, (roles.DEVICE,), details, call.now)
    await identity.save(call, cli)
    await identity.add_credential(call, cli.id, content.sha256, "bearer", None)
    call.db.on_commit(offer.paired.set)
    return {"id": cli.id}
