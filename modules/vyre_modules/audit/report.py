"""A report for a period: who had access, what changed, and what was approved."""

from collections.abc import AsyncIterator
from functools import cache
from operator import attrgetter
from typing import Literal

from typing_extensions import TypedDict

from vyre_kernel.contract import (
    Call,
    Download,
    Event,
    Identity,
    Kind,
    Log,
    Principal,
    TooLarge,
    from_json,
    iso_time,
    to_json,
)
from vyre_modules.audit import tables
from vyre_modules.audit.filters import Period
from vyre_modules.audit.index import END, Index, Query
from vyre_modules.audit.manifest import LOG, module
from vyre_modules.audit.terms import CHANGE
from vyre_modules.audit.views import LISTED_BYTES, views
from vyre_modules.audit.wording import who

MOST_ROWS = 20_000  # In each part.
_PAGE = 250
_HOLDS = "SELECT id, chain, state, signers FROM holds WHERE id IN (SELECT value FROM json_each(?))"


class Access(TypedDict):
    who: str
    access: str
    resource: str | None  # Of a share.
    since: str
    until: str | None


class Change(TypedDict):
    time: str
    what: str
    event: int


class Approved(TypedDict):
    time: str
    what: str
    asked_by: str
    signed_by: str
    state: str
    request: str


class Report(TypedDict):
    since: str
    until: str
    access: list[Access]
    changes: list[Change]
    approvals: list[Approved]


@module.tool(name="log.report", kind=Kind.READ, resource=LOG, person_only=True)
async def report(call: Call, args: Period) -> Report:
    """Report on a period: who had access, what changed, and what was approved."""
    since, until = args.span()
    until = min(until, call.now + 1)
    changes: list[Change] = []
    async for seqs in _pages(call, Query([[CHANGE]], since, until), bounded=True):
        for event in await views(call, seqs):
            changes.append({"time": event["time"], "what": event["says"], "event": event["seq"]})
    return {
        "since": iso_time(since),
        "until": iso_time(until),
        "access": await _access(call, since, until),
        "changes": changes,
        "approvals": await _approvals(call, since, until),
    }


class Written(Period):
    format: Literal["csv", "markdown"] = "csv"


@module.tool(name="log.report_file", kind=Kind.READ, resource=LOG, person_only=True)
async def report_file(call: Call, args: Written) -> Download:
    """Download the report for a period, as CSV or Markdown."""
    made = await report(call, args)
    parts: tables.Parts = {
        "Who had access": made["access"],
        "What changed": made["changes"],
        "What was approved": made["approvals"],
    }
    if args.format == "csv":
        name, media_type, text = "vyre-report.csv", "text/csv", tables.as_csv(parts)
    else:
        title = f"Vyre report, {made['since']} to {made['until']}"
        name, media_type, text = "vyre-report.md", "text/markdown", tables.as_markdown(title, parts)

    async def chunks() -> AsyncIterator[bytes]:
        yield text.encode()

    return Download(name, media_type, chunks())


async def _pages(call: Call, query: Query, *, bounded: bool) -> AsyncIterator[list[int]]:
    index = call.use(Index)
    if bounded and await index.count(query) > MOST_ROWS:
        raise TooLarge(f"A report's part has at most {MOST_ROWS:,} rows. Choose a shorter period.")
    seqs = await index.find(query)
    for start in range(0, len(seqs), _PAGE):
        yield seqs[start : start + _PAGE]


async def _approvals(call: Call, since: int, until: int) -> list[Approved]:
    describe, log = call.use(Identity).describe, call.use(Log)
    asker = cache(lambda chain: who(describe(from_json(chain))))
    found: list[Approved] = []
    async for seqs in _pages(call, Query([["type hold.approved"]], since, until), bounded=True):
        rows = await log.pick(seqs, LISTED_BYTES)
        events = [Event.read(row["body"], row["data"]) for row in rows]
        ids = [event.resource.removeprefix("holds/") for event in events]
        holds = {hold["id"]: hold for hold in await call.db.rows(_HOLDS, to_json(ids).decode())}
        for row, event, hold in zip(rows, events, map(holds.__getitem__, ids), strict=True):
            # The hold knows only its last round.
            signers = event.data["signers"] if event.data else from_json(hold["signers"])
            found.append(
                {
                    "time": iso_time(event.time),
                    "what": row["title"],
                    "asked_by": asker(hold["chain"]),
                    "signed_by": ", ".join(dict.fromkeys(one["name"] for one in describe(signers))),
                    "state": hold["state"],
                    "request": hold["id"],
                }
            )
    return found


class _Spell(TypedDict):
    """A time during which somebody had a role, a group, a share or a key."""

    who: str
    access: str
    resource: str | None
    since: int
    until: int | None


async def _access(call: Call, since: int, until: int) -> list[Access]:
    known = call.use(Identity).principals
    spells = await _roles_and_shares(call)
    for one in known.values():
        if one.person and (kind := _credential(one)):
            ends = min(filter(None, [one.revoked, one.details.get("expires")]), default=None)
            access = f"{kind} of {known[one.person].name}"
            spells.append(
                _Spell(who=one.name, access=access, resource=None, since=one.created, until=ends)
            )
    return [
        {
            "who": spell["who"],
            "access": spell["access"],
            "resource": spell["resource"],
            "since": iso_time(spell["since"]),
            "until": iso_time(spell["until"]),
        }
        for spell in sorted(spells, key=lambda spell: (spell["who"].casefold(), spell["since"]))
        if spell["since"] < until and (spell["until"] or until) >= since
    ]


def _credential(principal: Principal) -> str | None:
    if principal.kind == "device":
        return None if principal.details.get("type") == "sign-in" else "Device"
    return {"agent": "Agent", "flow": "Flow"}.get(principal.kind)


def _may(actions: set[str]) -> str:
    everything = actions >= {kind.value for kind in Kind}
    return "May manage" if everything else f"May {', '.join(sorted(actions))}"


async def _roles_and_shares(call: Call) -> list[_Spell]:
    identity = call.use(Identity)
    spells: list[_Spell] = []
    current: dict[str, dict[str, _Spell]] = {}  # By resource, then by role or grant.

    def hold(
        event: Event,
        subject: str,
        accesses: dict[str, str],
        shared: str | None = None,
        ends: int | None = None,
    ) -> None:
        """From this event on, its resource stands for just these."""
        before = current.pop(event.resource, {})
        for key in before.keys() - accesses.keys():
            before[key]["until"] = min(before[key]["until"] or event.time, event.time)
        for key, access in accesses.items():
            if key not in before:
                name = identity.describe([subject])[0]["name"]
                before[key] = _Spell(
                    who=name, access=access, resource=shared, since=event.time, until=ends
                )
                spells.append(before[key])
            current.setdefault(event.resource, {})[key] = before[key]

    for event in await _changes_of_access(call):
        data = event.data or {}
        if event.type.endswith((".revoked", ".removed")):
            hold(event, "", {})
        elif "roles" in data:
            named = identity.describe(data["roles"])
            roles = {one["id"]: f"{one['kind'].title()}: {one['name']}" for one in named}
            hold(event, event.resource.removeprefix("principals/"), roles)
        elif grant := data.get("grant"):
            access = {grant["id"]: _may(set(grant["actions"]))}
            hold(event, grant["subject"], access, grant["resource"], grant.get("expires"))
    return spells


async def _changes_of_access(call: Call) -> list[Event]:
    """Of people and groups, in order. Most grants are agents', and those are never read."""
    log, known = call.use(Log), call.use(Identity).principals.values()
    subjects = [one.id for one in known if one.kind in ("person", "group")]
    rows = await log.changes("grant.added", END, subjects)
    given = [Event.read(*row).resource for row in rows]
    rows += await log.changes("grant.removed", END, given)
    async for seqs in _pages(call, Query([["type person"]]), bounded=False):
        rows += await log.pick(seqs, LISTED_BYTES)
    return sorted((Event.read(row["body"], row["data"]) for row in rows), key=attrgetter("seq"))
