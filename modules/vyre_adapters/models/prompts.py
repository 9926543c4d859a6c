"""Checks a prompt. It goes to its provider, and must not make the provider reach anyone else."""

import re
from typing import NamedTuple

from vyre_adapters.sessions.interface import ModelApi
from vyre_kernel.contract import Invalid, JsonObject, Scrubber, from_json, limits

PROMPT_BYTES = 32 * limits.MIB  # The most that Anthropic takes.

# The routes that pass, under an account's base URL.
ROUTES: dict[str, ModelApi] = {
    "messages": "anthropic",
    "messages/count_tokens": "anthropic",
    "responses": "responses",
    "responses/compact": "responses",
    "chat/completions": "chat",
}

# Tools that the model only asks for, and the program in the sandbox runs.
_LOCAL_TOOL = re.compile(
    r"function|custom|namespace|local_shell|apply_patch|tool_search"
    r"|(bash|text_editor|memory|tool_search_tool_[a-z0-9]+)_\d{8}"
)
_REMOTE_OPTIONS = (
    *("mcp_servers", "container", "web_search_options", "search_parameters", "enable_search"),
    *("plugins", "prompt", "preset", "models", "background", "data_sources"),
)
_SEARCHING_MODEL = re.compile(r":online|@preset/|[-_/](re)?search\b|\bsonar\b|\bcompound\b", re.I)
_ADDRESSES = frozenset({"url", "image_url", "file_url", "video_url", "audio_url"})
_FREE_FORM = frozenset({"input_schema", "parameters", "schema", "arguments", "metadata"})


class Prompt(NamedTuple):
    model: str
    body: JsonObject


def checked(raw: bytes, route: str, scrubber: Scrubber) -> Prompt:
    """The prompt with known secrets replaced. Send this, not `raw`, which may parse otherwise."""
    try:
        body = from_json(raw)
        if not isinstance(body, dict) or not isinstance(model := body.get("model"), str):
            raise Invalid("model: required")
        if len(model) > 200:
            raise Invalid("model: longer than 200 characters")
        if _SEARCHING_MODEL.search(model):
            raise Invalid(f"model: {model} reaches the web by itself, which Vyre does not allow.")
        for option in _REMOTE_OPTIONS:
            if body.get(option) not in (None, False, []):
                raise Invalid(f"{option}: Vyre does not let a provider reach other services.")
        _inspect(body)
        body = scrubber.value(body)
    except (ValueError, RecursionError):
        raise Invalid("The prompt is not valid JSON, or is nested too deeply.") from None
    if route == "chat/completions" and body.get("stream"):
        body["stream_options"] = {"include_usage": True}
    return Prompt(model, body)


def _inspect(value: object) -> None:
    if isinstance(value, list):
        for item in value:
            _inspect(item)
    elif isinstance(value, dict):
        for name, item in value.items():
            if name in _FREE_FORM or (name == "input" and value.get("type") == "tool_use"):
                continue
            if name == "tools" and isinstance(item, list):
                _check_tools(item)
            if isinstance(item, str):
                _check_address(name, item)
            else:
                _inspect(item)


def _check_address(name: str, text: str) -> None:
    # Some services take an address in the field that is meant for the bytes themselves.
    remote = name in _ADDRESSES or (name in ("file_data", "data") and "://" in text[:20])
    if remote and not text.startswith("data:"):
        raise Invalid(f"{name}: Vyre does not let a provider fetch a URL. Send the file itself.")


def _check_tools(tools: list[object]) -> None:
    for tool in tools:
        kind = (tool.get("type") or "custom") if isinstance(tool, dict) else tool
        if not _LOCAL_TOOL.fullmatch(str(kind)):
            raise Invalid(
                f"tools: {str(kind)[:60]} would run at the provider, which Vyre does not allow."
                " Use web_fetch or web_search."
            )
