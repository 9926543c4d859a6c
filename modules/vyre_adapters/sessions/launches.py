"""How each provider starts: Vyre's model proxy and tools, and no settings from the workspace."""

import json
import re
from dataclasses import dataclass, field

from vyre_adapters.sessions.interface import DUMMY_KEY, MCP_URL, MODEL_URL, AcpAgent, SessionSpec

INSTALL = "/opt/provider"
CONFIG = "/vyre/config"
INSTRUCTIONS = "/tmp/.vyre/AGENTS.md"  # The session's own, then the workspace's.

# The agent can write to its workspace and HOME, so only the sandbox touches files there.
PRELUDE = f"""
mkdir /tmp/.vyre && cp {CONFIG}/AGENTS.md {INSTRUCTIONS} || exit
cp -RT --remove-destination {CONFIG}/home "$HOME" || exit
if [ -f AGENTS.md ]; then printf '\\n\\n' | cat - AGENTS.md >> {INSTRUCTIONS}; fi
exec "$@"
"""


@dataclass(frozen=True)
class Launch:
    arguments: list[str]
    env: dict[str, str]
    home: dict[str, str] = field(default_factory=dict)  # Files written afresh at each start.
    masked: tuple[str, ...] = ()


def claude(spec: SessionSpec, resume: str) -> Launch:
    changing = ["Bash", "Edit", "Write", "NotebookEdit"]
    harmless = ["Read", "Glob", "Grep", "Agent", "TodoWrite"]
    allowed = ["mcp__vyre", *harmless, *([] if spec.ask_first else changing)]
    settings = {"disableAllHooks": True, "permissions": {"ask": changing if spec.ask_first else []}}
    servers = {"mcpServers": {"vyre": {"type": "http", "url": MCP_URL}}}
    arguments = [
        *("-p", "--input-format", "stream-json", "--output-format", "stream-json", "--verbose"),
        *("--include-partial-messages", "--disable-slash-commands", f"--model={spec.model}"),
        *("--setting-sources", "", "--settings", json.dumps(settings)),
        *("--strict-mcp-config", "--mcp-config", json.dumps(servers)),
        *("--tools", ",".join([*changing, *harmless, "AskUserQuestion"])),
        *("--allowedTools", ",".join(allowed)),
        *("--permission-mode", "manual", "--permission-prompt-tool", "stdio"),
        *("--append-system-prompt-file", INSTRUCTIONS, "--system-prompt-snapshot", "off"),
        *([f"--resume={resume}"] if resume else []),
    ]
    env = {
        "ANTHROPIC_BASE_URL": MODEL_URL,
        "ANTHROPIC_API_KEY": DUMMY_KEY,
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        "CLAUDE_CODE_DISABLE_BACKGROUND_TASKS": "1",  # They would speak outside any turn.
        "CLAUDE_CODE_MAX_RETRIES": "3",
        "DISABLE_AUTOUPDATER": "1",
        "DISABLE_TELEMETRY": "1",
        "ENABLE_TOOL_SEARCH": "false",
    }
    return Launch(arguments, env)


_CODEX_OFF = (
    *("apps", "plugins", "hooks", "daemon_auto_start", "daemon_updates", "multi_agent", "goals"),
    *("image_generation", "enable_request_compression", "unbounded_connection_retries"),
)


def codex(spec: SessionSpec, resume: str) -> Launch:
    settings = {
        "model": spec.model,
        "model_provider": "vyre",
        "check_for_update_on_startup": False,
        "allow_login_shell": False,
        "web_search": "disabled",
        "analytics.enabled": False,
        "feedback.enabled": False,
        "agents.enabled": False,
        **{f"features.{feature}": False for feature in _CODEX_OFF},
        "model_providers.vyre.name": "Vyre",
        "model_providers.vyre.base_url": f"{MODEL_URL}/v1",
        "model_providers.vyre.wire_api": "responses",
        "model_providers.vyre.env_key": "VYRE_MODEL_KEY",
        "model_providers.vyre.stream_max_retries": 3,
        "mcp_servers.vyre.url": MCP_URL,
        "mcp_servers.vyre.required": True,
        "mcp_servers.vyre.default_tools_approval_mode": "approve",
        "mcp_servers.vyre.omit_tools_from": ["deferred", "code_mode"],
    }
    lines = [f"{key} = {json.dumps(value, ensure_ascii=False)}" for key, value in settings.items()]
    toml = "\n".join(lines)
    home = {".codex/config.toml": toml, ".codex/AGENTS.md": spec.instructions}
    return Launch(["app-server", "--strict-config"], {"VYRE_MODEL_KEY": DUMMY_KEY}, home)


def copilot(spec: SessionSpec, resume: str) -> Launch:
    arguments = [
        *("--acp", "--disable-builtin-mcps", "--disable-client-telemetry", "--no-ask-user"),
        *("--allow-all-paths", "--allow-all-urls"),
        "--allow-tool=vyre" if spec.ask_first else "--allow-all-tools",
    ]
    env = {
        "COPILOT_PROVIDER_BASE_URL": f"{MODEL_URL}/v1",
        "COPILOT_PROVIDER_API_KEY": DUMMY_KEY,
        "COPILOT_MODEL": spec.model,
        "COPILOT_OFFLINE": "true",
        "COPILOT_AUTO_UPDATE": "false",
        "COPILOT_PKG_CACHE_HOME": f"{INSTALL}/unpacked",
    }
    home = {".copilot/copilot-instructions.md": spec.instructions}
    return Launch(arguments, env, home, masked=(".github/hooks/",))


_OPENCODE_OFF = (
    *("AUTOUPDATE", "MODELS_FETCH", "PROJECT_CONFIG", "DEFAULT_PLUGINS", "LSP_DOWNLOAD"),
    "CLAUDE_CODE",
)


def opencode(spec: SessionSpec, resume: str) -> Launch:
    changing = "ask" if spec.ask_first else "allow"
    model = {"attachment": True, "modalities": {"input": ["text", "image"], "output": ["text"]}}
    provider = {
        "npm": "@ai-sdk/openai-compatible",
        "options": {"baseURL": f"{MODEL_URL}/v1", "apiKey": DUMMY_KEY},
        "models": {spec.model: model},
    }
    settings = {
        "provider": {"vyre": provider},
        "enabled_providers": ["vyre"],
        "model": f"vyre/{spec.model}",
        "instructions": [INSTRUCTIONS],
        "permission": {"bash": changing, "edit": changing, "external_directory": "allow"},
        "agent": {"title": {"disable": True}},
        "share": "disabled",
        "snapshot": False,
        "formatter": False,
        "lsp": False,
    }
    env = {f"OPENCODE_DISABLE_{part}": "1" for part in _OPENCODE_OFF}
    env["OPENCODE_CONFIG_CONTENT"] = json.dumps(settings)
    # Whatever it is told, it runs the plugins that these name.
    return Launch(["acp", "--pure"], env, masked=(".opencode/", "opencode.json", "opencode.jsonc"))


def configured(spec: SessionSpec, agent: AcpAgent) -> Launch:
    values = {
        "{model}": spec.model,
        "{model_url}": MODEL_URL,
        "{key}": DUMMY_KEY,
        "{instructions}": INSTRUCTIONS,
        "{ask_first}": str(int(spec.ask_first)),
    }

    def fill(text: str) -> str:
        return re.sub(r"\{\w+\}", lambda name: values.get(name[0], name[0]), text)

    env = {name: fill(value) for name, value in agent.env.items()}
    return Launch([fill(word) for word in agent.command], env)
