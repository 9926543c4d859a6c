"""What a template is given. A sealed value is only a mark, and money is an exact number."""

import re
import secrets
from collections import Counter
from contextlib import suppress
from typing import Annotated

from pydantic import Field

from vyre_kernel.contract import Args, Call, Id, Invalid, JsonObject, NotFound, TooLarge, to_json

ROWS = 10_000
LINKED = 1000

Key = Annotated[str, Field(pattern=r"^[^\W\d]\w{0,59}$")]


class Rows(Args):
    type: Id
    where: list[JsonObject] = []
    """As for records.list."""
    sort: Id | None = None
    descending: bool = False


class Sources(Args):
    record: Id | None = None
    """A record's id. The template has its fields by their keys: {{ name }}, {{ client.email }}."""
    records: Annotated[dict[Key, Id], Field(max_length=20)] = {}
    """More records, each under a name: {"sender": ID} gives {{ sender.name }}."""
    lists: Annotated[dict[Key, Rows], Field(max_length=20)] = {}
    """Lists of records, each under a name, for {% for item in items %}."""
    values: JsonObject = {}
    """Any other values, by name."""


class Data:
    def __init__(self, call: Call) -> None:
        self._call, self._nonce = call, secrets.randbelow(10**12)
        self._kinds: dict[str, dict[str, str]] = {}
        self._linked: dict[str, JsonObject] = {}
        self._numbers: dict[str, int] = {}  # By reference, so that one value has one mark.
        self.marks: dict[str, str] = {}  # The reference that each stands for.

    async def gather(self, sources: Sources) -> JsonObject:
        names = [*sources.records, *sources.lists, *sources.values]
        if twice := [name for name, count in Counter(names).items() if count > 1]:
            raise Invalid(f"{twice[0]} is given twice, among records, lists and values.")
        if re.search(rb'[{,]"\$\w+":', to_json(sources.values)):
            raise Invalid("values: a name cannot begin with $.")
        data = await self._record(sources.record, links=True) if sources.record else {}
        for name, record in sources.records.items():
            data[name] = await self._record(record, links=True)
        for name, rows in sources.lists.items():
            data[name] = await self._list(name, rows)
        return data | sources.values

    async def _record(self, record: str, *, links: bool) -> JsonObject:
        return await self._fields(await self._call.call("records.get", {"id": record}), links)

    async def _list(self, name: str, rows: Rows) -> list[JsonObject]:
        found: list[JsonObject] = []
        asked = {**rows.model_dump(), "limit": 500}
        while len(found) <= ROWS:
            page = await self._call.call("records.list", asked)
            found += [await self._fields(record, links=True) for record in page["records"]]
            asked["cursor"] = page["cursor"]
            if not page["cursor"] and len(found) <= ROWS:
                return found
        raise TooLarge(f"lists.{name}: has more than the limit of {ROWS:,} records.")

    async def _fields(self, record: JsonObject, links: bool) -> JsonObject:
        if record["type"] not in self._kinds:
            found = await self._call.call("records.types", {"type": record["type"]})
            (described,) = found["types"]
            self._kinds[record["type"]] = {one["key"]: one["kind"] for one in described["fields"]}
        fields: JsonObject = {"$title": record["title"]}
        for key, value in record["values"].items():
            kind = self._kinds[record["type"]].get(key)
            if value is None:
                continue
            if kind == "sealed":
                number = self._numbers.setdefault(value["sealed"], len(self._numbers))
                mark = f"\ue000{self._nonce}{number}\ue001"
                self.marks[mark], value = value["sealed"], {"$mark": mark}
            elif kind in ("money", "number"):
                value = {"$decimal": str(value)}
            elif kind == "link":
                value = await self._link(value, links)
            fields[key] = value
        return fields

    async def _link(self, link: JsonObject, follow: bool) -> JsonObject | None:
        """The fields of a linked record that the caller may not read count as missing."""
        if follow and link["id"] not in self._linked:
            if len(self._linked) >= LINKED:
                raise TooLarge(f"The records link to more than the limit of {LINKED:,} others.")
            self._linked[link["id"]] = {}
            with suppress(NotFound):
                self._linked[link["id"]] = await self._record(link["id"], links=False)
        if follow and (fields := self._linked[link["id"]]):
            return fields
        return {"$title": link["title"]} if link.get("title") else None
