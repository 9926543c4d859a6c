"""Model providers: accounts and their keys, the programs that take turns, and the model proxy."""

from vyre_modules.providers import accounts, programs, relay
from vyre_modules.providers.manifest import module

__all__ = ["accounts", "module", "programs", "relay"]
