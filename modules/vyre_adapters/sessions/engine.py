"""Vyre's own engine as a provider. It is found here, never imported: it runs in the sandbox."""

import json
import sys
from importlib.util import find_spec
from pathlib import Path

from vyre_adapters.sandbox import own_python
from vyre_adapters.sessions.interface import DUMMY_KEY, MODEL_URL, ModelApi, SessionSpec
from vyre_adapters.sessions.launches import INSTRUCTIONS
from vyre_kernel.contract import Unavailable

NAME = "vyre"
TITLE = "Vyre's engine"
MODELS: dict[ModelApi, str] = {  # For an account that lists none.
    "anthropic": "claude-sonnet-5-6",
    "responses": "gpt-6.2-sol",
    "chat": "gpt-5.5",
}
MISSING = (
    f"{TITLE} needs the extra `engine`. In a clone of Vyre, with its environment active,"
    " run: pip install '.[engine]'"
)
_PACKAGE = "vyre_engine"


def installed() -> bool:
    return all(map(find_spec, ("anthropic", "openai", "pydantic_ai")))


def launch(spec: SessionSpec) -> tuple[dict[str, Path], list[str]]:
    """What to show in the sandbox, and the command."""
    package = find_spec(_PACKAGE)
    if not (installed() and package and package.origin):
        raise Unavailable(MISSING)
    settings = {
        "api": spec.api,
        "url": MODEL_URL,
        "key": DUMMY_KEY,
        "model": spec.model,
        "fallback_model": spec.fallback_model,
        "instructions": INSTRUCTIONS,
        "ask_first": spec.ask_first,
    }
    # With -I, Python takes no code from the workspace or from HOME.
    command = [sys.executable, "-I", "-m", _PACKAGE, json.dumps(settings)]
    return own_python(Path(package.origin).parent), command
