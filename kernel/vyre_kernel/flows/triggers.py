"""What events and the clock do to Flows: they start runs, and end the steps that wait."""

from typing import TYPE_CHECKING

from vyre_kernel import limits
from vyre_kernel.chain import Chain
from vyre_kernel.flows.journal import end_wait, event_key
from vyre_kernel.flows.versions import Version
from vyre_kernel.flows.vocabulary import HOLDS_DONE, HOLDS_FAILED
from vyre_kernel.grants import Need, prefixes
from vyre_kernel.holds import chain_of
from vyre_kernel.kinds import Kind
from vyre_kernel.subscriptions import Event
from vyre_kernel.transaction import Work
from vyre_kernel.values import JsonObject, from_json, iso_time, to_json

if TYPE_CHECKING:
    from vyre_kernel.space import Space

MOST_MISSED = 100
ON_TIME = 5 * limits.MINUTE
_AWAITING = """SELECT run, path, value, chain FROM flow_steps JOIN flow_runs ON id = run
               WHERE flow_steps.state = 'waiting' AND awaits IN (SELECT value FROM json_each(?))"""


async def on_event(space: "Space", work: Work, event: Event) -> None:
    flows = space.flows
    if outcome := _outcome(space, event):
        for step in await work.db.rows(_AWAITING, to_json([event.resource]).decode()):
            await end_wait(
                work, step["run"], step["path"], "done" if outcome[0] else "failed", outcome[1]
            )
    if event.type in space.events:
        told = _told(event)
        for step in await work.db.rows(_AWAITING, await _keys_of(work, event)):
            later = event.seq > from_json(step["value"])["after"]
            if later and await _may_see(space, work, chain_of(step), event):
                await end_wait(work, step["run"], step["path"], "done", told)
        for version in list(flows.versions.live.values()):
            follows = event.type in version.pins.events and version.trigger.event == event.type
            if follows and await _may_see(space, work, version.chain, event):
                await flows.runs.start(work, version, "event", told, f"event {event.seq}")
    work.db.on_commit(flows.wake)


async def _keys_of(work: Work, event: Event) -> str:
    """The keys of all the waits that the event fits, as JSON."""
    data, keys = event.data or {}, []
    for row in await work.db.rows("SELECT fields FROM flow_filters WHERE type = ?", event.type):
        if data.keys() >= set(fields := from_json(row[0])):
            where = {name: data[name] for name in fields}
            keys += [event_key(event.type, prefix, where) for prefix in prefixes(event.resource)]
    return to_json(keys).decode()


async def on_schedule(space: "Space", version: Version, first: int) -> None:
    """Starts the runs that are due. Each time is its own key, so it gets one run at most."""
    trigger, start = version.trigger, space.flows.runs.start
    async with space.work(Chain((version.person,))) as work:
        times, ahead = [first], trigger.times_after(first)
        while (due := next(ahead, None)) is not None and due <= work.now:
            times.append(due)
        move_on = "UPDATE flow_versions SET due = ? WHERE link = ? AND live RETURNING 1"
        if not await work.db.execute(move_on, due, version.link):
            return
        work.db.on_commit(lambda: setattr(version, "due", due))
        keep = {"all": MOST_MISSED, "latest": 1, "none": int(work.now - times[-1] <= ON_TIME)}
        missed = times[: max(len(times) - keep[trigger.catch_up], 0)]
        if missed:
            work.emit(
                "flow.missed", f"flows/{version.flow}", times=len(missed), first=iso_time(missed[0])
            )
        if missed and trigger.catch_up == "all":
            why = f"{len(missed):,} times got no run: a Flow catches up on {MOST_MISSED} at most."
            error = {"code": "limit", "message": why}
            await start(work, version, "cron", {"time": iso_time(missed[0])}, None, error)
        for time in times[len(missed) :]:
            await start(work, version, "cron", {"time": iso_time(time)}, f"cron {time}")


def _outcome(space: "Space", event: Event) -> tuple[bool, object] | None:
    """Whether the hold or errand that the event ends succeeded, and its result or error."""
    data, errands = _told(event)["data"], space.flows.errands.values()
    if event.type in HOLDS_DONE:
        return True, data.get("result", {})
    if any(event.type in errand.done for errand in errands):
        return True, data
    if event.type in HOLDS_FAILED or any(event.type in errand.failed for errand in errands):
        code, why = event.type.partition(".")[2], data.get("note") or data.get("reason")
        return False, {"code": code, "message": f"It was {code}{f': {why}' if why else '.'}"}
    return None


def _told(event: Event) -> JsonObject:
    data = {name: value for name, value in (event.data or {}).items() if name != "salt"}
    return {
        "type": event.type,
        "resource": event.resource,
        "time": iso_time(event.time),
        "data": data,
    }


async def _may_see(space: "Space", work: Work, chain: Chain, event: Event) -> bool:
    """Its data are its attributes. It is shown whole, so a grant for some fields is not enough."""
    if need := space.events[event.type].need:
        return space.flows.may(chain, await need(work, event))
    return space.flows.may(chain, Need(Kind.READ, event.resource, event.data or {}, "*"))
