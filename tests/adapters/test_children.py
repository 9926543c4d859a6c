"""Programs that the daemon starts, on its own loop and on the standard one."""

import asyncio
import gc
import os
import signal
from asyncio.subprocess import PIPE
from pathlib import Path

import pytest
import uvloop

from vyre_adapters import children

PIPES = (PIPE, PIPE, PIPE)
MUCH = b"x" * (4 << 20)


@pytest.fixture(params=[uvloop.run, asyncio.run], ids=["uvloop", "asyncio"])
def run(request):
    """Runs a scenario, which must leave no pipe open."""

    def pipes():
        return {file.name for file in Path("/proc/self/fd").iterdir() if file.is_fifo()}

    async def checked(scenario):
        gc.collect()
        before = pipes()
        result = await scenario
        assert pipes() <= before
        return result

    return lambda scenario: request.param(checked(scenario))


def test_much_input_and_much_output_do_not_wait_for_each_other(run):
    async def scenario():
        child = await children.start(["sh", "-c", "tee /dev/stderr; exit 3"], PIPES, limit=1000)
        return await child.communicate(MUCH), child.returncode

    assert run(scenario()) == ((MUCH, MUCH), 3)


def test_ending_leaves_neither_a_grandchild_nor_unread_input(run):
    async def scenario():
        child = await children.start(["sh", "-c", "sleep 600 & echo; yes"], PIPES, limit=1000)
        child.feed(MUCH)
        await child.stdout.readline()
        return await child.end(), await child.end()  # `sleep` would hold the pipes open.

    assert run(scenario()) == (-signal.SIGKILL, -signal.SIGKILL)


def test_a_start_that_is_cancelled_leaves_no_program(run):
    async def scenario():
        reading, writing = os.pipe()
        starting = asyncio.create_task(children.start(["sleep", "600"], PIPES, pass_fds=[writing]))
        await asyncio.sleep(0)
        os.close(writing)
        starting.cancel()
        await asyncio.wait([starting])
        with os.fdopen(reading, "rb") as held_by_the_program:
            return starting.cancelled(), held_by_the_program.read()

    assert run(scenario()) == (True, b"")
