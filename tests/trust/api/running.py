"""Runs `fuzzing.py` offline, and reads its report."""

import json
import os
import subprocess
import sys
from pathlib import Path

from tests.trust.offline import offline


class Report:
    def __init__(self, folder, *, examples, variations, seed):
        words = ("-m", "tests.trust.api.fuzzing", folder, examples, variations, seed)
        environment = {**os.environ, "PYTHONPATH": str(Path(__file__).parents[3])}
        subprocess.run(offline(sys.executable, *words), env=environment, check=True)
        found = json.loads((folder / "report.json").read_text())
        self.faults = found["faults"] or found["log"]
        self.tools = set(found["offered"]["owner"])
        self.uncalled = [
            (caller, tool)
            for caller, tools in found["offered"].items()
            for tool in tools
            if tool not in found["statuses"][caller]
        ]
        counted = [pair for statuses in found["statuses"].values() for pair in statuses.items()]
        self.requests = sum(sum(counts.values()) for _, counts in counted)
        self.answered = {tool for tool, counts in counted if counts.keys() & {"200", "202"}}

    def __str__(self):
        never = ", ".join(sorted(self.tools - self.answered))
        return f"{self.requests} requests to {len(self.tools)} tools. Always refused: {never}."
