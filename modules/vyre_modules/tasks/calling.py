"""The calls that Vyre makes for a task, with nobody there to approve them."""

from collections.abc import Awaitable, Callable

from vyre_kernel.contract import Chain, Gateway, Invalid, JsonObject, Reply, Work

Along = Callable[[Work, Reply], Awaitable[None]]


async def at_once(
    gateway: Gateway, chain: Chain, tool: str, arguments: JsonObject, then: Along | None = None
) -> None:
    """A call that a rule would hold is not made, and leaves no request behind."""

    async def along(theirs: Work, reply: Reply) -> None:
        if reply.held:
            raise Invalid(f"A rule holds {tool} for approval, which a task cannot wait for.")
        if then:
            await then(theirs, reply)

    await gateway.call(chain, tool, arguments, along=along)
