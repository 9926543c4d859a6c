"""Finds what is installed: the modules, and the web app."""

from collections.abc import Callable
from importlib.metadata import distribution
from typing import TYPE_CHECKING, Any

from starlette.types import ASGIApp

from vyre_kernel.module import Module

if TYPE_CHECKING:
    from vyre_door.door import Door


def installed_modules() -> list[Module]:
    """Vyre's own modules. Another package's entry point is not trusted to run in the daemon."""
    modules: list[Module] = _own("vyre.modules")()
    return modules


def web_app_factory() -> Callable[["Door"], ASGIApp]:
    factory: Callable[[Door], ASGIApp] = _own("vyre.web")
    return factory


def _own(group: str) -> Any:
    (entry,) = distribution("vyre").entry_points.select(group=group)
    return entry.load()
