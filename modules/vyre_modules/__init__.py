"""Vyre's own modules. Each package here declares one, as `module`."""

import importlib
import pkgutil

from vyre_kernel.contract import Module


def modules() -> list[Module]:
    found = (package.name for package in pkgutil.iter_modules(__path__) if package.ispkg)
    return [importlib.import_module(f"{__name__}.{name}").module for name in found]
