import random
from functools import partial

import pytest

from tests.harness.team import make_group
from vyre_kernel.authorize import Effect, authorize
from vyre_kernel.chain import Chain
from vyre_kernel.grants import SELF, Need
from vyre_kernel.kinds import Kind
from vyre_modules.records import query

TOOLS = ["records.list", "records.get", "records.update", "records.types"]


def test_a_type_is_absent_until_it_is_shared_and_its_maker_manages_it(office, book):
    member, record = office.member, book.add("Acme")
    missing = member.error("records.list", type="Nothing")
    assert member.error("records.list", type=book.name) == missing
    assert member.error("records.get", id=record) == missing
    assert book.name not in [one["name"] for one in member.call("records.types")["types"]]
    member.call("records.define", name="Own list", fields=[{"name": "Title"}])
    member.call("records.add_field", type="Own list", name="More")
    share = book.share(make_group(office.owner, "Sales", member), access="edit")
    assert book.titles(member) == ["Acme"]
    assert member.error("records.add_field", type=book.id, name="More") == missing
    office.owner.call("records.unshare", id=share)
    assert member.error("records.get", id=record) == missing


def test_a_hidden_field_shows_in_no_filter_search_total_history_or_event(office, book):
    member, record = office.member, book.add("Acme", notes="difficult", owed="5")
    book.set(record, notes="impossible")
    book.share(member.id, access="edit", fields=["name", "region"])
    assert member.call("records.get", id=record)["values"] == {"name": "Acme", "region": None}
    assert book.titles(member, search="impossible") == []
    hidden = member.error("records.list", type=book.id, sort="notes")["message"]
    absent = member.error("records.list", type=book.id, sort="nodes")["message"]
    assert hidden == absent.replace("nodes", "notes")
    assert member.error("records.count", type=book.id, total="owed")["code"] == "invalid"
    assert [one["what"] for one in member.call("records.history", id=record)["history"]] == [
        "added"
    ]
    assert member.error("records.bin", id=record)["code"] == "not_found"
    assert "difficult" not in str(office.owner.events())


def test_nobody_writes_a_record_out_of_or_beyond_their_share(office, book):
    member, north = office.member, book.add("North", region="North")
    south = book.add("South", region="South", email="south@example.com")
    book.share(member.id, access="edit", where={"region": "north"})
    for tool, arguments in (
        ("records.update", {"id": north, "version": 1, "values": {"region": "South"}}),
        ("records.update", {"id": south, "version": 1, "values": {"region": "North"}}),
        ("records.add", {"type": book.id, "values": {"name": "Nowhere"}}),
    ):
        assert member.error(tool, **arguments)["code"] == "not_found"
    taken = member.error(
        "records.update", id=north, version=1, values={"email": "south@example.com"}
    )
    assert taken["code"] == "conflict" and south not in taken["message"]
    member.call("records.add", type=book.id, values={"name": "New", "region": "North"})
    assert member.call("records.count", type=book.id) == {"count": 2}


def test_a_link_to_a_hidden_record_looks_empty_and_cannot_be_made(office, book, new_book):
    seen, hidden = book.add("Seen"), book.add("Hidden")
    invoices = new_book([{"name": "Name"}, {"name": "Client", "kind": "link", "to": book.name}])
    first = invoices.add("First", client=hidden)
    invoices.set(first, client=seen)
    second = invoices.add("Second", client=hidden)
    invoices.share(office.member.id, access="edit")
    book.share(office.member.id, record=seen)
    clients = [record["values"]["client"] for record in invoices.all(office.member)]
    assert clients == [None, {"id": seen, "title": "Seen"}]
    assert hidden not in str(office.member.call("records.history", id=first))
    link = office.member.error("records.update", id=first, version=2, values={"client": hidden})
    assert "no such record" in link["message"]
    for op, value, titles in (
        *(("empty", None, ["Second"]), ("filled", None, ["First"]), ("eq", hidden, [])),
        *(("ne", hidden, ["Second", "First"]), ("in", [seen, hidden], ["First"])),
    ):
        where = [{"field": "client", "op": op, "value": value}]
        assert invoices.titles(office.member, where=where) == titles
    office.member.call("records.update", id=second, version=1, values={"client": None})
    assert invoices.values(second)["client"]["id"] == hidden


def test_an_agent_with_a_share_stays_within_it_when_its_tools_are_replaced(office, book, new_book):
    other, agent = new_book(), office.owner.add_agent("confined", tools=TOOLS)
    book.add("North", region="North"), book.add("South", region="South"), other.add("Other")
    assert other.titles(agent) == ["Other"]
    book.share(office.link("confined"), where={"region": "North"})
    office.owner.do("keys.update", agent="confined", tools=[*TOOLS, "records.count"])
    assert book.titles(agent) == ["North"]
    assert agent.error("records.list", type=other.id)["code"] == "not_found"


def test_a_large_type_gets_an_index_for_a_share_and_an_order_and_pages_stay_the_same(
    office, book, monkeypatch
):
    for name, seats in zip("abcdef", (3, 1, None, 2, 1, 1), strict=True):
        book.add(name, seats=seats, region="South" if name == "b" else "North")
    book.share(office.member.id, where={"region": "North"})
    pages = partial(book.titles, office.member, sort="seats", limit=1)
    made = partial(office.rows, f"SELECT 1 FROM sqlite_schema WHERE name LIKE '%{book.id}_f3_f6'")
    assert pages() == list("efdac") and not made()
    monkeypatch.setattr(query, "_SOME", 5)
    while not made():
        assert pages() == list("efdac")
    assert pages() == list("efdac") and pages(descending=True) == list("adfec")
    assert pages(where=[{"field": "seats", "op": "gt", "value": 1}]) == list("da")
    book.share(office.member.id, where={"region": "South"})
    assert pages() == list("befdac")


COLUMNS = {"name": "f1", "region": "f3", "seats": "f6", "notes": "f7"}


@pytest.fixture(scope="module")
def reader(office):
    return office.member.add_agent("reader", tools=TOOLS)


@pytest.mark.parametrize("seed", range(12))
def test_lists_and_searches_give_exactly_what_authorize_allows_one_by_one(
    office, book, reader, monkeypatch, seed
):
    rng, member, agent = random.Random(seed), office.member, office.link("reader")
    monkeypatch.setattr(query, "_FEW", rng.choice([1, 1000]))
    monkeypatch.setattr(query, "_SOME", rng.choice([1, 1000]))
    under, rows = f"records/{book.id}", []
    adding = office.grant(member.id, ["read", "write"], under)
    for index in range(16):
        values = {
            "name": f"{rng.choice(['red', 'blue'])} {index}",
            "region": rng.choice(["North", "South", None]),
            "seats": rng.choice([1, 2, 2.5, None]),
            "notes": rng.choice(["red", "green", None]),
        }
        maker = rng.choice([member, office.owner])
        rows.append(
            (maker.call("records.add", type=book.id, values=values)["id"], maker.id, values)
        )
    blanket = [g.id for g in office.space.policy.grants.values() if g.subject == agent]
    blanket = [g for g in blanket if office.space.policy.grants[g].resource == "records"]
    office.change(lambda work: office.space.access.revoke(work, [adding.id, *blanket]))
    conditions = [{}, {}, {"f3": "North"}, {"f3": "South"}, {"f3": "south"}, {"creator": SELF}]
    for subject in [member.id, agent] * 5:
        mask = rng.choice([None, frozenset(rng.sample(sorted(COLUMNS.values()), 2))])
        office.grant(
            *(subject, ["read"], rng.choice([under, f"{under}/{rng.choice(rows)[0]}"])),
            conditions=rng.choice(conditions),
            fields=mask,
            effect=rng.choice(["allow"] * 5 + ["ask"]),
            expires=rng.choice([None] * 5 + [office.now]),
        )

    for caller, links in ((member, (member.id,)), (reader, (member.id, agent))):

        def may(record, creator, values, field=None, links=links):
            attributes = {"creator": creator, "f3": values["region"]}
            need = Need("read", f"{under}/{record}", attributes, field)
            verdict = authorize(office.space.policy, Chain(links), Kind.READ, [need], office.now)
            return verdict.effect is Effect.ALLOW

        allowed = {
            row[0]: {key: row[2][key] for key, column in COLUMNS.items() if may(*row, column)}
            for row in reversed(rows)
            if may(*row)
        }

        def listed(caller=caller, **asked):
            if caller.post("records.list", {"type": book.id, **asked}).status_code in (404, 422):
                return None
            return book.all(caller, limit=3, **asked)

        def ids(**asked):
            return [record["id"] for record in listed(**asked) or []]

        assert [
            (one["id"], {key: value for key, value in one["values"].items() if key in COLUMNS})
            for one in listed() or []
        ] == list(allowed.items())
        for words in (["red"], ["blue", "green"], ["north", "red"]):
            assert ids(search=" ".join(words)) == [
                record
                for record, values in allowed.items()
                if all(word in str(list(values.values())).lower() for word in words)
            ]
        assert ids(where=[{"field": "seats", "op": "ne", "value": 2}]) == [
            record for record, values in allowed.items() if values.get("seats", 2) != 2
        ]
        if any("seats" in values for values in allowed.values()):
            seats = {record: values.get("seats") for record, values in allowed.items()}
            oldest_first = reversed(allowed)
            assert ids(sort="seats") == sorted(oldest_first, key=lambda r: seats[r] or 9)
            assert ids(sort="seats", descending=True) == sorted(
                allowed, key=lambda r: -(seats[r] or 0)
            )
