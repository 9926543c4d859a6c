"""The two calls that leave: to the relay, and to the certificate authority."""

import asyncio
from functools import partial
from importlib import import_module

from vyre_adapters import network
from vyre_kernel.contract import (
    Args,
    Call,
    Egress,
    Gateway,
    JsonObject,
    Kind,
    NotFound,
    Unavailable,
)
from vyre_modules.expose.exposer import Exposer
from vyre_modules.expose.manifest import NAMES, module


class Name(Args):
    name: str


@module.tool(kind=Kind.DRAFT, resource=NAMES, internal=True)
async def dial(call: Call, args: Name) -> JsonObject:
    """Connect to a name's relay."""
    if (entry := call.use(Exposer).entries.get(args.name)) is None:
        raise NotFound("no such name")
    permit = await call.use(Egress).for_channel(call, entry.exposure.channel("relay"))
    entry.dialled.append(await network.dial(permit, *entry.exposure.place))
    return {}


@module.tool(kind=Kind.DRAFT, resource=NAMES, internal=True)
async def certify(call: Call, args: Name) -> JsonObject:
    """Get a new certificate for a name."""
    exposer = call.use(Exposer)
    if (kept := exposer.kept.get(args.name)) is None:
        raise NotFound("no such name")
    await asyncio.to_thread(import_module, "vyre_adapters.acme_client")  # It is slow to load.
    from vyre_adapters.acme_client import Authority

    exposure = kept.entry.exposure
    permit = partial(call.use(Egress).for_channel, call, exposure.channel("authority"))
    authority = Authority(
        exposure.authority or "", exposure.ca, kept.keeper.drawer, exposer.http, permit
    )
    try:
        async with exposer.certifying:
            await authority.certify(args.name, exposer.ports.challenges)
    except OSError as error:
        raise Unavailable(f"The certificate cannot be kept in keys/: {error.strerror}.") from None
    async with call.use(Gateway).work_for(call) as work:
        work.emit("certificate.issued", NAMES, name=args.name)
    return {}
