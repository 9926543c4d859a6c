"""The order in which a Flow's steps are taken. It does nothing itself, and keeps nothing.

A run that wakes is walked again from the top. Each step has a path that is the same every time, by
which `Doer` knows whether it has been taken.
"""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from typing import Protocol

from vyre_kernel.errors import Invalid, TooLarge
from vyre_kernel.flows import definition as d
from vyre_kernel.flows.templates import Scope, bare
from vyre_kernel.values import JsonObject

MOST_ITEMS = 1000

Leaf = d.Call | d.Ask | d.Task | d.Wait | d.WaitUntil | d.WaitFor


class Waiting(Exception):
    """The step cannot end yet. `due` is when to look again, if no event comes first."""

    def __init__(self, due: int | None) -> None:
        self.due = due


class Failed(Exception):
    def __init__(self, error: JsonObject, paths: Sequence[str]) -> None:
        self.error, self.paths = error, paths


class Doer(Protocol):
    async def work_out(self, step: d.BaseStep, path: str, value: Callable[[int], object]) -> object:
        """`value(now)`, as it came out the first time."""

    async def take(self, step: Leaf, path: str, scope: Scope) -> object: ...

    def has_begun(self, path: str) -> bool:
        """Whether any step under `path` has."""


class Walk:
    def __init__(self, plan: d.Plan, doer: Doer, run: JsonObject) -> None:
        self._plan, self._doer, self._run = plan, doer, run

    async def whole(self, given: object, under: str = "") -> object:
        """The Flow's output. Raises `Waiting` or `Failed`."""
        flow, scope = self._plan.definition, Scope({"input": given, "run": self._run}, {})
        await self._steps(flow.steps, under, scope)
        if flow.output is None:
            return None
        step = d.Value(name="output", value=flow.output)
        return await self._step(step, f"{under}output", scope)

    async def _steps(self, steps: list[d.Step], under: str, scope: Scope) -> None:
        for index, step in enumerate(steps):
            path, result = f"{under}{index}", None
            try:
                result = await self._step(step, path, scope)
            except Failed as failure:
                if step.on_failure is None:
                    raise
                inner = scope.branch(error=failure.error)
                await self._steps(step.on_failure, f"{path}.on_failure.", inner)
                scope.steps |= inner.steps
            if step.id:
                scope.steps[step.id] = result

    async def _step(self, step: d.Step, path: str, scope: Scope) -> object:
        work_out = partial(self._doer.work_out, step, path)
        if isinstance(step, d.If):
            found = bare(step.condition)
            chosen = await work_out(lambda now: found.holds(scope.seen_by(found, now)))
            name, steps = ("then", step.then) if chosen else ("else", step.otherwise)
            await self._steps(steps, f"{path}.{name}.", scope)
            return chosen
        if isinstance(step, d.ForEach):
            return await self._for_each(step, path, scope)
        if isinstance(step, d.Parallel):
            scopes = [scope.branch() for _ in step.parallel]
            await self._together(path, list(zip(step.parallel, scopes, strict=True)), len(scopes))
            for inner in scopes:
                scope.steps |= inner.steps
            return None
        if isinstance(step, d.Run):
            given = await work_out(partial(scope.fill, step.arguments))
            inner_walk = Walk(self._plan.flows[step.run], self._doer, self._run)
            return await inner_walk.whole(given, f"{path}.run.")
        if isinstance(step, d.Value):
            return await work_out(partial(scope.fill, step.value))
        if isinstance(step, d.Fail):
            return await work_out(partial(_fail, scope, step.fail))
        return await self._doer.take(step, path, scope)

    async def _for_each(self, step: d.ForEach, path: str, scope: Scope) -> list[JsonObject]:
        items = await self._doer.work_out(step, path, partial(_items, scope, step.for_each))
        scopes = [scope.branch(**{step.variable: item}) for item in _as_list(items)]
        await self._together(path, [(step.steps, inner) for inner in scopes], step.at_once)
        return [
            {n: inner.steps[n] for n in inner.steps if n not in scope.steps} for inner in scopes
        ]

    async def _together(
        self, path: str, branches: list[tuple[list[d.Step], Scope]], at_once: int
    ) -> None:
        """After a failure no further branch begins. Those that have begun run to their end."""
        failures: list[tuple[int, Failed]] = []
        waits: list[Waiting] = []
        ahead = iter(enumerate(branches))

        async def take_branches() -> None:
            for number, (steps, scope) in ahead:
                if number >= at_once and failures and not self._doer.has_begun(f"{path}.{number}"):
                    continue
                try:
                    await self._steps(steps, f"{path}.{number}.", scope)
                except Failed as failure:
                    failures.append((number, failure))
                except Waiting as wait:
                    waits.append(wait)
                    return

        await _all([take_branches() for _ in range(min(at_once, len(branches)))])
        if waits:
            raise Waiting(min((wait.due for wait in waits if wait.due is not None), default=None))
        if failures:
            first = min(failures, key=lambda numbered: numbered[0])[1]
            raise Failed(first.error, [path for _, failure in failures for path in failure.paths])


async def _all(branches: list[Awaitable[None]]) -> None:
    """Lets every branch come to rest before it passes on what stopped one."""
    for outcome in await asyncio.gather(*branches, return_exceptions=True):
        if outcome is not None:
            raise outcome


def _items(scope: Scope, source: str, now: int) -> list[object]:
    return _as_list(scope.value(bare(source), now))


def _as_list(items: object) -> list[object]:
    if not isinstance(items, list):
        raise Invalid("for_each must give a list.")
    if len(items) > MOST_ITEMS:
        raise TooLarge(f"for_each takes at most {MOST_ITEMS:,} items, and got {len(items):,}.")
    return items


def _fail(scope: Scope, message: str, now: int) -> None:
    raise Invalid(str(scope.fill(message, now))[:2000])
