"""The tools that define and change types."""

from collections.abc import Sequence
from typing import Annotated, Any

from msgspec.structs import replace
from pydantic import Field

from vyre_kernel.contract import (
    SHARE,
    Access,
    Args,
    Call,
    Conflict,
    Grant,
    Invalid,
    JsonObject,
    Kind,
    Need,
    new_id,
)
from vyre_modules.records import catalog, converting, fields
from vyre_modules.records.catalog import RecordType
from vyre_modules.records.fields import Column, FieldKind
from vyre_modules.records.manifest import (
    CHOICES,
    FIELDS,
    NEW_TYPES,
    RECORDS,
    Name,
    OneType,
    module,
)
from vyre_modules.records.reading import TypeView, type_view
from vyre_modules.records.table import Table


class FieldTerms(Args):
    required: bool | None = None
    unique: bool | None = None
    choices: Annotated[list[Name], Field(max_length=CHOICES)] | None = None
    """What a choice can be."""
    currency: Annotated[str, Field(max_length=3)] | None = None
    """For money: an ISO 4217 code, such as USD."""
    to: Name | None = None
    """For a link: the name or id of the type that it points to."""


class NewField(FieldTerms):
    name: Name
    kind: FieldKind = "text"


def sound(field: Column, others: Sequence[Column], place: str) -> Column:
    """The field with only what its kind uses, if it can stand beside the others."""
    names = {
        name for one in others if not one.removed for name in (one.key, fields.key_of(one.name))
    }
    if not field.key:
        raise Invalid(f"{place}name: needs a letter or a digit")
    if not field.removed and names & {field.key, fields.key_of(field.name)}:
        raise Invalid(f"{place}name: there is already a field called {field.name}")
    if len(others) >= FIELDS:
        raise Invalid(f"A type has at most {FIELDS} fields, with those that were removed.")
    if field.kind == "sealed" and field.unique:
        raise Invalid(f"{place}unique: not for a sealed field, as it would confirm guesses")
    if field.kind == "link" and not field.to:
        raise Invalid(f"{place}to: a link needs the type that it points to")
    choices = tuple({choice.casefold(): choice for choice in field.choices}.values())
    if field.kind == "choice" and not choices:
        raise Invalid(f"{place}choices: a choice needs at least one")
    try:
        if field.kind == "money":
            fields.decimals(field.currency)
    except ValueError as error:
        raise Invalid(f"{place}currency: {error}") from None
    return replace(
        field,
        choices=choices if field.kind == "choice" else (),
        currency=field.currency if field.kind == "money" else "",
        to=field.to if field.kind == "link" else "",
    )


async def _terms(call: Call, owner: RecordType, given: FieldTerms) -> dict[str, Any]:
    terms = given.model_dump(exclude_none=True, exclude={"type", "field"})
    if given.choices is not None:
        terms["choices"] = tuple(given.choices)
    if given.currency:
        terms["currency"] = given.currency.upper()
    if given.to:
        own = given.to.casefold() == owner.name.casefold()
        terms["to"] = owner.id if own else (await Table.open(call, given.to)).type.id
    return terms


async def _extended(call: Call, owner: RecordType, new: NewField, place: str) -> RecordType:
    terms = await _terms(call, owner, new)
    field = Column(f"f{len(owner.columns) + 1}", fields.key_of(new.name), **terms)
    return owner._replace(columns=(*owner.columns, sound(field, owner.columns, place)))


async def require_free(call: Call, name: str, own: str = "") -> None:
    for other in await catalog.every(call):
        if other.id != own and name.casefold() in (other.name.casefold(), other.id):
            raise Conflict(f"name: there is already a type called {name}")


async def hand_over(call: Call, made: RecordType) -> None:
    """Lets a member manage the type that they made."""
    access, person = call.use(Access), call.chain.person
    if not access.policy.reaches(person, Kind.ADMIN, made.resource):
        actions = frozenset(kind.value for kind in Kind)
        await access.grant(call, Grant(new_id(SHARE), person, actions, made.resource))
    call.emit("record_type.added", made.resource, name=made.name)


class NewType(Args):
    name: Name
    fields: Annotated[list[NewField], Field(min_length=1, max_length=FIELDS)]
    """The first text field gives each record its title."""


@module.tool(kind=Kind.WRITE, resource=NEW_TYPES)
async def define(call: Call, args: NewType) -> JsonObject:
    """Define a new type of record. Only you, owners and admins see it until it is shared."""
    await require_free(call, args.name)
    made = RecordType(catalog.new_type_id(), args.name, 1, ())
    for index, field in enumerate(args.fields):
        made = await _extended(call, made, field, f"fields[{index}].")
    await catalog.create(call, made)
    await hand_over(call, made)
    return {"id": made.id, "keys": [field.key for field in made.fields]}


async def managed(call: Call, args: OneType) -> Sequence[Need]:
    kind = (await Table.open(call, args.type)).type
    reads = [Need(Kind.READ, kind.resource, field=field.id) for field in kind.fields]
    return [Need(Kind.ADMIN, kind.resource), *reads]


async def at_rest(call: Call, named: str) -> RecordType:
    kind = await catalog.find(call, named)
    if await call.db.row("SELECT 1 FROM record_imports WHERE type = ?", kind.id):
        raise Conflict(f"A file is being imported into {kind.name}. Try again when it is done.")
    return kind


async def _save(call: Call, changed: RecordType) -> TypeView:
    changed = changed._replace(version=changed.version + 1)
    await catalog.save(call, changed)
    call.emit("record_type.changed", changed.resource, name=changed.name)
    return type_view(Table(call, changed))


class Renaming(OneType):
    name: Name


@module.tool(kind=Kind.WRITE, resource=RECORDS, needs=managed, person_only=True)
async def rename_type(call: Call, args: Renaming) -> TypeView:
    """Give a type another name."""
    kind = await at_rest(call, args.type)
    await require_free(call, args.name, kind.id)
    return await _save(call, kind._replace(name=args.name))


class AddedField(NewField, OneType):
    pass


@module.tool(kind=Kind.WRITE, resource=RECORDS, needs=managed, person_only=True)
async def add_field(call: Call, args: AddedField) -> TypeView:
    """Add a field to a type."""
    kind = await _extended(call, await at_rest(call, args.type), args, "")
    await catalog.add_column(call, kind, kind.columns[-1])
    await converting.check(Table(call, kind), kind.columns[-1])
    return await _save(call, kind)


class FieldChange(FieldTerms, OneType):
    field: Name
    """Its key, which stays the same when the field is renamed."""
    name: Name | None = None
    kind: FieldKind | None = None
    removed: bool | None = None
    """A removed field keeps its values out of sight. False brings it back."""


@module.tool(kind=Kind.WRITE, resource=RECORDS, needs=managed, person_only=True)
async def change_field(call: Call, args: FieldChange) -> TypeView:
    """Change, remove or bring back a field. A change that would lose a value is refused."""
    kind = await at_rest(call, args.type)
    table = Table(call, kind)
    removed = (one for one in reversed(kind.columns) if one.removed and one.key == args.field)
    old = (args.removed is False and next(removed, None)) or table.field(args.field, "field")
    new = replace(old, **await _terms(call, kind, args))
    if new.kind == "choice" and not new.choices and old.kind != "sealed":
        new = replace(new, choices=await converting.values_as_choices(table, old))
    new = sound(new, [one for one in kind.columns if one != old], "")
    changed = kind._replace(columns=tuple(new if one == old else one for one in kind.columns))
    if not changed.fields:
        raise Invalid("removed: a type needs at least one field")
    if (old.kind, old.currency, old.to) != (new.kind, new.currency, new.to) or (
        set(old.choices) - set(new.choices)
    ):
        await converting.convert(table, old, new)
        await catalog.index_again(call, changed)
    if not new.removed:
        await converting.check(table, new)
    return await _save(call, changed)
