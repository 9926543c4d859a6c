"""A Flow in words: what pages draw, and what a person reads before they sign."""

from collections.abc import Iterator
from datetime import UTC, datetime

from vyre_adapters import differences
from vyre_kernel.contract import FlowPlan, JsonObject, to_json
from vyre_kernel.contract import flow_steps as d

_NO_WRAP = 1 << 30
_CATCHING_UP = {
    "latest": "the latest missed time is made up",
    "all": "every missed time is made up",
    "none": "missed times are left out",
}
_TITLES = {
    "call": "Call {}",
    "if": "If {}",
    "for_each": "For each of {}",
    "parallel": "Side by side",
    "wait": "Wait {}",
    "wait_until": "Wait until {}",
    "wait_for": "Wait for the event {}",
    "ask": "Ask a person",
    "task": "Give a task",
    "run": "Run the Flow {}",
    "value": "Work out a value",
    "fail": "Fail: {}",
}
_NESTED = {"steps", "then", "otherwise", "parallel", "on_failure"}


def outline(plan: FlowPlan) -> JsonObject:
    flow = plan.definition
    return {
        "trigger": trigger_words(flow.trigger),
        "inputs": flow.inputs,
        "steps": [_node(plan, step) for step in flow.steps],
        "output": dict(_fields("output", flow.output)) if flow.output is not None else {},
    }


def _times(cron: str) -> str:
    from cronsim import CronSim

    schedule = CronSim(cron, datetime.now(UTC))
    all_days, all_weekdays = set(range(1, 32)), set(range(7))
    if not schedule.day_and and (schedule.days >= all_days or schedule.weekdays >= all_weekdays):
        # Either field lets a day in, so it is daily. The library would name only the narrower.
        minute, hour, _, month, _ = cron.split()
        schedule = CronSim(f"{minute} {hour} * {month} *", datetime.now(UTC))
    return schedule.explain()


def trigger_words(trigger: d.Trigger) -> str:
    condition = f", if {trigger.when}" if trigger.when else ""
    if trigger.cron:
        times = _times(trigger.cron)
        return f"{times} ({trigger.zone}). If Vyre was off, {_CATCHING_UP[trigger.catch_up]}."
    if trigger.event:
        return f"On the event {trigger.event}{condition}"
    if hook := trigger.webhook:
        return f"On a {hook.style} webhook signed with the secret {hook.secret}{condition}"
    return "By hand"


def heading(step: d.Step) -> JsonObject:
    written = step.model_dump(exclude=_NESTED)
    kind = next((kind for kind in d.KINDS if kind in written), "parallel")
    return {"kind": kind, "title": _TITLES[kind].format(written.get(kind))}


def step_at(plan: FlowPlan, path: str) -> d.Step:
    """The step that a run took at `path`."""
    steps, parts = plan.definition.steps, path.split(".")
    while parts[0] != "output":
        step = steps[int(parts[0])]
        if len(parts) == 1:
            return step
        branch, parts = (
            "each" if isinstance(step, d.ForEach) and parts[1].isdigit() else parts[1],
            parts[2:],
        )
        steps = _branches(plan, step)[branch][1]
        if isinstance(step, d.Run) and branch == "run":
            plan = plan.flows[step.run]
    return d.Value(value=None)


def _branches(plan: FlowPlan, step: d.Step) -> dict[str, tuple[str, list[d.Step]]]:
    found: dict[str, tuple[str, list[d.Step]]] = {}
    if isinstance(step, d.If):
        found = {"then": ("Then", step.then), "else": ("Otherwise", step.otherwise)}
    elif isinstance(step, d.ForEach):
        found = {"each": (f"With each {step.variable}", step.steps)}
    elif isinstance(step, d.Parallel):
        found = {str(n): (f"Branch {n + 1}", steps) for n, steps in enumerate(step.parallel)}
    elif isinstance(step, d.Run) and step.run in plan.flows:
        found = {"run": (step.run, plan.flows[step.run].definition.steps)}
    if step.on_failure is not None:
        found["on_failure"] = ("If it fails", step.on_failure)
    return found


def _node(plan: FlowPlan, step: d.Step) -> JsonObject:
    head, fields = heading(step), dict[str, str]()
    for name, value in step.model_dump(
        exclude=_NESTED | {"id", "name"}, exclude_unset=True
    ).items():
        if name != head["kind"] or "{}" not in _TITLES[name]:
            fields.update(_fields(name, value))
    branches = []
    for key, (label, steps) in _branches(plan, step).items():
        inner = plan.flows[step.run] if isinstance(step, d.Run) and key == "run" else plan
        if steps or key == "on_failure":
            nodes = [_node(inner, each) for each in steps]
            branches.append({"key": key, "label": label, "steps": nodes})
    listed = [list(field) for field in fields.items()]  # Signing would sort an object's keys.
    return {**head, "id": step.id, "name": step.name, "fields": listed, "branches": branches}


def _fields(name: str, value: object) -> Iterator[tuple[str, str]]:
    if isinstance(value, dict) and value:
        for key, item in value.items():
            plain = name in ("with", "ask", "task") and key not in ("timeout", "retries")
            yield key if plain else f"{name}: {key}", _words(item)
    else:
        yield name, _words(value)


def _words(value: object) -> str:
    """A list or a mapping reads as it does in the Flow's own text."""
    if isinstance(value, str):
        return value
    if not isinstance(value, list | dict):
        return to_json(value).decode()
    import yaml

    return yaml.safe_dump(value, allow_unicode=True, sort_keys=False, width=_NO_WRAP).rstrip("\n")


def changes(before: JsonObject | None, after: JsonObject, name: str) -> list[dict[str, str]]:
    """`{path, patch}` for each text that differs, among two Flows and those that they run."""
    old, new = dict(_texts(before, name)) if before else {}, dict(_texts(after, name))
    return [
        {"path": path, "patch": patch + "\n"}
        for path in dict.fromkeys([*new, *old])
        if (patch := differences.patch(old.get(path, []), new.get(path, [])))
    ]


def _texts(texts: JsonObject, path: str) -> Iterator[tuple[str, list[str]]]:
    yield path, texts["text"].removesuffix("\n").split("\n")
    for name, inner in texts["flows"].items():
        yield from _texts(inner, f"{path} → {name}")
