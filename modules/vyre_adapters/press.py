"""Fills, typesets and reads documents. Each job is a process in the sandbox, with limits."""

import asyncio
import sys
from collections.abc import AsyncIterable
from importlib.util import find_spec
from pathlib import Path
from weakref import WeakKeyDictionary

import msgspec

from vyre_adapters import content, sandbox
from vyre_adapters.typesetting import jobs
from vyre_kernel.contract import About, Invalid, TooLarge, Unavailable

_LIBRARIES = ("docxtpl", "PIL", "pypdfium2", "typst")
_AT_ONCE = 3
_SIGNALLED = 128  # Bubblewrap adds the number of the signal.
_turns: WeakKeyDictionary[asyncio.AbstractEventLoop, asyncio.Semaphore] = WeakKeyDictionary()


async def run(about: About, job: jobs.Job) -> jobs.Outcome:
    if not all(map(find_spec, _LIBRARIES)):
        raise Unavailable(
            "This needs the extra `documents`. In a clone of Vyre, with its environment active,"
            " run: pip install '.[documents]'"
        )
    box = sandbox.Sandbox(
        vyre_home=about.home.root, read_only=sandbox.own_python(Path(__file__).parent)
    )
    command = [sys.executable, "-I", "-m", "vyre_adapters.typesetting"]
    async with _turns.setdefault(asyncio.get_running_loop(), asyncio.Semaphore(_AT_ONCE)):
        done = await sandbox.run(
            box,
            command,
            stdin=msgspec.msgpack.encode(job),
            seconds=jobs.WAITING_SECONDS,
            output_bytes=jobs.OUTPUT_BYTES,
        )
    if done.truncated:
        raise TooLarge(jobs.TOO_LARGE)
    if done.timed_out or done.code > _SIGNALLED:
        raise TooLarge(jobs.TOO_MUCH)
    if done.code:
        raise RuntimeError(f"the typesetter did not start: {done.stderr[-1000:]!r}")
    outcome = msgspec.msgpack.decode(done.stdout, type=jobs.Outcome)
    if outcome.fault:
        raise (TooLarge if outcome.too_large else Invalid)(outcome.fault)
    return outcome


async def words(about: About, document: AsyncIterable[bytes]) -> str:
    """The text of a PDF or DOCX."""
    raw = await content.whole(document, jobs.OUTPUT_BYTES, "The document")
    return (await run(about, jobs.Read(raw))).text


async def pictures(about: About, document: bytes) -> tuple[list[str], int]:
    """The first pages of a PDF or DOCX, as PNG in base64, and how many it has."""
    outcome = await run(about, jobs.Draw(document))
    return outcome.pictures, outcome.pages
