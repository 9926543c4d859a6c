"""Providers' programs, each run by a keeper in the sandbox. See `docs/providers.md`."""
