"""What people filter the log by, and the query that comes of it."""

from dataclasses import replace
from datetime import UTC, date, datetime
from typing import Annotated

from pydantic import Field

from vyre_kernel.contract import Args, Call, Event, Identity, Invalid, Kind, Log, Need, limits
from vyre_modules.audit import terms
from vyre_modules.audit.index import END, Query
from vyre_modules.audit.manifest import LOG

Word = Annotated[str, Field(min_length=1, max_length=500)]
_DATE_LENGTH = len("2027-01-31")
_EVENTS_OF_A_DECISION = 10_000


def reads_all(call: Call) -> bool:
    return call.may(Need(Kind.READ, LOG))


def has_tool(call: Call, name: str) -> bool:
    return any(tool.name == name for tool in call.tools())


class Period(Args):
    since: Word | None = None
    """From this time, such as 2027-01-31T09:00:00Z, or from the start of this date in UTC."""
    until: Word | None = None
    """Before this time, or to the end of this date in UTC."""

    def span(self) -> tuple[int, int]:
        since = _moment("since", self.since, 0) if self.since else 0
        until = _moment("until", self.until, limits.DAY) if self.until else END
        if since >= until:
            raise Invalid("until: must be later than since")
        return since, until


class Filter(Period):
    person: Word | None = None
    """A person in the event's chain, by name or id."""
    agent: Word | None = None
    """An agent, session or Flow in the event's chain, by name or id."""
    tool: Word | None = None
    """A tool, such as gate.request, or a group of them, such as gate."""
    resource: Word | None = None
    """A resource, with all that lies under it, such as holds/ID or vault."""
    type: Word | None = None
    """A type of event, such as call.denied, or its first word."""
    decision: Word | None = None

    async def query(self, call: Call, *required: str) -> Query:
        """Of the events that the caller may see."""
        groups, whole = [[term] for term in required], reads_all(call)
        if not whole:
            groups.append([f"own {call.chain.person}"])
        if self.person:
            groups.append(_links(call, "person", self.person, ("person",)))
        if self.agent:
            groups.append(_links(call, "agent", self.agent, ("agent", "session", "flow")))
        if self.tool:
            groups.append([f"tool {self.tool.strip()}"])
            if not whole and not has_tool(call, self.tool.strip()):
                groups.append([terms.UNFAILED])  # A try that matched would show that it exists.
        if self.type:
            groups.append([f"type {self.type.strip()}"])
        if self.resource:
            if (path := self.resource.strip().strip("/")).count("/") >= terms.DEEPEST:
                raise Invalid(f"resource: give at most {terms.DEEPEST} segments")
            groups.append([f"under {path}"])
            if not whole:  # A refusal names its resource only if that exists.
                groups.append([terms.UNREFUSED])
        query = Query(groups, *self.span())
        if not self.decision:
            return query
        rows = await call.use(Log).of_decision(self.decision.strip(), _EVENTS_OF_A_DECISION)
        seqs = [Event.read(row[0], None).seq for row in rows]
        return replace(
            query, among=seqs, after=min(seqs, default=1) - 1, before=max(seqs, default=0) + 1
        )


def _links(call: Call, field: str, given: str, kinds: tuple[str, ...]) -> list[str]:
    name = given.strip()
    found = [
        f"link {known.id}"
        for known in call.use(Identity).principals.values()
        if known.kind in kinds and known.answers_to(name)
    ]
    if not found and reads_all(call):  # Others are not told who exists.
        raise Invalid(f"{field}: no {field} has ever had that name or id")
    return found


def _moment(field: str, given: str, past_a_date: int) -> int:
    text = given.strip()
    try:
        if len(text) <= _DATE_LENGTH:
            moment = datetime.combine(date.fromisoformat(text), datetime.min.time(), UTC)
        else:
            moment, past_a_date = datetime.fromisoformat(text), 0
    except ValueError:
        raise Invalid(f"{field}: write it as 2027-01-31 or 2027-01-31T09:00:00Z") from None
    if moment.tzinfo is None:
        raise Invalid(f"{field}: end the time with its zone, such as Z or +01:00")
    if not 1970 <= moment.year < 9000:
        raise Invalid(f"{field}: the year must be from 1970 to 8999")
    return round(moment.timestamp() * 1000) + past_a_date
