"""The pages that are written from the code."""

import json
from pathlib import Path

from tests.reference import commands, events, settings, tools
from vyre_modules.flows.reference import flow_schema

ROOT = Path(__file__).parents[2]
FOLDER, FLOW_SCHEMA = ROOT / "docs/reference", ROOT / "spec/flow.schema.json"


def generated(home):
    """The text of each file, by its path."""
    pages = (*tools.pages(home), *events.pages(), *commands.pages(), *settings.pages())
    schema = json.dumps(flow_schema(), indent=2) + "\n"
    return {FLOW_SCHEMA: schema, **{FOLDER / name: text for name, text in pages}}
