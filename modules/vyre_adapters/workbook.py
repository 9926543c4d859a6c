"""Reads a workbook's sheet in a process of its own, with limits on its memory and time.

A small file can make a reader allocate without bound: two cells at opposite corners of a sheet, or
one long string that a million cells share. In the daemon, that would end the daemon.
"""

import asyncio
import sys
from asyncio.subprocess import DEVNULL, PIPE
from pathlib import Path

import msgspec

from vyre_adapters import children
from vyre_kernel.contract import Invalid, TooLarge, limits

Cell = str | int | float | tuple[str]  # A tuple holds a formula's error, such as #DIV/0!.

_SECONDS = 120
_OUTPUT_BYTES = 256 * limits.MIB
_READER = Path(__file__).with_name("workbook_reader.py")


class Sheet(msgspec.Struct):
    names: list[str] = []  # Of the visible sheets that hold anything.
    rows: list[list[Cell]] = []
    error: str = ""


async def read_sheet(workbook: bytes, name: str | None) -> Sheet:
    """The named sheet, or the first. Dates come as ISO text."""
    command = [sys.executable, "-I", str(_READER), str(_OUTPUT_BYTES)]
    process = await children.start(command, (PIPE, PIPE, DEVNULL), env={})
    try:
        async with asyncio.timeout(_SECONDS):
            output, _ = await process.communicate(msgspec.json.encode(name) + b"\n" + workbook)
    except TimeoutError:
        raise TooLarge(
            f"The workbook takes more than {_SECONDS} s to read. Save it as CSV."
        ) from None
    finally:
        code = await process.end()
    if code:
        raise TooLarge("The workbook expands to more than can be read. Save the table as CSV.")
    sheet = await asyncio.to_thread(msgspec.json.decode, output, type=Sheet)
    if sheet.error:
        raise Invalid(sheet.error)
    return sheet
