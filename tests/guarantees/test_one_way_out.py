"""A module that reaches for more than it was given. Permits are used, but nothing connects."""

import pytest

from tests.harness.space import LocalSpace
from vyre_kernel.contract import Args, Call, Content, Egress, JsonObject, Kind, Module, Route

module = Module("out", services={Egress})
ROUTE = Route(host="127.0.0.1", port=1)


class Way(Args):
    way: str


class Act(Content):
    way: str


async def prepare(call: Call, args: Way) -> Act:
    if args.way == "while preparing":
        call.use(Egress).for_act(call)
    channels = {"out/channel": ROUTE} if args.way == "open" else None
    return Act(title="Act", route=ROUTE, way=args.way, channels=channels)


@module.tool(kind=Kind.SEND, resource="out", prepare=prepare)
async def send(call: Call, act: Act) -> JsonObject:
    """Use the hold's permit."""
    permit = call.use(Egress).for_act(call)
    if act.way == "second permit":
        permit = call.use(Egress).for_act(call)
    permit.fill("{{vault:unsigned}}" if act.way == "unsigned secret" else "")
    permit.use(
        "localhost" if act.way == "other host" else ROUTE.host, 1 + (act.way == "other port")
    )
    if act.way == "twice":
        permit.use(ROUTE.host, 1)
    return {}


@module.tool(kind=Kind.ADMIN, resource="out", prepare=prepare)
async def open_(call: Call, act: Act) -> JsonObject:
    """Open the channel."""
    return {}


@module.tool(kind=Kind.READ, resource="out")
async def read(call: Call, args: Way) -> JsonObject:
    """Use the channel."""
    egress = call.use(Egress)
    call.route = ROUTE
    permit = egress.for_act(call) if args.way else await egress.for_channel(call, "out/channel")
    permit.use(ROUTE.host, 1)
    return {"uncommitted events": len(call.db.entries)}


@pytest.fixture(scope="module")
def owner(tmp_path_factory):
    with LocalSpace(tmp_path_factory.mktemp("out"), module) as space:
        yield space.set_up()


def test_one_way_out_a_signed_act_reaches_its_route(owner):
    assert owner.do("out.send", way="plain") == {}


@pytest.mark.parametrize(
    "way", ["second permit", "unsigned secret", "other host", "other port", "twice", "open"]
)
def test_one_way_out_a_signed_act_gets_nothing_more(owner, way):
    assert owner.approve(owner.ask("out.send", way=way))["error"]["code"] in (
        "upstream",
        "not_found",
    )


def test_one_way_out_no_permit_comes_before_a_signature(owner):
    assert owner.error("out.send", way="while preparing")["code"] == "not_found"
    assert owner.error("out.read", way="as an act")["code"] == "not_found"
    held = owner.ask("out.open", way="open")
    assert owner.error("out.read", way="")["code"] == "not_found"
    owner.approve(held)
    assert owner.call("out.read", way="") == {"uncommitted events": 0}
