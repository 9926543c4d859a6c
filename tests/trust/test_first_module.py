"""The tutorial, as it is written, in a new environment."""

import json
import re
from pathlib import Path

from tests.harness.daemon import BIN
from tests.harness.installs import ROOT, run
from tests.harness.mcp_client import McpClient
from tests.trust.installed import up


def test_the_tutorial_leads_from_nothing_to_a_tool_over_mcp(from_wheel, tmp_path):
    blocks = re.findall(r"```(\w+)\n(.*?)```", (ROOT / "docs/first-module.md").read_text(), re.S)
    folder, said = tmp_path, ""
    with up(from_wheel, tmp_path) as machine:
        owner = machine.set_up()
        for language, text in blocks:
            if language == "python":
                with (folder / "notes_for_vyre/__init__.py").open("a") as source:
                    source.write(f"\n\n{text}")
                continue
            script = text.replace("python -m pip", f"{BIN / 'uv'} pip") + "pwd"
            printed = run("/bin/sh", "-ec", script, cwd=folder, env=machine.environment)
            folder, said = Path(printed.splitlines()[-1]), said + printed
            for hold in owner.call("gate.list", state="held")["holds"]:
                assert owner.approve(hold)["state"] == "done"

        assert "3 passed" in said
        with McpClient(machine.url, re.search(r"vyre_[\w-]{43}", said)[0]) as mcp:
            assert set(mcp.tools()) == {"notes_add", "notes_count"}
            mcp.call("notes_add", text="Order paper.")
            assert mcp.call("notes_count") == {"notes": 2}
        shown = json.loads(machine.vyre("module", "show", "notes", "--json").stdout)
        assert (shown["state"], shown["package"]) == ("running", "notes-for-vyre")
