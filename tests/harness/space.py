"""A Space and its door in the test's own process, with a clock that the test moves."""

import importlib
from contextlib import ExitStack

from structlog.testing import capture_logs

from vyre_kernel.chain import Chain
from vyre_kernel.grants import Grant
from vyre_kernel.values import new_id
from vyre_kit.space import ServedSpace

CORE = ("audit", "gate", "keys", "system")


class LocalSpace(ServedSpace):
    """Stands where a `Daemon` does, so people and agents call it over HTTP.

    `modules` are `Module` objects or the names of built-in ones. `CORE` is always there.
    """

    def __init__(self, home, *modules):
        chosen = [
            importlib.import_module(f"vyre_modules.{one}").module if isinstance(one, str) else one
            for one in dict.fromkeys((*CORE, *modules))
        ]
        super().__init__(home, chosen)

    def call(self, links, tool, /, **arguments):
        """The door's `Reply` to a chain that no credential gives."""
        return self.run(self.space.door.call, Chain(tuple(links)), tool, arguments)

    def link(self, name):
        """The link of the live principal with this name."""
        known = self.space.identity.principals.values()
        return next(one.id for one in known if one.name == name and not one.revoked)

    def grant(self, subject, actions, resource, **terms):
        grant = Grant(new_id("g_"), subject, frozenset(actions), resource, **terms)
        self.change(lambda work: self.space.access.grant(work, grant))
        return grant

    def complaints(self):
        return [line for line in self._log if line["log_level"] in ("error", "exception")]

    def __enter__(self):
        with ExitStack() as stack:
            self._log = stack.enter_context(capture_logs())
            super().__enter__()
            stack.push(self._stack)
            self._stack = stack.pop_all()
        return self
