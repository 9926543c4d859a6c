"""Merges the work that has passed into its project."""

from vyre_kernel.contract import Chain, Conflict, Gateway, Reply, Row, Work, from_json
from vyre_modules.tasks import access, moves, runs
from vyre_modules.tasks.calling import at_once


async def merge(gateway: Gateway, task: Row) -> None:
    async def finish(theirs: Work, reply: Reply | None = None) -> None:
        work, merged = gateway.within(theirs, Chain(())), reply and reply.result
        now = await access.row_of(work, task["id"])
        await moves.move(work, now, "done", {"commit": merged["commit"]} if merged else {})

    run = await gateway.work(writable=False).db.row(runs.EARLIER_WORK, task["id"])
    # What an agent left unfinished, or had taken from it, is not the work that has passed.
    passed = run and (access.is_agent(task["assignee"]) or run["outcome"] == "handed_on")
    if run is None or not passed or run["workspace"] is None:
        async with gateway.work() as work:
            await finish(work)
        return
    # Whoever asked for the merge is in its chain, so the rules for them apply.
    people = access.people_in(from_json(run["chain"]))
    chain = Chain(tuple(access.joined(from_json(task["asked"]), people.links)))
    wanted = {"workspace": run["workspace"], "message": task["title"]}
    try:
        await at_once(gateway, chain, "workspaces.merge", wanted, finish)
    except Conflict as conflict:
        async with gateway.work() as work:
            if "no commit yet" in str(conflict):  # The project is empty, and so is the work.
                await finish(work)
            elif access.is_agent(task["assignee"]):
                why = f"The work could not be merged. {conflict}"
                await moves.send_back(work, task, why, counted=True)
            else:
                raise


async def give_up(gateway: Gateway, task: Row, why: str) -> None:
    async with gateway.work() as work:
        await moves.stick(work, task["id"], f"The work could not be merged. {why}")
