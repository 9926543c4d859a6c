"""`make generate` writes the published JSON Schema of a Flow."""

import json
from pathlib import Path

from vyre_modules.flows.drafts import flow_schema

PUBLISHED = Path(__file__).parents[2] / "spec/flow.schema.json"

if __name__ == "__main__":
    PUBLISHED.write_text(json.dumps(flow_schema(), indent=2) + "\n")
