"""What the daemon counts about itself, and the figures that modules declare."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, ClassVar, NamedTuple

import structlog

from vyre_kernel.faults import StoreFault
from vyre_proof.events import Entry

if TYPE_CHECKING:
    from vyre_kernel.space import Space


class Figure(NamedTuple):
    """A number, or one for each of a fixed few values of `label`. `_total` names a counter."""

    name: str
    about: str
    value: float | Mapping[str, float]
    label: str = ""


@dataclass(slots=True)
class Tally:
    """What the store has done since the daemon started."""

    STEPS: ClassVar[tuple[float, ...]] = (0.0005, 0.002, 0.01, 0.05, 0.25, 1.0, 5.0)  # In seconds.

    events: defaultdict[str, int] = field(default_factory=lambda: defaultdict(int))  # By type.
    # Up to each step and above the one before, then above them all.
    commits: list[int] = field(default_factory=lambda: [0] * (len(Tally.STEPS) + 1))
    commit_seconds: float = 0
    failed_commits: int = 0

    def add(self, entries: list[Entry], seconds: float) -> None:
        self.commits[bisect_left(Tally.STEPS, seconds)] += 1
        self.commit_seconds += seconds
        for entry in entries:
            self.events[entry.type] += 1


class Vitals:
    def __init__(self, space: "Space") -> None:
        self._space, self.tally, self.clock = space, space.store.tally, space.clock

    @property
    def events(self) -> int:
        return self._space.log.size

    @property
    def paused(self) -> bool:
        return self._space.policy.paused

    async def with_those_of_modules(self, first: list[Figure]) -> list[Figure]:
        """Of two figures with one name, the earlier stands."""
        figures = {figure.name: figure for figure in first}
        for name, module in list(self._space.modules.items()):
            for measure in module.measures:
                try:
                    for figure in await measure(self._space.gateways[name].work(writable=False)):
                        figures.setdefault(figure.name, figure)
                except StoreFault:
                    raise
                except Exception:  # One module's fault must not silence the alerts on the rest.
                    structlog.get_logger().exception("cannot measure", module=name)
        return list(figures.values())
