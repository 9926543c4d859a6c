"""Every type of event, from what the source emits, words and announces."""

import ast
from pathlib import Path

from tests.reference.markdown import page, table
from vyre_door.registry import installed_modules
from vyre_modules.audit.wording import WORDING, sentence

ROOT = Path(__file__).parents[2]

_ABOUT = """Each is a `type` in [the log](../audit.md), as in `vyre log --type hold.done`.
[The formats](../../spec/formats.md) give an event's fields."""


def _emitted():
    """A type that is put together while running is known by its wording."""
    for folder in ("kernel", "door", "modules"):
        for file in (ROOT / folder).rglob("*.py"):
            for node in ast.walk(ast.parse(file.read_text())):
                match node:
                    case ast.Call(ast.Attribute(attr="emit" | "entry"), [ast.Constant(kind), *_]):
                        yield kind


def types():
    declared = [kind for one in installed_modules() for kind in (*one.wording, *one.events)]
    return sorted({*_emitted(), *WORDING, *declared})


def pages():
    modules = installed_modules()
    wording = {**WORDING, **{kind: text for one in modules for kind, text in one.wording.items()}}
    announced = sorted(pair for one in modules for pair in one.events.items())
    followed = [(f"`{kind}`", f"`{one.resource}`", one.description) for kind, one in announced]
    worded = [
        (f"`{kind}`", wording.get(kind) or sentence({}, kind, {"who": "{who}"})) for kind in types()
    ]
    yield (
        "events.md",
        page(
            "Events",
            _ABOUT,
            "## Events that a Flow can follow",
            table(("Type", "Under", "When"), followed),
            "## All events",
            table(("Type", "Reads as"), worded),
        ),
    )
