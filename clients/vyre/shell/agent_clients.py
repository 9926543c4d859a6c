"""The configuration of each agent's client: how it reaches Vyre, and what keeps it off the home."""

import json
import shlex
from collections.abc import Callable
from typing import NamedTuple


class Step(NamedTuple):
    do: str
    file: str | None  # With no file, `text` is a shell command.
    text: str


def _json(value: object) -> str:
    return json.dumps(value, indent=2, ensure_ascii=False)


def _claude(url: str, key: str, private: list[str]) -> list[Step]:
    add = ["claude", "mcp", "add", "--transport", "http", "--scope", "user", "vyre", url]
    command = shlex.join([*add, "--header", f"Authorization: Bearer {key}"])
    # In a rule, a path from the root begins with two slashes.
    rules = [f"{tool}(/{folder}/**)" for folder in private for tool in ("Read", "Edit")]
    sandbox = {
        "enabled": True,
        "failIfUnavailable": True,
        "allowUnsandboxedCommands": False,
        "filesystem": {"denyRead": private, "denyWrite": private},
    }
    denial = Step(
        "Keep its file tools and its shell out of Vyre's home (on Linux, its sandbox needs"
        " bubblewrap and socat). Merge this into",
        "~/.claude/settings.json",
        _json({"permissions": {"deny": rules}, "sandbox": sandbox}),
    )
    return [Step("Add Vyre to Claude Code. Run", None, command), *([denial] if private else [])]


def _codex(url: str, key: str, private: list[str]) -> list[Step]:
    file = "~/.codex/config.toml"
    server = [
        "[mcp_servers.vyre]",
        f"url = {_json(url)}",
        f'http_headers = {{ Authorization = "Bearer {key}" }}',
    ]
    profile = [
        'default_permissions = "vyre"',
        "",
        "[permissions.vyre]",
        'extends = ":workspace"',
        "",
        "[permissions.vyre.filesystem]",
        *(f'{_json(folder)} = "deny"' for folder in private),
    ]
    denial = Step(
        "Keep its commands out of Vyre's home. Remove any sandbox_mode setting, which overrides"
        " this, and put this just above the first [table] of",
        file,
        "\n".join(profile),
    )
    adding = Step("Add Vyre to Codex. Put this at the end of", file, "\n".join(server))
    return [adding, *([denial] if private else [])]


def _cursor(url: str, key: str, private: list[str]) -> list[Step]:
    server = {"mcpServers": {"vyre": {"url": url, "headers": {"Authorization": f"Bearer {key}"}}}}
    rules = [f"{tool}({folder}/**)" for folder in private for tool in ("Read", "Write")]
    denials = [
        Step(
            "Keep its sandboxed commands to the workspace. Merge this into",
            "~/.cursor/sandbox.json",
            _json({"type": "workspace_readwrite", "readBoundary": "workspace"}),
        ),
        Step(
            "Keep the file tools of Cursor's CLI out of Vyre's home. Merge this into",
            "~/.cursor/cli-config.json",
            _json({"permissions": {"deny": rules}}),
        ),
    ]
    adding = Step("Add Vyre to Cursor. Merge this into", "~/.cursor/mcp.json", _json(server))
    return [adding, *(denials if private else [])]


STEPS: dict[str, Callable[[str, str, list[str]], list[Step]]] = {
    "claude": _claude,
    "codex": _codex,
    "cursor": _cursor,
}
