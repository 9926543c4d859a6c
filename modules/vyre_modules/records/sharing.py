"""Shares that reach a type, some of its rows, and some of its fields."""

from collections.abc import Sequence
from typing import Annotated, Literal

from pydantic import Field

from vyre_kernel.contract import (
    SELF,
    SHARE,
    Access,
    Args,
    Call,
    Conflict,
    Content,
    Grant,
    Id,
    Identity,
    Invalid,
    JsonObject,
    Kind,
    Need,
    NotFound,
    Principal,
    iso_time,
    limits,
    new_id,
    roles,
)
from vyre_modules.records import fields
from vyre_modules.records.manifest import FIELDS, RECORDS, Name, OneType, module
from vyre_modules.records.shaping import managed
from vyre_modules.records.table import Table

_LEVELS = {
    "view": frozenset({Kind.READ.value}),
    "edit": frozenset({Kind.READ.value, Kind.WRITE.value}),
    "manage": frozenset(kind.value for kind in Kind),
}


class NewShare(OneType):
    to: Id
    """The id of a person, group or agent. An agent then reaches only what is shared with it."""
    access: Literal["view", "edit", "manage"] = "view"
    """`manage` also changes the type, shares it and erases."""
    record: Id | None = None
    """Only this record."""
    where: Annotated[dict[Name, Name], Field(max_length=5)] = {}
    """Only records with these values, in choice, email or link fields."""
    own: bool = False
    """Only records that the person added."""
    fields: Annotated[list[Name], Field(min_length=1, max_length=FIELDS)] | None = None
    """Only these fields."""
    days: Annotated[int, Field(ge=1, le=366)] | None = None


class Sharing(Content):
    name: str
    records: str
    fields: str
    lasts: str
    share: NewShare
    type_version: int


def _may_confine(call: Call, agent: Principal) -> bool:
    return call.may(Need(Kind.ADMIN, "keys", {"person": agent.person}))


async def _recipient(call: Call, args: NewShare) -> Principal:
    kind = args.to.partition(":")[0]
    known = (
        await call.use(Identity).stored(call, kind) if kind in ("person", "group", "agent") else {}
    )
    if (found := known.get(args.to)) is None:
        raise NotFound("no such person, group or agent")
    subjects = call.use(Access).policy.subjects.get(found.id, ())
    if roles.AUDITOR in subjects and args.access != "view":
        raise Invalid("access: an auditor only views")
    if (roles.GUEST in subjects or kind == "agent") and args.access == "manage":
        raise Invalid("access: a guest or an agent cannot manage")
    if kind == "agent" and args.own:
        raise Invalid("own: records belong to people, so share them with the agent's person")
    if kind == "agent" and not _may_confine(call, found):
        raise NotFound("the agent is not the caller's to confine")
    return found


async def _grant(table: Table, args: NewShare) -> Grant:
    call, resource = table.call, table.type.resource
    if args.access == "manage" and (args.record or args.where or args.own or args.fields):
        raise Invalid("access: `manage` is for a whole type")
    if args.record:
        if (await Table.holding(call, args.record))[0].type.id != table.type.id:
            raise NotFound("the record is of another type")
        resource += f"/{args.record}"
    conditions: dict[str, str | int] = {"creator": SELF} if args.own else {}
    for named, given in args.where.items():
        field = table.field(named, "where")
        try:
            if field.kind not in fields.GRANTED_BY or given == SELF:
                raise ValueError("must be a value of a choice, email or link field")
            conditions[field.id] = str(fields.store(field, given))
        except ValueError as error:
            raise Invalid(f"where.{field.key}: {error}") from None
    mask = frozenset(table.field(named, "fields").id for named in args.fields or ())
    return Grant(
        *(new_id(SHARE), args.to, _LEVELS[args.access], resource),
        conditions=conditions,
        fields=mask or None,
        expires=call.now + args.days * limits.DAY if args.days else None,
    )


def _in_words(table: Table, grant: Grant) -> dict[str, str]:
    names = {field.id: field.name for field in table.type.columns}
    terms = [
        "they added it" if name == "creator" else f"{names.get(name, name)} is {value}"
        for name, value in grant.conditions.items()
    ]
    record = grant.resource.removeprefix(table.type.resource).lstrip("/")
    rows = f"The record {record}" if record else "Every record"
    shown = [name for column, name in names.items() if column in (grant.fields or ())]
    return {
        "records": f"{rows} where {' and '.join(terms)}" if terms else rows,
        "fields": ", ".join(shown) or "Every field",
    }


async def _what_is_given(call: Call, args: NewShare) -> Sequence[Need]:
    needs = await managed(call, args)
    return [*needs, *(Need(action, needs[0].resource) for action in sorted(_LEVELS[args.access]))]


async def _prepare(call: Call, args: NewShare) -> Sharing:
    table, name = await Table.open(call, args.type), (await _recipient(call, args)).name
    words = _in_words(table, await _grant(table, args))
    return Sharing(
        title=f"Let {name} {args.access} {table.type.name}",
        name=name,
        records=words["records"],
        fields=words["fields"],
        lasts=f"{args.days} days" if args.days else "Until it is taken back",
        share=args.model_copy(update={"type": table.type.id}),
        type_version=table.type.version,
    )


@module.tool(kind=Kind.ADMIN, resource=RECORDS, needs=_what_is_given, prepare=_prepare)
async def share(call: Call, content: Sharing) -> JsonObject:
    """Share a type's records with a person, group or agent. Shares add up."""
    table, access = await Table.open(call, content.share.type), call.use(Access)
    if table.type.version != content.type_version:
        raise Conflict("The type has changed since this was asked.")
    recipient, grant = await _recipient(call, content.share), await _grant(table, content.share)
    if recipient.id.startswith("agent:"):
        blanket = "SELECT id FROM grants WHERE subject = ? AND resource = ?"
        await access.revoke(
            call, [row[0] for row in await call.db.rows(blanket, recipient.id, RECORDS)]
        )
    await access.grant(call, grant)
    return {"id": grant.id}


@module.tool(kind=Kind.READ, resource=RECORDS, needs=managed, person_only=True)
async def shares(call: Call, args: OneType) -> JsonObject:
    """List who has been given which of a type's records."""
    table, policy = await Table.open(call, args.type), call.use(Access).policy
    # Every type's id has one length, and "0" sorts right after "/".
    under = "SELECT id FROM grants WHERE resource >= ?1 AND resource < ?1 || '0' ORDER BY rowid"
    rows = await call.db.rows(under, table.type.resource)
    views = [
        {
            "id": grant.id,
            "to": call.use(Identity).describe([grant.subject])[0],
            "access": _level(grant),
            "expires": iso_time(grant.expires),
            **_in_words(table, grant),
        }
        for row in rows
        if (grant := policy.grants.get(row[0]))
        and grant.subject in policy.subjects
        and (grant.expires or call.now + 1) > call.now
    ]
    identity = call.use(Identity)
    agents = (one for one in identity.live("agent") if _may_confine(call, one))
    known = (*identity.live("person"), *identity.live("group"), *agents)
    return {"shares": views, "recipients": {one.id: one.name for one in known}}


def _level(grant: Grant) -> str:
    return [
        level for level, actions in _LEVELS.items() if actions <= grant.actions | _LEVELS["view"]
    ][-1]


class OneShare(Args):
    id: Id


async def _the_share(call: Call, args: OneShare) -> Sequence[Need]:
    grant = call.use(Access).policy.grants.get(args.id)
    if not (grant and args.id.startswith(SHARE) and grant.resource.startswith(f"{RECORDS}/")):
        raise NotFound("no such share")
    return [Need(Kind.ADMIN, grant.resource)]


@module.tool(kind=Kind.WRITE, resource=RECORDS, needs=_the_share, person_only=True)
async def unshare(call: Call, args: OneShare) -> JsonObject:
    """Take a share of records back, at once."""
    await call.use(Access).revoke(call, [args.id])
    return {}
