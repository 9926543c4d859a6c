"""People and agents, as the daemon sees them over HTTP. Authors of modules get the same."""

from vyre_kit.callers import Agent, Caller, Person

__all__ = ["Agent", "Caller", "Person"]
