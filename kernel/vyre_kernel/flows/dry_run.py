"""Shows what a run would do. Reads are made, as the caller; nothing else is."""

from collections.abc import Awaitable, Callable
from contextlib import suppress

from vyre_kernel.errors import VyreError
from vyre_kernel.flows import definition as d
from vyre_kernel.flows.templates import Scope
from vyre_kernel.flows.walking import Failed, Leaf, Walk
from vyre_kernel.values import JsonObject

MOST_STEPS = 500

# Gives the result of a read, or None for a tool that would do more.
Read = Callable[[str, JsonObject], Awaitable[JsonObject | None]]


class _Enough(Exception):
    pass


class DryRun:
    def __init__(self, read: Read, results: JsonObject, now: int) -> None:
        """`results` stands in, by step id, for what the steps that are not taken would give."""
        self._read, self._results, self._now = read, results, now
        self._guessing = False
        self.steps: list[JsonObject] = []
        self.output: object = None
        self.complete = False

    async def walk(self, plan: d.Plan, given: JsonObject) -> None:
        with suppress(Failed, _Enough):
            self.output = await Walk(plan, self, {"id": "dry-run"}).whole(given)
            self.complete = True

    def has_begun(self, path: str) -> bool:
        return False

    async def work_out(self, step: d.BaseStep, path: str, value: Callable[[int], object]) -> object:
        try:
            result = value(self._now)
        except VyreError as error:
            raise self._stopped(step, path, error) from None
        self._show(step, path, "done", result=result)
        return result

    async def take(self, step: Leaf, path: str, scope: Scope) -> object:
        try:
            written = step.model_dump(exclude={"id", "name", "on_failure"}, exclude_unset=True)
            would, result = scope.fill(written, self._now), None
            if isinstance(step, d.Call):
                result = await self._read(step.call, would.get("with", {}))
        except VyreError as error:
            raise self._stopped(step, path, error) from None
        if result is not None:
            self._show(step, path, "done", step=would, result=result)
            return result
        self._show(step, path, "would", step=would)
        self._guessing |= step.id is not None and step.id not in self._results
        return self._results.get(step.id or "", {})

    def _stopped(self, step: d.BaseStep, path: str, error: VyreError) -> Exception:
        """After a step that was not taken, a missing field says nothing about the real run."""
        unknown = self._guessing and "there is no field" in str(error)
        self._show(step, path, "unknown" if unknown else "failed", error=error.describe())
        return (
            _Enough() if unknown else Failed({**error.describe(), "step": step.id or path}, [path])
        )

    def _show(self, taken: d.BaseStep, path: str, state: str, /, **facts: object) -> None:
        if len(self.steps) == MOST_STEPS:
            raise _Enough
        self.steps.append(
            {"path": path, "label": taken.name or taken.id or "", "state": state, **facts}
        )
