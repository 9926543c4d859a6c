"""Which addresses an agent reads with nobody asked.

An address that a model composes can carry data out. One that it only repeats carries nothing but
the choice. So a fetch is held unless its host is approved, or somebody else wrote its address.
"""

import re
from collections.abc import AsyncIterator, Iterable, Iterator
from contextlib import suppress
from functools import partial
from hashlib import blake2b
from itertools import islice
from typing import Annotated

from cachetools import LRUCache
from pydantic import Field

from vyre_adapters.web_addresses import Address, read_address
from vyre_kernel.contract import (
    Args,
    Call,
    Chain,
    Effect,
    JsonObject,
    Kind,
    ModuleWork,
    Rules,
    Ruling,
    Tool,
    limits,
)
from vyre_modules.web.manifest import MENTIONS, module
from vyre_modules.web.settings import Research

MENTION_LIFE = 30 * limits.DAY
REMEMBERED = 50_000  # Addresses, at about 150 bytes each. One that is forgotten is held.
ADDRESSES = 2000  # From one message or page.
_SESSIONS = 1000  # Far more than fetch at one moment.

_IN_TEXT = re.compile(r"https?://[^\s<>\"`]{1,4096}", re.IGNORECASE)


def addresses_in(text: str) -> Iterator[str]:
    """Each as it stands, and without the punctuation of the sentence around it."""
    for found in islice(dict.fromkeys(_IN_TEXT.findall(text)), ADDRESSES):
        for url in dict.fromkeys([found, *found.split("](", 1)]):
            bare = url.rstrip(".,;:!?'*")
            yield from dict.fromkeys([url, bare, bare.removesuffix(")"), bare.rstrip(")].,")])


def readable(urls: Iterable[str]) -> list[Address]:
    found = []
    for url in islice(dict.fromkeys(urls), ADDRESSES):
        with suppress(ValueError):
            found.append(read_address(url))
    return found


def _mark(person: str, address: Address) -> bytes:
    return blake2b(f"{person} {address.url}".encode(), digest_size=16).digest()


class Vouched:
    def __init__(self, research: Research) -> None:
        self._research = research
        self._marks: LRUCache[bytes, None] = LRUCache(REMEMBERED)
        # Each session's project's hosts, as its latest fetch found them just before it was judged.
        self.project_hosts: LRUCache[str, JsonObject] = LRUCache(_SESSIONS)

    def keep(self, marks: Iterable[bytes]) -> None:
        self._marks.update(dict.fromkeys(marks))

    def add(self, chain: Chain, addresses: Iterable[Address]) -> None:
        self.keep(_mark(chain.person, address) for address in addresses)

    def was_given(self, chain: Chain, address: Address) -> bool:
        people = [link for link in chain.links if link.startswith("person:")]
        return not chain.delegated or any(_mark(p, address) in self._marks for p in people)

    def hosts_of_project(self, chain: Chain) -> JsonObject:
        return self.project_hosts.get(chain.last("session") or "", {})

    def allows(self, chain: Chain, address: Address) -> bool:
        settings = self._research.settings
        approved = (*(settings.hosts if settings else ()), *self.hosts_of_project(chain))
        return address.endpoint in approved or self.was_given(chain, address)

    def rule(self, chain: Chain, tool: Tool, arguments: JsonObject) -> Iterable[Ruling]:
        if tool.name != "web.fetch" or self.allows(chain, read_address(arguments["url"])):
            return ()
        return [Ruling("no person, search result or page gave this address", Effect.ASK)]


@module.lifespan
async def load(work: ModuleWork) -> AsyncIterator[Vouched]:
    vouched = Vouched(work.use(Research))
    recent = "SELECT mark FROM web_mentions WHERE time > ? ORDER BY time DESC LIMIT ?"
    rows = await work.db.rows(recent, work.now - MENTION_LIFE, REMEMBERED)
    vouched.keep(row[0] for row in reversed(rows))
    work.use(Rules).sources.append(vouched.rule)
    yield vouched


class Typed(Args):
    text: Annotated[str, Field(max_length=limits.MIB)]


@module.tool(
    kind=Kind.WRITE, resource=MENTIONS, internal=True, person_only=True, most_bytes=4 * limits.MIB
)
async def mention(call: Call, args: Typed) -> JsonObject:
    """Note the addresses in something that a person typed, so that their agents may read them."""
    marks = [_mark(call.chain.person, address) for address in readable(addresses_in(args.text))]
    for mark in marks:
        call.db.later("REPLACE INTO web_mentions VALUES (?, ?)", mark, call.now)
    call.db.later("DELETE FROM web_mentions WHERE time <= ?", call.now - MENTION_LIFE)
    call.db.on_commit(partial(call.use(Vouched).keep, marks))
    return {}
