"""Checks a prompt. It goes to its provider, and must not make the provider reach anyone else."""

import re
from hashlib import sha256
from typing import NamedTuple

import msgspec

from vyre_adapters.sessions.interface import ModelApi
from vyre_kernel.contract import Invalid, Scrubber, from_json, limits, to_json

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
    *("extra_body", "fallbacks", "api_base"),  # A gateway passes these on, or obeys them.
)
_SEARCHING_MODEL = re.compile(r":online|@preset/|[-_/](re)?search\b|\bsonar\b|\bcompound\b", re.I)
_ADDRESS_ENDINGS = ("url", "uri", "urls", "uris")
# Some services take an address in a field that is meant for the bytes themselves.
_MEDIA = re.compile(r"(file_?)?data|(image|audio|video|file|document)s?")
_FREE_FORM = frozenset({"input_schema", "parameters", "schema", "arguments", "metadata"})

# Each prompt repeats the last one's lists, so their items are known again by a digest.
_REPEATED = ("tools", "system", "messages", "input")
_MOST_PASSED = 50_000
_passed: set[tuple[str, bytes]] = set()
_fields = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode
_items = msgspec.json.Decoder(list[msgspec.Raw]).decode


class Prompt(NamedTuple):
    model: str
    body: bytes


def checked(raw: bytes, route: str, scrubber: Scrubber) -> Prompt:
    """The prompt with known secrets replaced. Send this, not `raw`, which may parse otherwise."""
    try:
        body = {name: _field(name, value) for name, value in _fields(raw).items()}
        if not isinstance(model := body.get("model"), str):
            raise Invalid("model: required")
        if len(model) > 200:
            raise Invalid("model: longer than 200 characters")
        if _SEARCHING_MODEL.search(model):
            raise Invalid(f"model: {model} reaches the web by itself, which Vyre does not allow.")
        if route == "chat/completions" and body.get("stream"):
            body["stream_options"] = {"include_usage": True}
        if scrubber.find(encoded := to_json(body)):
            encoded = scrubber.encode(from_json(encoded))[1]
        return Prompt(model, encoded)
    except (ValueError, RecursionError):
        raise Invalid("The prompt is not a JSON object, or is nested too deeply.") from None


def _field(name: str, raw: msgspec.Raw) -> object:
    if name in _REPEATED and memoryview(raw)[0] == ord("["):
        return [_item(name, item) for item in _items(raw)]
    option, value = name.casefold(), from_json(raw)
    if option == "model" != name:
        raise Invalid("model: given twice")
    if option in _REMOTE_OPTIONS and value not in (None, False, []):
        raise Invalid(f"{option}: Vyre does not let a provider reach other services.")
    _inspect(option, value)
    return value


def _item(name: str, raw: msgspec.Raw) -> object:
    """Bytes pass as they are only once they have been inspected, and found to be our own JSON."""
    if (key := (name, sha256(raw).digest())) in _passed:
        return raw
    _inspect(name, [item := from_json(raw)])
    if to_json(item) == bytes(raw):
        if len(_passed) >= _MOST_PASSED:
            _passed.clear()
        _passed.add(key)
    return item


def _inspect(name: str, value: object) -> None:
    """Names are compared without their case, as servers written in Go compare them."""
    if name in _FREE_FORM:
        return
    if isinstance(value, str):
        _check_address(name, value)
    elif isinstance(value, list):
        if name == "tools":
            _check_tools(value)
        for item in value:
            _inspect(name, item)
    elif isinstance(value, dict):
        own_arguments = "input" if value.get("type") == "tool_use" else None
        for inner, item in value.items():
            if inner != own_arguments:
                _inspect(inner.casefold(), item)


def _check_address(name: str, text: str) -> None:
    remote = name.endswith(_ADDRESS_ENDINGS) or ("://" in text[:20] and _MEDIA.fullmatch(name))
    if remote and not text.startswith("data:"):
        raise Invalid(
            f"{name[-60:]}: Vyre does not let a provider fetch a URL. Send the file itself."
        )


def _check_tools(tools: list[object]) -> None:
    for tool in tools:
        for kind in _kinds(tool):
            if not _LOCAL_TOOL.fullmatch(kind):
                raise Invalid(
                    f"tools: {kind[:60]} would run at the provider, which Vyre does not allow."
                    " Use web_fetch or web_search."
                )


def _kinds(tool: object) -> list[str]:
    """Anthropic's local tools have a name and no type. Google's own have neither."""
    if not isinstance(tool, dict):
        return [str(tool)]
    kinds = [str(kind) for name, kind in tool.items() if name.casefold() == "type" and kind]
    return kinds or ([] if "name" in tool else list(tool))
