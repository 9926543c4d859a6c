"""Secrets: stored once, used by name, and shown only to a person who signs for it."""

from vyre_modules.vault import env_files, reveal, secrets
from vyre_modules.vault.manifest import module

__all__ = ["env_files", "module", "reveal", "secrets"]
