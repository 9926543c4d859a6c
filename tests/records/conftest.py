from itertools import count

import pytest

from tests.harness.space import LocalSpace
from tests.harness.team import invite

FIELDS = [
    {"name": "Name", "required": True},
    {"name": "Email", "kind": "email", "unique": True},
    {"name": "Region", "kind": "choice", "choices": ["North", "South"]},
    {"name": "Owed", "kind": "money", "currency": "EUR"},
    {"name": "Due date", "kind": "date"},
    {"name": "Seats", "kind": "number"},
    {"name": "Notes"},
    {"name": "IBAN", "kind": "sealed"},
]
_numbers = count(1)


class Book:
    """A type of its own for one test."""

    def __init__(self, owner, fields=FIELDS):
        self.owner, self.name = owner, f"Clients {next(_numbers)}"
        self.id = owner.call("records.define", name=self.name, fields=fields)["id"]

    def add(self, name, **values):
        return self.owner.call("records.add", type=self.id, values={"name": name, **values})["id"]

    def values(self, record):
        return self.owner.call("records.get", id=record)["values"]

    def set(self, record, **values):
        version = self.owner.call("records.get", id=record)["version"]
        return self.owner.call("records.update", id=record, version=version, values=values)

    def all(self, caller=None, **asked):
        found, cursor = [], None
        while True:
            page = (caller or self.owner).call("records.list", type=self.id, cursor=cursor, **asked)
            found += page["records"]
            if not (cursor := page["cursor"]):
                return found

    def titles(self, caller=None, **asked):
        return [record["title"] for record in self.all(caller, **asked)]

    def share(self, to, **terms):
        return self.owner.do("records.share", type=self.id, to=to, **terms)["id"]

    def change(self, field, **terms):
        return self.owner.post("records.change_field", {"type": self.id, "field": field, **terms})


@pytest.fixture(scope="package")
def office(tmp_path_factory):
    home = tmp_path_factory.mktemp("records") / "home"
    with LocalSpace(home, "team", "rules", "vault", "connections", "records", "flows") as space:
        space.owner = space.set_up()
        space.member = invite(space.owner)
        yield space
        assert space.complaints() == []


@pytest.fixture
def new_book(office):
    return lambda *fields: Book(office.owner, *fields)


@pytest.fixture
def book(new_book):
    return new_book()


@pytest.fixture
def on_disk(office):
    """Whether the database holds these bytes, once its journal has been folded in."""

    async def fold():
        await office.space.store.writer.execute_fetchall("PRAGMA wal_checkpoint(TRUNCATE)")

    def holds(text):
        office.run(fold)
        files = (path for path in (office.home / "data").iterdir() if path.is_file())
        return any(text.encode() in path.read_bytes() for path in files if "shm" not in path.name)

    return holds
