"""Starting runs by hand, reading them, cancelling them and resuming them."""

import asyncio
from collections.abc import AsyncGenerator, Sequence
from contextlib import suppress
from typing import Annotated, Literal

from pydantic import Field

from vyre_kernel.contract import (
    Args,
    Call,
    Conflict,
    Event,
    FlowPlan,
    Flows,
    Id,
    Invalid,
    JsonObject,
    Kind,
    ModuleWork,
    Need,
    Row,
    Stream,
    filtered,
    from_json,
    iso_time,
    limits,
    paged,
)
from vyre_modules.flows import outline
from vyre_modules.flows.manifest import (
    FLOWS,
    QUESTIONS,
    OneFlow,
    find,
    is_given,
    its_runs,
    module,
    needs_for_runs,
)

_STEPS_A_PAGE = 200
_SHOWN_BYTES = 16 * limits.KIB  # A larger result is given only when its step is asked for.
_GATHER_SECONDS = 0.2
_BRIEF = "number, id, flow, version, trigger, state, created, ended, error"


def checked_input(call: Call, plan: FlowPlan, given: JsonObject) -> JsonObject:
    flow = plan.definition
    if missing := flow.inputs.keys() - given.keys():
        raise Invalid(f"input.{min(missing)}: required")
    if flow.trigger.cron:
        return {"time": iso_time(call.now), **given}
    is_closed = flow.inputs and not (flow.trigger.event or flow.trigger.webhook)
    if is_closed and (unknown := given.keys() - flow.inputs.keys()):
        raise Invalid(
            f"input.{min(unknown)[:60]}: no such input. It takes {', '.join(flow.inputs)}."
        )
    return given


class Start(OneFlow):
    input: JsonObject = {}
    """What its steps read as `input`."""
    key: Annotated[str, Field(min_length=1, max_length=200)] | None = None
    """The same key never starts a second run of this Flow."""


@module.tool(kind=Kind.WRITE, resource=FLOWS, needs=its_runs)
async def start(call: Call, args: Start) -> JsonObject:
    """Start a run of the version that is on. It acts as the Flow's person."""
    flow, engine = await find(call, args.flow), call.use(Flows)
    if (version := await engine.versions.current(call, flow["id"])) is None:
        raise Conflict(f"{flow['name']} is off. Turn it on first.")
    given, key = checked_input(call, version.plan, args.input), args.key and f"manual {args.key}"
    run = await engine.runs.start(call, version, "manual", given, key)
    assert run is not None  # Only an event or a delivery has a `when`.
    asked = call.scrubber.value(args.input).items()
    if run["input"] and not asked <= from_json(run["input"]).items():
        raise Conflict("key: it has started a run with other input.")
    return {"id": run["id"]}


class Listing(OneFlow):
    state: Literal["running", "waiting", "done", "failed", "cancelled"] | None = None
    limit: Annotated[int, Field(ge=1, le=200)] = 50
    cursor: Annotated[str, Field(pattern=r"^[0-9]{1,18}$")] | None = None


def brief(call: Call, run: Row) -> JsonObject:
    return {
        **{field: run[field] for field in ("id", "flow", "trigger", "state")},
        "version": call.use(Flows).versions.by_link[run["version"]].pins.number,
        "started": iso_time(run["created"]),
        "ended": iso_time(run["ended"]),
        "error": run["error"] and from_json(run["error"]),
    }


@module.tool(kind=Kind.READ, resource=FLOWS, needs=its_runs, named_only=True)
async def runs(call: Call, args: Listing) -> JsonObject:
    """List a Flow's runs, newest first."""
    flow = await find(call, args.flow)
    in_state, states = ("AND state = ?", [args.state]) if args.state else ("", [])
    rows = await call.db.rows(
        f"""SELECT {_BRIEF} FROM flow_runs WHERE flow = ? {in_state}
            AND number < ? ORDER BY number DESC LIMIT ?""",
        *(flow["id"], *states, int(args.cursor or 2**62), args.limit + 1),
    )
    page, cursor = paged(rows, args.limit, lambda row: str(row["number"]))
    return {"runs": [brief(call, run) for run in page], "cursor": cursor}


class OneRun(Args):
    id: Id
    """The run's id."""


async def _the_run(call: Call, args: OneRun) -> Sequence[Need]:
    return needs_for_runs(call, (await call.use(Flows).runs.get(call, args.id))["flow"])


class Steps(OneRun):
    cursor: Annotated[str, Field(pattern=r"^[0-9]{1,9}$")] | None = None
    path: Annotated[str, Field(max_length=2000)] | None = None
    """Only this step, with its result however large."""


def _step(plan: FlowPlan, row: Row) -> JsonObject:
    awaits, value = row["awaits"] or "", from_json(row["shown"] or b"null")
    is_waiting = row["state"] in ("waiting", "retrying")
    return {
        **outline.heading(outline.step_at(plan, row["path"])),
        **{field: row[field] for field in ("path", "label", "state", "tries", "decision")},
        "started": iso_time(row["started"]),
        "updated": iso_time(row["updated"]),
        "until": iso_time(row["due"]) if row["due"] and is_waiting else None,
        "about": awaits if "/" in awaits else None,  # Its hold, task or question.
        "result": value if row["state"] == "done" else None,
        "error": value if row["state"] in ("failed", "retrying") else None,
        "left_out": row["shown"] is None,
    }


@module.tool(kind=Kind.READ, resource=FLOWS, needs=_the_run, named_only=True)
async def run(call: Call, args: Steps) -> JsonObject:
    """Read a run: its input, its output, and its steps in the order that they began."""
    engine, skipped = call.use(Flows), int(args.cursor or 0)
    row = await engine.runs.get(call, args.id)
    plan = engine.versions.by_link[row["version"]].plan
    steps = await call.db.rows(
        """SELECT path, label, state, awaits, due, tries, decision, started, updated,
               iif(?2 NOT NULL OR length(value) <= ?3, value, NULL) AS shown
           FROM flow_steps WHERE run = ?1 AND path = coalesce(?2, path)
           ORDER BY started, rowid LIMIT ?4 OFFSET ?5""",
        *(args.id, args.path, _SHOWN_BYTES, _STEPS_A_PAGE + 1, skipped),
    )
    return {
        **brief(call, row),
        "name": plan.definition.name,
        "input": from_json(row["input"]),
        "output": from_json(row["output"] or b"null"),
        "steps": [_step(plan, step) for step in steps[:_STEPS_A_PAGE]],
        "cursor": str(skipped + _STEPS_A_PAGE) if len(steps) > _STEPS_A_PAGE else None,
        "may_change": is_given(call, Kind.WRITE, row["flow"]),
    }


@module.tool(kind=Kind.WRITE, resource=FLOWS, needs=_the_run)
async def cancel(call: Call, args: OneRun) -> JsonObject:
    """Stop a run, and take back its open requests, questions and tasks. What is done stays done."""
    engine = call.use(Flows).runs
    await engine.cancel(call, await engine.get(call, args.id))
    return {}


@module.tool(kind=Kind.WRITE, resource=FLOWS, needs=_the_run, person_only=True)
async def resume(call: Call, args: OneRun) -> JsonObject:
    """Take a failed run's failed step again, and go on from there, with the version that it had."""
    engine = call.use(Flows).runs
    await engine.resume(call, await engine.get(call, args.id))
    return {}


@module.tool(kind=Kind.WRITE, resource=FLOWS, needs=its_runs, person_only=True)
async def dismiss(call: Call, args: OneFlow) -> JsonObject:
    """Take a Flow's failed runs out of Needs you. They can still be resumed."""
    await call.use(Flows).runs.dismiss(call, (await find(call, args.flow))["id"])
    return {}


async def failures(call: Call) -> list[JsonObject]:
    """For each of the person's Flows that has failed runs, how many, and the newest."""
    rows = await call.db.rows(
        f"""SELECT name, failed, {_BRIEF} FROM flow_runs JOIN (
                SELECT name, count(*) AS failed, max(number) AS last FROM flows
                JOIN flow_runs INDEXED BY flow_runs_unheeded ON flow = flows.id
                WHERE person = ? AND state = 'failed' AND NOT dismissed GROUP BY flows.id
            ) ON number = last""",
        call.chain.person,
    )
    return [{"name": row["name"], "failed": row["failed"], **brief(call, row)} for row in rows]


@module.on("run.failed")
async def call_for_attention(work: ModuleWork, event: Event) -> None:
    if event.data:
        work.emit("attention.needed", event.resource, people=[event.data["person"]])


@module.tool(kind=Kind.READ, resource=QUESTIONS, needs=filtered, person_only=True)
async def watch(call: Call, args: Args) -> Stream:
    """Follow changes: `{"ready": true}`, then `{flow}` or `{"questions": true}`, five a second."""

    async def changes() -> AsyncGenerator[tuple[Need | None, JsonObject], None]:
        with call.use(Flows).changes.listen() as queue:
            yield None, {"ready": True}
            while first := await queue.get():
                changed = {first}
                with suppress(TimeoutError):
                    async with asyncio.timeout(_GATHER_SECONDS):
                        while another := await queue.get():
                            changed.add(another)
                        return
                for one in changed:
                    if one == call.chain.person:
                        yield None, {"questions": True}
                    elif is_given(call, Kind.READ, one):
                        yield Need(Kind.READ, f"{FLOWS}/{one}"), {"flow": one}

    return Stream(changes())
