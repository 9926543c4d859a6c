"""Vyre's own agent. It runs only inside the sandbox, and `docs/engine.md` describes it."""
