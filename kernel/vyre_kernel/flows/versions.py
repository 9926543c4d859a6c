"""The versions of Flows that people have turned on. Each acts under a link of its own."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TYPE_CHECKING

import msgspec

from vyre_kernel.call import Call
from vyre_kernel.chain import Chain
from vyre_kernel.errors import NotFound
from vyre_kernel.flows.checking import Check
from vyre_kernel.flows.definition import Plan, Trigger
from vyre_kernel.flows.reading import Source
from vyre_kernel.grants import Grant
from vyre_kernel.identity import Principal
from vyre_kernel.kinds import Kind
from vyre_kernel.store import Row
from vyre_kernel.transaction import Work
from vyre_kernel.values import JsonObject, from_json, new_id, to_json
from vyre_proof import digests

if TYPE_CHECKING:
    from vyre_kernel.space import Space


class Pins(msgspec.Struct, frozen=True):
    """What a version was given when it was signed."""

    number: int
    tools: list[str]
    events: list[str]
    names: dict[str, dict[str, dict[str, str]]]  # By errand, field and name: the id that it means.


@dataclass
class Version:
    link: str
    flow: str
    person: str
    hash: str
    texts: JsonObject
    pins: Pins
    due: int | None  # When its schedule next starts a run.
    refused: int = 0  # Deliveries with a bad signature since the daemon started.

    @cached_property
    def plan(self) -> Plan:
        return plan_from(self.texts)

    @property
    def trigger(self) -> Trigger:
        return self.plan.definition.trigger

    @property
    def chain(self) -> Chain:
        return Chain((self.person, self.link))


def plan_from(texts: JsonObject) -> Plan:
    flows = {name: plan_from(inner) for name, inner in texts["flows"].items()}
    return Plan(text=texts["text"], definition=Source(texts["text"]).definition, flows=flows)


def hash_of(plan: Plan) -> str:
    return digests.digest(digests.canonical(plan.texts()))


def _version(row: Row) -> Version:
    texts, pins = from_json(row["texts"]), msgspec.json.decode(row["pins"], type=Pins)
    return Version(row["link"], row["flow"], row["person"], row["hash"], texts, pins, row["due"])


class Versions:
    def __init__(self, space: "Space") -> None:
        self._space = space
        self.by_link: dict[str, Version] = {}  # Earlier ones too: their runs go on.
        self.live: dict[str, Version] = {}  # By the id of their Flow.

    async def load(self) -> None:
        for row in await self._space.store.read("SELECT * FROM flow_versions"):
            self._remember(row)

    async def turn_on(
        self,
        call: Call,
        flow: str,
        checked: Check,
        more: Iterable[str] = (),
        names: dict[str, dict[str, dict[str, str]]] | None = None,
        number: int = 1,
        agents: JsonObject | None = None,
    ) -> str:
        """Gives the new version's link. `more` names tools that its errands need it to have.

        `agents` is kept with the link, for whoever sets them to work under it.
        """
        checked.require_sound()
        pins = Pins(number, sorted({*checked.tools, *more}), sorted(checked.events), names or {})
        space, plan = self._space, checked.plan
        if call.hold is None or call.tool.kind is not Kind.ADMIN:
            raise NotFound("only a signed admin act turns a Flow on")
        link, person, trigger = new_id("flow:"), call.chain.person, plan.definition.trigger
        await self.turn_off(call, flow)
        details = {"flow": flow, "agents": agents or {}}
        named = Principal(link, plan.definition.name, person, (), details, call.now)
        await space.identity.save(call, named)
        await space.tool_lists.extend(call, link, space.tool_lists.resolve(pins.tools))
        for resource in {space.events[kind].resource for kind in checked.events}:
            await space.access.grant(call, Grant(new_id("g_"), link, frozenset({"read"}), resource))
        (row,) = await call.db.execute(
            "INSERT INTO flow_versions VALUES (?, ?, ?, ?, ?, ?, 1, ?, ?, 0) RETURNING *",
            *(link, flow, person, hash_of(plan), to_json(plan.texts()), to_json(pins)),
            *(trigger.next_after(call.now) if trigger.cron else None, call.now),
        )
        call.emit("flow.turned_on", f"flows/{flow}", name=named.name, hash=row["hash"])
        call.db.on_commit(partial(self._remember, row))
        space.flows.announce(call, flow)
        return link

    async def turn_off(self, work: Work, flow: str) -> None:
        """No further run starts. Those under way go on."""
        off = "UPDATE flow_versions SET live = 0, due = NULL WHERE flow = ? AND live RETURNING hash"
        for (signed,) in await work.db.execute(off, flow):
            work.emit("flow.turned_off", f"flows/{flow}", hash=signed)
            work.db.on_commit(partial(self.live.pop, flow, None))
            work.db.anchored = True
            self._space.flows.announce(work, flow)

    async def current(self, work: Work, flow: str) -> Version | None:
        """The version that is on, as this transaction sees it. Memory may be a commit behind."""
        row = await work.db.row("SELECT * FROM flow_versions WHERE flow = ? AND live", flow)
        return (self.by_link.get(row["link"]) or _version(row)) if row else None

    async def remove(self, work: Work, flow: str) -> None:
        """Ends every version, which cancels their runs. Pruning then erases them."""
        removed = "UPDATE flow_versions SET removed = 1 WHERE flow = ? RETURNING link"
        for (link,) in await work.db.execute(removed, flow):
            await self._space.identity.revoke(work, link)

    def _remember(self, row: Row) -> None:
        version = _version(row)
        self.by_link[version.link] = version
        if row["live"]:
            self.live[version.flow] = version
        self._space.flows.follow(version)
