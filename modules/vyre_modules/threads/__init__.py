"""Chats. Vyre owns each thread; a provider in a sandbox only takes turns in it."""

from vyre_modules.threads import (
    chats,
    decisions,
    figures,
    files,
    jobs,
    questions,
    reading,
    sharing,
    talk,
    terminal,
)
from vyre_modules.threads.manifest import module

__all__ = [
    "chats",
    "decisions",
    "figures",
    "files",
    "jobs",
    "module",
    "questions",
    "reading",
    "sharing",
    "talk",
    "terminal",
]
