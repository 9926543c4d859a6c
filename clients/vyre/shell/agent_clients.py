"""The configuration of each agent's client: how it reaches Vyre, and what keeps it off the home."""

import json
import tomllib
from importlib.resources import files
from string import Template
from typing import NamedTuple


class Step(NamedTuple):
    do: str
    file: str | None  # With no file, `text` is a shell command.
    text: str


def _json(value: object) -> str:
    return json.dumps(value, indent=2, ensure_ascii=False)


def _claude(private: list[str]) -> list[Step]:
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
    return [denial]


def _codex(private: list[str]) -> list[Step]:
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
        "~/.codex/config.toml",
        "\n".join(profile),
    )
    return [denial]


def _cursor(private: list[str]) -> list[Step]:
    rules = [f"{tool}({folder}/**)" for folder in private for tool in ("Read", "Write")]
    return [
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


_DENIALS = {"claude": _claude, "codex": _codex, "cursor": _cursor}


def steps_for(client: str, url: str, key: str, private: list[str]) -> list[Step]:
    adding = tomllib.loads((files("vyre") / "agent_clients.toml").read_text("utf-8"))[client]
    text = Template(adding["text"]).substitute(url=url, key=key)
    denials = _DENIALS[client](private) if private else []
    return [Step(adding["do"], adding.get("file"), text), *denials]
