"""The providers that Vyre can install and run. Their tested versions are in `pins.toml`."""

from collections.abc import Callable
from dataclasses import dataclass

from vyre_adapters.sessions import engine, launches
from vyre_adapters.sessions.drivers.acp import Acp
from vyre_adapters.sessions.drivers.base import Driver, State
from vyre_adapters.sessions.drivers.claude import Claude
from vyre_adapters.sessions.drivers.codex import Codex
from vyre_adapters.sessions.drivers.copilot import Copilot
from vyre_adapters.sessions.drivers.native import Native
from vyre_adapters.sessions.interface import ModelApi, SessionSpec
from vyre_kernel.contract import Invalid


@dataclass(frozen=True)
class Provider:
    title: str
    api: ModelApi  # What it speaks to the model proxy.
    model: str  # A default.
    driver: type[Driver]
    launch: Callable[[SessionSpec, str], launches.Launch]


PROVIDERS = {
    "claude": Provider("Claude Code", "anthropic", "sonnet", Claude, launches.claude),
    "codex": Provider("Codex", "responses", "gpt-6.2-sol", Codex, launches.codex),
    "copilot": Provider("Copilot", "chat", "gpt-5.5", Copilot, launches.copilot),
    "opencode": Provider("opencode", "chat", "gpt-5.5", Acp, launches.opencode),
}


def provider(name: str) -> Provider:
    if name not in PROVIDERS:
        raise Invalid(f"provider: there is no {name!r}. Choose from {', '.join(PROVIDERS)}.")
    return PROVIDERS[name]


def driver_for(state: State) -> Driver:
    if state.provider == engine.NAME:
        return Native(state)
    known = PROVIDERS.get(state.provider)
    return known.driver(state) if known else Acp(state)
