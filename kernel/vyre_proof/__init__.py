"""Formats and their verifiers, with no I/O. `spec/formats.md` defines each one."""


class Unverified(Exception):
    """Something does not verify. The message says what, in one line."""
