"""A home with a long log."""

import asyncio
from pathlib import Path

from vyre_kernel.chain import Chain
from vyre_kernel.home import Home
from vyre_kernel.space import open_space
from vyre_kernel.values import new_decision


def grow(home: Path, count: int, chains: list[Chain]) -> None:
    """Adds `count` calls to the log of a stopped home. The chains take turns."""

    async def write() -> None:
        async with open_space(Home(home), "http://localhost") as space:
            for start in range(0, count, 10_000):
                async with space.work() as work:
                    for number in range(start, min(start + 10_000, count)):
                        work.chain, work.decision = chains[number % len(chains)], new_decision()
                        arguments = {"text": f"Could you send the figures for order {number}?"}
                        work.emit("call.allowed", "system", tool="system.echo", arguments=arguments)

    with Home(home).lock():
        asyncio.run(write())
