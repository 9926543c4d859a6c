"""What the topics share."""

import statistics
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path


@dataclass
class Row:
    """One figure. With a peer, the target is on the ratio of ours to theirs."""

    work: str
    ours: float
    unit: str
    beside: str = ""
    theirs: float | None = None
    at_least: float | None = None
    at_most: float | None = None

    @property
    def ratio(self) -> float | None:
        return self.ours / self.theirs if self.theirs else None

    @property
    def met(self) -> bool | None:
        if self.ratio is None or not (self.at_least or self.at_most):
            return None
        return (self.at_least or 0) <= self.ratio <= (self.at_most or self.ratio)

    def cells(self) -> list[str]:
        target = (self.at_least and f"≥ {self.at_least}") or (self.at_most and f"≤ {self.at_most}")
        return [
            self.work,
            self._figure(self.ours),
            self.beside,
            self._figure(self.theirs) if self.theirs else "",
            f"{self.ratio:.2f}" if self.ratio else "",
            target or "",
            {True: "yes", False: "NO", None: ""}[self.met],
        ]

    def as_json(self) -> dict[str, object]:
        return {**asdict(self), "ratio": self.ratio, "met": self.met}

    def _figure(self, value: float) -> str:
        return f"{value:,.0f} {self.unit}" if value >= 100 else f"{value:.3g} {self.unit}"


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def in_turns(*measures: Callable[[], float], rounds: int = 3) -> list[float]:
    """They take turns, so that a slow spell of the machine falls on all.

    Of two, it gives the round whose ratio is the median. Otherwise, the median of each.
    """
    figures = [[measure() for measure in measures] for _ in range(rounds)]
    if len(measures) == 2:
        return sorted(figures, key=lambda pair: pair[0] / pair[1])[rounds // 2]
    return [statistics.median(column) for column in zip(*figures, strict=True)]


def memory(pid: int, figure: str = "VmRSS") -> float:
    """Resident memory in MB, or its peak with "VmHWM"."""
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(figure)) / 1000


def processor_seconds(pid: int) -> float:
    """What a process has used so far, in all its threads. The clock's id is as Linux makes it."""
    return time.clock_gettime(~pid << 3 | 2)
