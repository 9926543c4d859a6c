"""Finds all that is wrong with a Flow before it is saved, and all that it would use."""

import re
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from typing import NamedTuple

from vyre_kernel.errors import Invalid
from vyre_kernel.flows import definition as d
from vyre_kernel.flows import templates
from vyre_kernel.flows.expressions import Expression
from vyre_kernel.flows.reading import Problem, Source, Unsound, suggest
from vyre_kernel.flows.vocabulary import Errand
from vyre_kernel.flows.yaml_values import Place
from vyre_kernel.tools import Tool
from vyre_kernel.values import JsonObject

MOST_STEPS = 500  # As written, with those of the Flows that it runs.
SUB_FLOW_DEPTH = 5
_GIVEN = frozenset({"input", "steps", "now", "run"})
_INPUT = re.compile(r"(?<![\w.])(?<!has\()input\s*\.\s*(\w+)\b(?!\s*\()")


class Known(NamedTuple):
    tools: Mapping[str, Tool]
    events: Collection[str]
    errands: Mapping[str, Errand]
    flows: Mapping[str, d.Plan]
    has_secret: Callable[[str], bool]


class Use(NamedTuple):
    """A step that calls a tool, by itself or for an errand."""

    kind: str  # "call", "ask" or "task".
    tool: str
    fields: JsonObject
    line: int  # Within a Flow that this one runs, the line of the `run` step.


class Check:
    """Holds the plan, its problems, and the tools and events that it uses."""

    def __init__(self, source: Source, known: Known, depth: int = 0) -> None:
        self._source, self._known, self._depth = source, known, depth
        self.problems: list[Problem] = []
        self._ids: set[str] = set()
        self._flows: dict[str, Check] = {}
        self.size = 0
        self.tools: set[str] = set()
        self.events: set[str] = set()
        self.uses: list[Use] = []

        flow, done = source.definition, set[str]()
        if flow.trigger.event is not None and depth == 0:
            self._event(flow.trigger.event, ("trigger", "event"))
        if (hook := flow.trigger.webhook) and depth == 0 and not known.has_secret(hook.secret):
            self._report(
                ("trigger", "webhook", "secret"),
                f"You can use no secret {hook.secret}. Store it with `vyre vault put"
                f" {hook.secret}`, or ask an admin to share vault/{hook.secret} with you.",
            )
        if flow.trigger.when is not None:
            with self._at(("trigger", "when")):
                self._reads(templates.bare(flow.trigger.when), _GIVEN - {"run"}, done)
        self._steps(flow.steps, ("steps",), _GIVEN, done)
        self._template(flow.output, ("output",), _GIVEN, done)
        if self.size > MOST_STEPS:
            self._report(("steps",), f"A Flow has at most {MOST_STEPS} steps, with those it runs.")
        flows = {name: check.plan for name, check in self._flows.items()}
        self.plan: d.Plan = d.Plan(text=source.text, definition=flow, flows=flows)

    def report(self, line: int, message: str) -> None:
        self.problems.append(Problem(line, message))

    def require_sound(self) -> None:
        if self.problems:
            raise Unsound(self.problems)

    def _steps(self, steps: list[d.Step], at: Place, names: frozenset[str], done: set[str]) -> None:
        """`done` holds the ids that can be read, and gains those of these steps."""
        for index, step in enumerate(steps):
            if self.size > MOST_STEPS:
                return
            place = (*at, index)
            self.size += 1
            self._step(step, place, names, done)
            self._steps(step.on_failure or [], (*place, "on_failure"), names | {"error"}, done)
            if step.id in self._ids:
                self._report((*place, "id"), f"Two steps have the id {step.id}. Rename one.")
            if step.id:
                self._ids.add(step.id)
                done.add(step.id)

    def _step(self, step: d.Step, at: Place, names: frozenset[str], done: set[str]) -> None:
        if isinstance(step, d.If):
            with self._at((*at, "if")):
                self._reads(templates.bare(step.condition), names, done)
            self._side_by_side(
                {(*at, "then"): step.then, (*at, "else"): step.otherwise}, names, done
            )
        elif isinstance(step, d.Parallel):
            branches = {(*at, "parallel", n): steps for n, steps in enumerate(step.parallel)}
            self._side_by_side(branches, names, done)
        elif isinstance(step, d.ForEach):
            with self._at((*at, "for_each")):
                self._reads(templates.bare(step.for_each), names, done)
            if step.variable in _GIVEN | {"error"}:
                self._report((*at, "as"), f"The name {step.variable} is taken. Choose another.")
            self._steps(step.steps, (*at, "steps"), names | {step.variable}, set(done))
        else:
            fields = step.model_dump(exclude={"id", "name", "on_failure"})
            self._template(fields, at, names, done)
            self._leaf(step, at)

    def _side_by_side(
        self, branches: Mapping[Place, list[d.Step]], names: frozenset[str], done: set[str]
    ) -> None:
        before = set(done)
        for place, steps in branches.items():
            self._steps(steps, place, names, own := set(before))
            done |= own

    def _leaf(self, step: d.Step, at: Place) -> None:
        if isinstance(step, d.Call):
            self._call(step.call, step.arguments, (*at, "call"), (*at, "with"))
            self.uses.append(Use("call", step.call, step.arguments, self._source.line(at)))
        elif isinstance(step, d.Ask | d.Task):
            kind, fields = ("ask", step.ask) if isinstance(step, d.Ask) else ("task", step.task)
            if errand := self._known.errands.get(kind):
                self._call(errand.tool, fields, (*at, kind), (*at, kind))
                self.uses.append(Use(kind, errand.tool, fields, self._source.line(at)))
            else:
                self._report((*at, kind), f"No module here provides `{kind}` steps.")
        elif isinstance(step, d.WaitFor):
            self._event(step.wait_for, (*at, "wait_for"))
        elif isinstance(step, d.Wait) and "${{" not in step.wait:
            with self._at((*at, "wait")):
                d.milliseconds(step.wait)
        elif isinstance(step, d.WaitUntil) and "${{" not in step.wait_until:
            with self._at((*at, "wait_until")):
                d.moment(step.wait_until)
        elif isinstance(step, d.Run):
            with self._at((*at, "run")):
                self._run(step, self._source.line(at))

    def _call(self, name: str, arguments: JsonObject, at: Place, given_at: Place) -> None:
        tools = self._known.tools
        if (tool := tools.get(name)) is None:
            self._report(at, f"A Flow can call no tool {name[:60]}.{suggest(name, set(tools))}")
            return
        self.tools.add(name)
        schema = tool.input_schema
        fields = set(schema.get("properties", ()))
        closed = False in (schema.get("additionalProperties"), schema.get("unevaluatedProperties"))
        faults = [
            (at, f"{name} needs {one}.")
            for one in schema.get("required", ())
            if one not in arguments
        ]
        for field in arguments.keys() - fields if closed else ():
            faults.append(((*given_at, field), f"{name} takes no {field}.{suggest(field, fields)}"))
        for place, message in faults:
            self._report(place, message)
        if not faults and not any("${{" in text for text, _ in templates.texts(arguments, ())):
            with self._at(given_at):
                tool.input.parse(arguments)

    def _event(self, kind: str, at: Place) -> None:
        if kind not in self._known.events:
            known = ", ".join(sorted(self._known.events)) or "none"
            self._report(at, f"A Flow can follow no event {kind[:60]}. It can follow: {known}.")
        self.events.add(kind)

    def _run(self, step: d.Run, line: int) -> None:
        flows = self._known.flows
        if step.run == self._source.definition.name:
            raise Invalid("A Flow cannot run itself.")
        if step.run not in flows:
            raise Invalid(f"No Flow named {step.run} is on.{suggest(step.run, set(flows))}")
        if self._depth == SUB_FLOW_DEPTH:
            raise Invalid(f"Flows run each other at most {SUB_FLOW_DEPTH} deep.")
        if step.run not in self._flows:
            plan = flows[step.run]
            known = self._known._replace(flows=plan.flows)
            self._flows[step.run] = Check(Source(plan.text), known, self._depth + 1)
        inner = self._flows[step.run]
        if inner.problems:
            raise Invalid(f"In {step.run}, {Unsound(inner.problems)}")
        self.size += inner.size
        self.tools |= inner.tools
        self.events |= inner.events
        self.uses += [use._replace(line=line) for use in inner.uses]
        if missing := inner.plan.definition.inputs.keys() - step.arguments.keys():
            raise Invalid(f"{step.run} needs {min(missing)}. Give it under `with`.")

    def _template(self, value: object, at: Place, names: frozenset[str], done: set[str]) -> None:
        for text, place in templates.texts(value, at):
            with self._at(place):
                for found in templates.in_text(text):
                    self._reads(found, names, done)

    def _reads(self, found: Expression, names: frozenset[str], done: set[str]) -> None:
        if unknown := found.variables - names:
            name = min(unknown)
            fix = (
                f"Write steps.{name}."
                if name in done
                else f"There are: {', '.join(sorted(names))}."
            )
            raise Invalid(f"There is no variable {name} here. {fix}")
        flow = self._source.definition
        if flow.inputs and flow.trigger == d.Trigger():
            for name in set(_INPUT.findall(found.code)) - flow.inputs.keys():
                fix = suggest(name, set(flow.inputs)) or " Add it under `inputs`."
                raise Invalid(f"There is no input {name}.{fix}")
        for step in templates.steps_named(found):
            if not step:
                raise Invalid("Name the step to read, as in steps.ID.")
            if step not in done:
                raise Invalid(f"No step {step} ends before this one.{suggest(step, done)}")

    @contextmanager
    def _at(self, place: Place) -> Iterator[None]:
        try:
            yield
        except Invalid as error:
            self._report(place, str(error))

    def _report(self, place: Place, message: str) -> None:
        self.report(self._source.line(place), message)
