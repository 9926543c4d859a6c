"""Adding, listing and removing rules."""

from collections.abc import AsyncIterator
from functools import partial

from typing_extensions import TypedDict

from vyre_kernel.contract import (
    Access,
    Args,
    Call,
    Conflict,
    Content,
    Identity,
    Invalid,
    Jobs,
    JsonObject,
    Kind,
    Limit,
    ModuleWork,
    NotFound,
    Row,
    Rules,
    Toolbox,
    iso_time,
    limits,
    new_id,
    roles,
    to_json,
)
from vyre_modules.rules.book import BEYOND_RULES, Book, Rule
from vyre_modules.rules.manifest import module
from vyre_modules.rules.terms import AGENTS, RuleName, Terms, matches

MOST_RULES = 500
NOTICE_HOURS = 72

_CLASSES = {
    AGENTS: "an agent or Flow",
    roles.OWNER: "an owner",
    roles.ADMIN: "an admin",
    roles.MEMBER: "a member",
    roles.GUEST: "a guest",
    roles.AUDITOR: "an auditor",
}


def _rule(row: Row) -> Rule:
    return Rule(row["id"], Terms.model_validate_json(row["terms"]))


@module.lifespan
async def _book(work: ModuleWork) -> AsyncIterator[Book]:
    book = Book(work.use(Rules), work.use(Identity))
    for row in await work.db.rows("SELECT * FROM rules ORDER BY created"):
        book.add(_rule(row))
    yield book


def _sentence(call: Call, terms: Terms) -> str:
    known = call.use(Identity).principals
    return terms.sentence(lambda link: _CLASSES.get(link) or known[link].name)


async def _require_owner(call: Call, act: str) -> None:
    people = await call.use(Identity).stored(call, "person")
    if roles.OWNER not in people[call.chain.person].roles:
        raise Conflict(f"Only an owner can {act}.")


def _check_tools(call: Call, terms: Terms) -> None:
    """A rule that covers nothing is a typing mistake, and would give a false sense of safety."""
    tools = [tool for tool in call.use(Toolbox).by_name.values() if not tool.internal]
    for pattern in terms.tools:
        named = [tool for tool in tools if matches(pattern, tool)]
        if not named:
            raise Invalid(f"tools: there is no tool {pattern}. See `vyre tools`.")
        if all(tool.name in BEYOND_RULES and tool.for_people for tool in named):
            raise Invalid(
                f"tools: no rule applies to {pattern}, which people need to stay in control."
            )
        if pattern != "*" and not any(map(terms.covers, named)):
            kinds = " or ".join(sorted({tool.kind.value for tool in named}))
            raise Invalid(f"kinds: to cover {pattern}, name {kinds}.")


def _check_people(call: Call, terms: Terms) -> None:
    identity = call.use(Identity)
    known = {one.id for kind in ("person", "group") for one in identity.live(kind)}
    if unknown := set(terms.who) - known - _CLASSES.keys():
        raise Invalid(f"who: {min(unknown)} is no person, group or role, nor `agents`.")
    if unknown := set(terms.approvers) - known:
        raise Invalid(f"approvers: {min(unknown)} is no person or group.")
    if (able := len(call.use(Book).signers(terms))) < terms.signatures:
        whom = "of the approvers" if terms.approvers else "owner or admin"
        raise Invalid(
            f"signatures: {terms.signatures} are needed, but only {able} {whom} can sign."
        )


async def _check(call: Call, terms: Terms) -> None:
    if Kind.ADMIN in terms.kinds:
        await _require_owner(call, "make a rule about admin acts")
    _check_tools(call, terms)
    _check_people(call, terms)
    names = [row[0].casefold() for row in await call.db.rows("SELECT name FROM rules")]
    if terms.name.casefold() in names:
        raise Conflict("name: another rule has that name.")
    if len(names) >= MOST_RULES:
        raise Limit(f"There are {MOST_RULES} rules, which is the limit. Remove one.")


class NewRule(Content):
    says: str
    rule: Terms


async def _prepare_add(call: Call, args: Terms) -> NewRule:
    await _check(call, args)
    return NewRule(title=f"Add the rule {args.name}", says=_sentence(call, args), rule=args)


@module.tool(kind=Kind.ADMIN, resource="rules", prepare=_prepare_add, card="rule")
async def add(call: Call, content: NewRule) -> JsonObject:
    """Add a rule. It refuses calls, makes them ask, names who must sign, or limits them."""
    await _check(call, content.rule)
    rule = Rule(new_id("r_"), content.rule)
    await call.db.execute(
        "INSERT INTO rules VALUES (?, ?, ?, ?, ?, NULL, NULL)",
        *(rule.id, rule.terms.name, to_json(rule.terms.model_dump()), call.chain.person, call.now),
    )
    call.emit("rule.added", f"rules/{rule.id}", name=rule.terms.name, says=content.says)
    call.db.on_commit(partial(call.use(Book).add, rule))
    call.use(Access).narrow(call)
    return {"id": rule.id}


class RuleView(TypedDict):
    id: str
    name: str
    says: str
    terms: JsonObject
    author: str
    created: str
    used: dict[str, int]  # In this period: by the team or, if each person has their own, by you.
    short_of_signers: bool
    ends: str | None
    ended_by: str | None


class Listing(TypedDict):
    rules: list[RuleView]


def _view(call: Call, row: Row) -> RuleView:
    rule, known = _rule(row), call.use(Identity).principals
    terms, ending = rule.terms, row["ends"] and row["ends"] > call.now
    readings = call.use(Access).policy.after_spending(rule.meter(call.chain.person), 0, call.now)
    return {
        "id": rule.id,
        "name": terms.name,
        "says": _sentence(call, terms),
        "terms": terms.model_dump(exclude_defaults=True),
        "author": known[row["author"]].name,
        "created": iso_time(row["created"]),
        # A reading counts the call that would come next.
        "used": {meter: total - (meter == "rate") for meter, _, total in readings},
        "short_of_signers": len(call.use(Book).signers(terms)) < terms.signatures,
        "ends": iso_time(row["ends"]) if ending else None,
        "ended_by": known[row["ender"]].name if ending else None,
    }


@module.tool(kind=Kind.READ, resource="rules", person_only=True)
async def list_(call: Call, args: Args) -> Listing:
    """List the rules, each in words, with how much of its limit is used."""
    rows = await call.db.rows("SELECT * FROM rules ORDER BY name")
    return {"rules": [_view(call, row) for row in rows]}


class OneRule(Args):
    name: RuleName


class Removal(Content, OneRule):
    id: str
    says: str
    notice_hours: int | None = None


async def _find(call: Call, name: str, same_as: str | None = None) -> Rule:
    row = await call.db.row("SELECT * FROM rules WHERE name = ?", name)
    if row is None and same_as is None:
        raise NotFound("no such rule")
    if row is None or same_as not in (None, row["id"]):
        raise Conflict("That rule has been removed already.")
    return _rule(row)


async def _prepare_removal(call: Call, args: OneRule) -> Removal:
    rule_id, terms = await _find(call, args.name)
    if len(call.use(Book).signers(terms)) < terms.signatures:
        raise Conflict(
            "Too few of this rule's approvers are left to sign for its removal. An owner can"
            f" remove it after {NOTICE_HOURS} hours' notice: `vyre rules remove --alone`."
        )
    title = f"Remove the rule {terms.name}"
    return Removal(title=title, name=terms.name, id=rule_id, says=_sentence(call, terms))


@module.tool(kind=Kind.ADMIN, resource="rules", prepare=_prepare_removal, card="rule")
async def remove(call: Call, content: Removal) -> JsonObject:
    """Remove a rule. One that names who must sign needs those same signatures."""
    await _delete(call, await _find(call, content.name, content.id))
    return {}


async def _delete(call: Call, rule: Rule) -> None:
    await call.db.execute("DELETE FROM rules WHERE id = ?", rule.id)
    await call.use(Jobs).cancel(call, rule.id)
    call.emit("rule.removed", f"rules/{rule.id}", name=rule.terms.name)
    call.db.on_commit(partial(call.use(Book).remove, rule.id))


async def _prepare_notice(call: Call, args: OneRule) -> Removal:
    await _require_owner(call, "remove a rule alone")
    rule_id, terms = await _find(call, args.name)
    return Removal(
        title=f"Remove the rule {terms.name} without its approvers",
        name=terms.name,
        id=rule_id,
        says=_sentence(call, terms),
        notice_hours=NOTICE_HOURS,
    )


@module.tool(kind=Kind.ADMIN, resource="rules", prepare=_prepare_notice, card="rule")
async def remove_alone(call: Call, content: Removal) -> JsonObject:
    """As an owner, remove a rule whose approvers cannot sign. The team has 72 hours' notice."""
    await _require_owner(call, "remove a rule alone")
    rule, ends = await _find(call, content.name, content.id), call.now + NOTICE_HOURS * limits.HOUR
    ending = "UPDATE rules SET ender = ?, ends = ? WHERE id = ?"
    await call.db.execute(ending, call.chain.person, ends, rule.id)
    await call.use(Jobs).schedule(
        call, call.chain.lasting, "rules.end", {"name": content.name}, due=ends, key=rule.id
    )
    call.emit("rule.ending", f"rules/{rule.id}", name=content.name, ends=iso_time(ends))
    call.emit("attention.needed", f"rules/{rule.id}", people=call.use(Book).signers(rule.terms))
    return {"ends": iso_time(ends)}


@module.tool(kind=Kind.WRITE, resource="rules", internal=True)
async def end(call: Call, args: OneRule) -> JsonObject:
    """Remove a rule whose notice has run out."""
    await _require_owner(call, "remove a rule alone")
    due = "SELECT * FROM rules WHERE name = ? AND ends <= ?"
    if row := await call.db.row(due, args.name, call.now):
        await _delete(call, _rule(row))
    return {}


@module.tool(kind=Kind.WRITE, resource="rules", person_only=True)
async def keep(call: Call, args: OneRule) -> JsonObject:
    """As an owner, call off a removal that is under notice."""
    await _require_owner(call, "call off a removal")
    rule = await _find(call, args.name)
    await call.db.execute("UPDATE rules SET ender = NULL, ends = NULL WHERE id = ?", rule.id)
    await call.use(Jobs).cancel(call, rule.id)
    call.emit("rule.kept", f"rules/{rule.id}", name=rule.terms.name)
    call.db.anchored = True
    return {}
