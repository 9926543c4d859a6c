"""Finding files by their names and their text."""

import unicodedata
from collections.abc import AsyncGenerator, AsyncIterator, Sequence
from contextlib import aclosing
from typing import Annotated

from pydantic import Field

from vyre_adapters import content
from vyre_kernel.contract import Blobs, Call, JsonObject, Kind, Row, to_json
from vyre_modules.files import contents, tree
from vyre_modules.files.finding import Paged, listing
from vyre_modules.files.manifest import SEARCHED_BYTES, SEARCHED_FILES, module
from vyre_modules.files.tree import ITEMS, ROWS
from vyre_modules.files.trigrams import Trigrams

_EXCERPT = 60  # Characters on each side of a match.
_LISTED_AT_ONCE, _READ_AT_ONCE = 1000, 64


class Search(Paged):
    query: Annotated[str, Field(min_length=1, max_length=200, pattern=r"\S")]
    """Words that must all be in the name or the text."""


@module.tool(kind=Kind.READ, resource="files", needs=listing)
async def search(call: Call, args: Search) -> JsonObject:
    """Find files and folders by name and text. There may be more as long as there is a cursor."""
    words = unicodedata.normalize("NFC", args.query).lower().split()
    found: list[JsonObject] = []
    files, size, last = 0, 0, args.cursor
    async with aclosing(_candidates(call, words, args.cursor)) as candidates:
        async for item, text in candidates:
            if len(found) == args.limit or size > SEARCHED_BYTES or files == SEARCHED_FILES:
                return {"files": found, "cursor": last}
            files, size, last = files + 1, size + len(text), item["id"]
            if (excerpt := _match(call, item, text, words)) is not None:
                found.append(tree.view(item) | {"excerpt": excerpt})
    return {"files": found, "cursor": None}


async def _candidates(
    call: Call, words: list[str], after: str
) -> AsyncGenerator[tuple[Row, str], None]:
    """The items that could match, each with its text, in the order of their ids."""
    lacks, seen = await call.use(Trigrams).ask(words), call.readable(ROWS)
    live = f"binned IS NULL AND parent IS NOT NULL AND {seen.sql}"
    outline = f"""SELECT id, name, words FROM {tree.WITH_VERSION}
                  WHERE id > ? AND {live} ORDER BY id LIMIT {_LISTED_AT_ONCE}"""
    whole = f"{ITEMS} WHERE id IN (SELECT value FROM json_each(?)) AND {live} ORDER BY id"

    def could_match(name: str, blob: str | None) -> bool:
        return not any(blob is None or lacks(blob, word) for word in _beyond(call, name, words))

    while rows := await call.db.rows(outline, after, *seen.parameters):
        ids, after = [item for item, name, blob in rows if could_match(name, blob)], rows[-1]["id"]
        for start in range(0, len(ids), _READ_AT_ONCE):
            some = to_json(ids[start : start + _READ_AT_ONCE]).decode()
            async for pair in _with_texts(call, await call.db.rows(whole, some, *seen.parameters)):
                yield pair


async def _with_texts(call: Call, items: Sequence[Row]) -> AsyncIterator[tuple[Row, str]]:
    wanted = [(item["words"], contents.owner_of(item)) for item in items if item["words"]]
    stored = await call.use(Blobs).read_each(call, wanted)
    for item in items:
        yield item, (item["words"] and content.decode(await anext(stored))) or ""


def _beyond(call: Call, name: str, words: list[str]) -> list[str]:
    """The words that the name does not have."""
    name = call.scrubber.text(name).lower()
    return [word for word in words if word not in name]


def _match(call: Call, item: Row, stored: str, words: list[str]) -> str | None:
    """An excerpt, which is empty for a match by name alone. No vault value can be searched for."""
    scrubbed = call.scrubber.text(stored)
    text = unicodedata.normalize("NFC", scrubbed)
    lowered = text.lower()
    if item["words"] and scrubbed == stored:
        call.use(Trigrams).learn(item["words"], lowered)
    if not all(word in lowered for word in _beyond(call, item["name"], words)):
        return None
    if (place := max(map(lowered.find, words))) < 0:
        return ""
    return " ".join(text[max(place - _EXCERPT, 0) : place + 2 * _EXCERPT].split())
