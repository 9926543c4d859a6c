"""Showing a secret once. The value waits in memory, briefly, for the browser that signed."""

import asyncio
from collections.abc import AsyncIterator
from typing import NamedTuple

from vyre_adapters.content import once
from vyre_kernel.contract import (
    Call,
    Content,
    Download,
    Id,
    JsonObject,
    Kind,
    ModuleWork,
    NotFound,
    Vault,
)
from vyre_modules.vault.manifest import Named, current_version, module

WAIT_SECONDS = 60


class _Waiting(NamedTuple):
    name: str
    value: str
    devices: set[str]


class Revealed(dict[str, _Waiting]):
    """By the id of the hold."""


@module.lifespan
async def keep_revealed(work: ModuleWork) -> AsyncIterator[Revealed]:
    yield Revealed()


class Revealing(Content):
    name: str
    version: int


async def _prepare(call: Call, args: Named) -> Revealing:
    version = current_version(call, args.name)
    return Revealing(title=f"Show the secret {args.name}", name=args.name, version=version)


@module.tool(kind=Kind.ADMIN, resource="vault/{name}", prepare=_prepare, card="reveal")
async def reveal(call: Call, content: Revealing) -> JsonObject:
    """Show a secret's value once, in the browser in which this is approved."""
    value, devices = await call.use(Vault).reveal(call, content.name, content.version)
    revealed, hold = call.use(Revealed), call.hold or ""

    def offer() -> None:
        revealed[hold] = _Waiting(content.name, value, devices)
        asyncio.get_running_loop().call_later(WAIT_SECONDS, revealed.pop, hold, None)

    call.db.on_commit(offer)
    return {"hold": hold}


class Collection(Named):
    hold: Id
    """The id of the approved vault.reveal."""


@module.tool(kind=Kind.READ, resource="vault/{name}", person_only=True)
async def collect(call: Call, args: Collection) -> Download:
    """Take a revealed value. It works once, within a minute, where the reveal was signed."""
    revealed = call.use(Revealed)
    waiting = revealed.get(args.hold)
    if not waiting or waiting.name != args.name or call.chain.last("device") not in waiting.devices:
        raise NotFound("nothing is revealed to this device")
    del revealed[args.hold]
    return Download(args.name, "application/octet-stream", once(waiting.value.encode()))
