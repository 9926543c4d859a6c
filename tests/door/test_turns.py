from concurrent.futures import ThreadPoolExecutor

from tests.harness.space import LocalSpace
from vyre_door import turns
from vyre_kernel.contract import Args, Call, Gateway, JsonObject, Kind, Module

module = Module("outer", services={Gateway})


@module.tool(kind=Kind.READ, resource="outer", internal=True)
async def inner(call: Call, args: Args) -> JsonObject:
    """Answer."""
    return {"answered": True}


@module.tool(kind=Kind.READ, resource="outer")
async def ask(call: Call, args: Args) -> JsonObject:
    """Wait for a call that the module makes for the same agent."""
    return (await call.use(Gateway).call(call.chain, "outer.inner", {})).result


def test_an_agents_calls_do_not_shut_out_the_call_that_they_wait_for(tmp_path, monkeypatch):
    monkeypatch.setattr(turns, "_LONGEST_SECONDS", 3600)
    monkeypatch.setattr(turns.limits, "CALLS_AT_ONCE", 1)
    with LocalSpace(tmp_path / "home", module) as local, ThreadPoolExecutor(8) as pool:
        agent = local.set_up().add_agent(tools=["outer.ask"])
        assert (
            list(pool.map(lambda _: agent.call("outer.ask"), range(8))) == [{"answered": True}] * 8
        )
