"""The engine as a program, against the official client of the Agent Client Protocol."""

import asyncio
import json
import subprocess
import sys

import acp
import pytest
from acp.schema import TextContentBlock

from tests.harness.models import Models, Say, Shell
from vyre_adapters.sessions.engine import MODELS


class Editor:
    def __init__(self):
        self.updates = []

    async def session_update(self, update, **more):
        self.updates.append(update)

    async def request_permission(self, options, **more):
        (allow,) = (option for option in options if option.kind == "allow_once")
        return {"outcome": {"outcome": "selected", "optionId": allow.option_id}}


def command(url, api):
    settings = {"api": api, "url": url, "key": "dummy", "model": MODELS[api], "ask_first": True}
    return ["-m", "vyre_engine", json.dumps({**settings, "instructions": "/dev/null"})]


def test_another_client_of_the_protocol_is_not_misunderstood(tmp_path):
    async def converse(url):
        words, env = command(url, "chat"), {"HOME": str(tmp_path)}
        async with acp.spawn_agent_process(editor, sys.executable, *words, env=env) as (agent, _):
            await agent.initialize(protocol_version=1)
            with pytest.raises(acp.RequestError, match="no such session"):
                await agent.prompt(session_id="unknown", prompt=[])
            with pytest.raises(acp.RequestError, match="There is no authenticate"):
                await agent.authenticate(method_id="any")
            session = await agent.new_session(cwd=str(tmp_path), mcp_servers=[])
            return await agent.prompt(
                session_id=session.session_id, prompt=[TextContentBlock(text="Go.")]
            )

    editor = Editor()
    with Models() as models:
        models.script(Shell("echo é > made"), Say("Done."))
        assert asyncio.run(converse(models.url)).stop_reason == "end_turn"
    assert (tmp_path / "made").read_text() == "é\n"
    kinds = [update.session_update for update in editor.updates]
    assert kinds == ["tool_call", "tool_call_update", "agent_message_chunk"]
    assert editor.updates[-1].content.text == "Done."


def test_a_start_loads_no_slow_library_that_it_does_not_use():
    words = [sys.executable, "-v", *command("http://localhost", "anthropic")]
    told = subprocess.run(words, input="", capture_output=True, text=True, check=True).stderr
    names = ("anthropic", "acp", "aiohttp", "mcp", "openai")
    assert [name for name in names if f"import '{name}'" in told] == ["anthropic"]
