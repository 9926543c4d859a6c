"""Every type of event, from what the modules word and announce."""

from tests.reference.markdown import page, table
from vyre_door.registry import installed_modules

_ABOUT = """Each is a `type` in [the log](../audit.md), as in `vyre log --type hold.done`.
[The formats](../../spec/formats.md) give an event's fields."""


def wording():
    return {kind: text for one in installed_modules() for kind, text in one.wording.items()}


def pages():
    modules = installed_modules()
    announced = sorted(pair for one in modules for pair in one.events.items())
    followed = [(f"`{kind}`", f"`{one.resource}`", one.description) for kind, one in announced]
    worded = [(f"`{kind}`", text) for kind, text in sorted(wording().items())]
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
