"""Orders tools by how well they fit a few words."""

import math
import re

from vyre_kernel.contract import Tool


def _words(text: str) -> set[str]:
    spaced = re.sub("(?<=[a-z])(?=[A-Z])", " ", text).casefold()
    return {word.removesuffix("s") for word in re.findall(r"[^\W_]+", spaced)}


def ranked(tools: list[Tool], query: str) -> list[Tool]:
    """Those that fit at all. A rare word counts for more, and so does one in a name."""
    texts = [(_words(tool.name), _words(tool.description[:1000])) for tool in tools]
    scores = [0.0] * len(tools)
    for word in _words(query):
        hits = [3 * (word in name) + (word in about) for name, about in texts]
        rarity = math.log(1 + len(tools) / max(1, sum(map(bool, hits))))
        scores = [score + hit * rarity for score, hit in zip(scores, hits, strict=True)]
    ordered = sorted(zip(scores, tools, strict=True), key=lambda pair: -pair[0])
    return [tool for score, tool in ordered if score]
