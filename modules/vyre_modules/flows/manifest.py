"""What the flows module stores and uses, and who reaches a Flow."""

from collections.abc import Sequence
from typing import Annotated

from pydantic import Field

from vyre_kernel.contract import (
    SELF,
    About,
    Access,
    Args,
    Call,
    Flows,
    Id,
    Identity,
    Kind,
    Module,
    Need,
    NotFound,
    Row,
    Toolbox,
    ToolLists,
    roles,
)

module = Module(
    "flows",
    services={About, Access, Flows, Identity, Toolbox, ToolLists},
    calls={"connections.list", "tasks.needs"},
    wording={
        "flow.saved": "{who} saved version {version} of the Flow {name}.",
        "flow.turned_on": "{who} turned the Flow {name} on.",
        "flow.turned_off": "{who} turned a Flow off.",
        "flow.missed": "A Flow missed {times} of its times while Vyre was stopped.",
        "run.cancelling": "{who} cancelled a run.",
        "question.answered": "{who} answered a Flow's question.",
        "flow.removed": "{who} removed the Flow {name}.",
        "flow.added": "{who} signed a version of the Flow {name}.",
        "flow.revoked": "A version of the Flow {name} lost its authority.",
        "question.withdrawn": "A Flow's question was withdrawn.",
        "webhook.added": "{who} made the webhook {name}.",
        "webhook.revoked": "{who} ended the webhook {name}.",
    },
    migrations=[
        """
        CREATE TABLE flows (
            id TEXT PRIMARY KEY, person TEXT NOT NULL, name TEXT NOT NULL,
            description TEXT NOT NULL, newest INTEGER NOT NULL, UNIQUE (person, name)
        );
        CREATE TABLE flow_drafts (
            flow TEXT NOT NULL, number INTEGER NOT NULL, author TEXT NOT NULL,
            saved INTEGER NOT NULL, signed INTEGER, text TEXT NOT NULL, PRIMARY KEY (flow, number)
        );
        CREATE TABLE flow_questions (
            id TEXT PRIMARY KEY, flow TEXT NOT NULL, version TEXT NOT NULL, asker TEXT NOT NULL,
            person TEXT NOT NULL, asked INTEGER NOT NULL, question TEXT NOT NULL,
            choices BLOB NOT NULL
        );
        CREATE INDEX flow_questions_by_person ON flow_questions (person, asked);
        """
    ],
)

FLOWS = "flows"  # Beneath it: a Flow's id. Its person has a grant for that.
OWN = "flows/own"  # Having Flows at all.
QUESTIONS = "questions"

module.allow([roles.MEMBER], [Kind.READ, Kind.WRITE, Kind.ADMIN], OWN)
module.allow(roles.RESTRICTED, [Kind.READ], QUESTIONS, person=SELF)
module.allow([roles.MEMBER, roles.GUEST], [Kind.WRITE], QUESTIONS, person=SELF)

Number = Annotated[int, Field(ge=0, le=10**9)]


class OneFlow(Args):
    flow: Id
    """The name of one of your Flows, or the id of any."""


class OneVersion(OneFlow):
    version: Number | None = None
    """By default the newest."""


async def find(call: Call, flow: str) -> Row:
    named = "SELECT * FROM flows WHERE id = ?1 OR (person = ?2 AND name = ?1)"
    if (row := await call.db.row(named, flow, call.chain.person)) is None:
        raise NotFound("no such Flow")
    return row


def is_given(call: Call, kind: Kind, flow: str) -> bool:
    """Whether it is the own of every person in the chain, or shared with them.

    A role is not enough, even an owner's: a run acts as the Flow's person and holds what they read.
    """
    policy = call.use(Access).policy
    return all(
        any(
            not grant.expires or grant.expires > call.now
            for subject in policy.subjects.get(person, ())
            if not subject.startswith("role:")
            for grant in policy.index.get((subject, kind), {}).get(f"{FLOWS}/{flow}", ())
        )
        for person in call.chain.links
        if person.startswith("person:")
    )


def needs_for_runs(call: Call, flow: str) -> Sequence[Need]:
    if not is_given(call, call.tool.kind, flow):
        raise NotFound("the Flow is neither theirs nor shared with them")
    return [Need(call.tool.kind, f"{FLOWS}/{flow}")]


async def the_flow(call: Call, args: OneFlow) -> Sequence[Need]:
    return [Need(call.tool.kind, f"{FLOWS}/{(await find(call, args.flow))['id']}")]


async def its_runs(call: Call, args: OneFlow) -> Sequence[Need]:
    return needs_for_runs(call, (await find(call, args.flow))["id"])


async def draft_of(call: Call, flow: Row, number: int | None) -> Row:
    """By default the newest."""
    one = "SELECT * FROM flow_drafts WHERE flow = ? AND number = ?"
    if (row := await call.db.row(one, flow["id"], number or flow["newest"])) is None:
        raise NotFound("no such version")
    return row


def name_of(call: Call, link: str) -> str:
    return call.use(Identity).describe([link])[0]["name"]
