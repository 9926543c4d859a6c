"""What a seat's session is to be, and whether its chain may have one."""

import asyncio
from contextlib import suppress

import msgspec

from vyre_adapters.sessions.interface import AcpAgent, SessionSpec
from vyre_adapters.sessions.providers import PROVIDERS
from vyre_kernel.contract import (
    Chain,
    Gateway,
    Identity,
    JsonObject,
    NotFound,
    Row,
    Unavailable,
    VyreError,
)
from vyre_modules.threads import briefing, seats
from vyre_modules.threads.live import Live


async def authorize(gateway: Gateway, chain: Chain, thread: str, workspace: str) -> JsonObject:
    """Where the work happens. A shell there reads the project, so each person needs a seat."""
    session = gateway.use(Identity).principals[chain.links[-1]]
    if session.revoked:  # That is how each job ends, so the log needs no denial for it.
        raise NotFound("the session has ended")
    people = Chain(tuple(link for link in chain.links if link.startswith("person:")))
    _, located = await asyncio.gather(
        gateway.call(chain, "threads.may_work", {"id": thread}),
        gateway.call(people, "workspaces.locate", {"workspace": workspace}),
    )
    return located.result or {}


async def open_workspace(gateway: Gateway, thread: Row) -> None:
    """To the chat's sessions, and in a job to each person in its chain."""
    reading = gateway.work(writable=False)
    sharing = await seats.people_of_workspace(reading, thread) if thread["purpose"] else {}
    sharing["workspace"] = thread["workspace"]
    sharing["sessions"] = seats.sessions_in(reading, "thread", thread["id"])
    await gateway.call(Chain((thread["owner"],)), "workspaces.share", sharing)


async def _engine(gateway: Gateway, seat: Row, chain: Chain) -> JsonObject | None:
    wish = {name: seat[name] for name in ("provider", "account", "model")}
    with suppress(VyreError):
        return (await gateway.call(chain, "providers.choose", wish)).result
    return None


async def spec_for(
    gateway: Gateway, thread: Row, seat: Row, chain: Chain
) -> tuple[SessionSpec, str]:
    """The session that the chain may run in this seat, and the model API that it speaks."""
    place, engine = await asyncio.gather(  # Together, their decisions share one commit.
        authorize(gateway, chain, thread["id"], thread["workspace"]), _engine(gateway, seat, chain)
    )
    if engine is None:
        raise Unavailable(
            f"@{seat['name']} uses a model account or a program that is gone, or that is"
            " somebody's own. Choose another in the chat's settings."
        )
    spec = SessionSpec(
        **_settings(thread, seat),
        workspace=place["folder"],
        authority=place["authority"],
        agent=msgspec.convert(engine["agent"], AcpAgent) if engine["agent"] else None,
        api=engine["api"],
        fallback_model=engine["fallback_model"],
    )
    return spec, engine["api"]


def _settings(thread: Row, seat: Row) -> JsonObject:
    """The part of a session's spec that the chat itself holds."""
    return {
        "id": seat["session"],
        "provider": seat["provider"],
        "model": seat["model"],
        "instructions": briefing.instructions(seat),
        "ask_first": bool(thread["ask_first"]),
        "unattended": bool(thread["purpose"]),
    }


def carries_on(live: Live, thread: Row, seat: Row, chain: Chain) -> bool:
    """Whether a pinned CLI on this server takes the turn for the same chain as its last one."""
    spec = live.spec
    if spec.device or spec.provider not in PROVIDERS or live.wire.chain != chain:
        return False
    return msgspec.structs.replace(spec, **_settings(thread, seat)) == spec
