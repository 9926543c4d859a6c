"""A Space with all of Vyre's modules, and an author's beside them."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Self

from vyre_adapters.packages import declaration, soundness
from vyre_door.registry import installed_modules
from vyre_kernel.contract import Invalid, Module, roles
from vyre_kit.callers import Person
from vyre_kit.space import ServedSpace


def faults(module: Module) -> list[str]:
    """What the daemon would refuse it for."""
    return [*declaration.faults(declaration.declare(module)), *soundness.faults(module)]


class Trial(ServedSpace):
    """Each person joins when first used."""

    def __init__(self, home: Path, tried: Sequence[Module]) -> None:
        super().__init__(home, installed_modules())
        self._tried = tried

    def start(self) -> Self:
        super().start()
        for module in self._tried:
            self.load(module)
        return self

    def load(self, module: Module) -> None:
        """Through the loader that an approved module takes. It stays until the Space stops."""
        loader = self.space.loader
        if found := faults(module):
            raise Invalid(" ".join(found))
        self.require_free(module.name)
        self._running.enter_context(self._portal.wrap_async_context_manager(loader.running(module)))

    def require_free(self, name: str) -> None:
        if name in self.space.loader.names():
            raise Invalid(f"The name {name} is taken by Vyre itself. Choose another.")

    @cached_property
    def owner(self) -> Person:
        return self.set_up()

    @cached_property
    def admin(self) -> Person:
        return self._join("Admin", roles.ADMIN)

    @cached_property
    def member(self) -> Person:
        return self._join("Member", roles.MEMBER)

    @cached_property
    def guest(self) -> Person:
        return self._join("Guest", roles.GUEST)

    @cached_property
    def auditor(self) -> Person:
        return self._join("Auditor", roles.AUDITOR)

    def _join(self, name: str, role: str) -> Person:
        _ = self.owner  # A Space begins with its owner.
        return self.add_person(name, role)
