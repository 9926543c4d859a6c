"""Flows: writing them, turning them on, their runs, their questions and their webhooks."""

from vyre_modules.flows import drafts, questions, reading, reference, runs, switching, webhooks
from vyre_modules.flows.manifest import module

__all__ = ["drafts", "module", "questions", "reading", "reference", "runs", "switching", "webhooks"]
