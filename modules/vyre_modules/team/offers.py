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
from collections.abc import AsyncIterator
from dataclasses import dataclass, field
from typing import Annotated, NamedTuple

from pydantic import Field

from vyre_kernel.contract import Args, Conflict, Fingerprint, ModuleWork, limits
from vyre_modules.team.manifest import Name, module

OFFER_LIFE = 10 * limits.MINUTE
_TAG_BYTES = 12
_TERMS = struct.Struct(">Q32s")  # When it expires, and the key's hash. Its name follows.
_WORDS = """acorn anchor apple arrow badger bamboo basket beacon berry bridge button cactus camel
    candle canyon carrot castle cedar cherry cloud comet copper daisy desert dolphin dragon eagle
    ember falcon feather forest garden ginger glacier hammer harbor honey island jungle kettle
    ladder lantern lemon magnet maple meadow mirror ocean olive otter panda pebble pepper piano
    rabbit river rocket saddle silver tiger tulip violin walnut window"""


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
