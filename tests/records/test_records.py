import pytest


def where(field, op, value=None):
    return [{"field": field, "op": op, "value": value}]


def test_values_come_back_exactly_and_money_adds_up_without_drift(book):
    record = book.add("Acme", owed="0.10", due_date="2027-01-31", seats=2.5, region="north")
    book.add("Bolt", owed=0.2)
    assert book.values(record) == {
        "name": "Acme",
        "email": None,
        "region": "North",
        "owed": "0.10",
        "due_date": "2027-01-31",
        "seats": 2.5,
        "notes": None,
        "iban": None,
    }
    assert book.owner.call("records.count", type=book.name, total="owed", by="region") == {
        "count": 2,
        "total": "0.30",
        "groups": [
            {"value": None, "count": 1, "total": "0.20"},
            {"value": "North", "count": 1, "total": "0.10"},
        ],
    }


@pytest.mark.parametrize(
    ("values", "words"),
    [
        ({"name": " "}, "values.name: required"),
        ({"owed": "1.005"}, "values.owed: has more than the 2 decimals of EUR"),
        ({"owed": "1,5"}, "values.owed: must be a number"),
        ({"seats": True}, "values.seats: must be a number"),
        ({"seats": 10**17}, "values.seats: has more than 15 digits"),
        ({"due_date": "2027-02-30"}, "values.due_date: must be a date"),
        ({"region": "West"}, "values.region: must be one of North, South"),
        ({"email": "a@example.com, b@example.com"}, "values.email: must be one email"),
        ({"notes": "a\0b"}, "values.notes: holds a control character"),
        ({"phone": "1"}, "has no field phone. It has name, email"),
    ],
)
def test_a_bad_value_is_named_and_nothing_is_stored(book, values, words):
    error = book.owner.error("records.add", type=book.id, values={"name": "A", **values})
    assert (error["code"], words in error["message"]) == ("invalid", True), error
    assert book.titles() == []


def test_a_stale_version_overwrites_nothing_and_history_tells_who_changed_what(book):
    record = book.add("Acme", owed="1")
    book.set(record, owed="2", notes="Called")
    stale = book.owner.error("records.update", id=record, version=1, values={"owed": "3"})
    assert stale["code"] == "conflict"
    changed, added = book.owner.call("records.history", id=record)["history"]
    assert (changed["by"], added["what"]) == (["Owner"], "added")
    assert changed["changes"] == {
        "owed": {"from": "1.00", "to": "2.00"},
        "notes": {"from": None, "to": "Called"},
    }


def test_filters_sorts_and_search_follow_the_kind_of_field(book):
    book.add("bolt", owed="9", notes="Café on the corner")
    book.add("Acme", owed="10", due_date="2027-01-02")
    changed = book.add("Cork", notes="cornet")
    assert book.titles() == ["Cork", "Acme", "bolt"]
    assert book.titles(sort="name", limit=1) == ["Acme", "bolt", "Cork"]
    assert book.titles(sort="owed", descending=True, limit=1) == ["Acme", "bolt", "Cork"]
    assert book.titles(where=where("owed", "gt", 9)) == ["Acme"]
    assert book.titles(where=where("owed", "ne", "9.00")) == ["Cork", "Acme"]
    assert book.titles(where=where("Due date", "lt", "2027-02-01")) == ["Acme"]
    assert book.titles(where=where("name", "in", ["BOLT", "cork"])) == ["Cork", "bolt"]
    assert book.titles(where=where("notes", "contains", "RNE")) == ["Cork", "bolt"]
    assert book.titles(search="cafe corn") == ["bolt"]
    assert book.titles(search='corn" OR {f1}: NEAR(*') == []
    book.set(changed, notes="trumpet")
    assert (book.titles(search="cornet"), book.titles(search="trump")) == ([], ["Cork"])


def test_the_bin_frees_a_unique_value_and_restoring_cannot_double_it(book):
    first = book.add("First", email="client@example.com")
    twin = {"name": "Twin", "email": "CLIENT@example.com"}
    assert book.owner.error("records.add", type=book.id, values=twin)["code"] == "conflict"
    book.owner.call("records.bin", id=first)
    second = book.add("Second", email="client@example.com")
    assert (book.titles(), book.titles(binned=True)) == (["Second"], ["First"])
    assert book.owner.error("records.restore", id=first)["code"] == "conflict"
    book.set(second, email=None)
    book.owner.call("records.restore", id=first)
    assert book.titles() == ["Second", "First"]


def test_an_erased_record_leaves_no_word_on_the_disk(book, on_disk):
    record = book.add("zanzibar", notes="quixotic", email="zanzibar@example.com")
    book.set(record, notes="other")
    assert book.owner.error("records.erase", ids=[record])["code"] == "conflict"
    book.owner.call("records.bin", id=record)
    assert on_disk("quixotic")
    book.owner.do("records.erase", ids=[record])
    assert not on_disk("quixotic") and not on_disk("zanzibar")
    assert book.owner.error("records.get", id=record)["code"] == "not_found"


def test_a_changed_field_keeps_its_data_or_the_rows_in_the_way_are_named(book):
    good, bad = book.add("Acme", notes="12.5"), book.add("Bolt", notes="007")
    refusal = book.change("notes", kind="money", currency="usd").json()["error"]["message"]
    assert f"Bolt ({bad})" in refusal and "leading zeros" in refusal and "Acme" not in refusal
    assert book.titles(search="12") == ["Acme"]
    book.set(bad, notes=None)
    assert book.change("notes", kind="money", currency="usd", name="Fee").is_success
    assert (book.values(good)["notes"], book.titles(search="12")) == ("12.50", [])
    assert "Bolt" in book.change("notes", required=True).text
    assert "decimals of JPY" in book.change("notes", currency="JPY").text
    book.set(bad, notes="12.5")
    assert "same Fee" in book.change("notes", unique=True).text
    assert book.change("notes", removed=True).is_success and "notes" not in book.values(good)
    assert book.change("notes", removed=False, kind="choice").is_success
    assert book.titles(search="12") == ["Bolt", "Acme"]
    assert "Acme" in book.change("notes", choices=["Other"]).text
    required = {"type": book.id, "name": "Phone", "required": True}
    assert book.owner.error("records.add_field", **required)["code"] == "conflict"
    book.owner.call("records.add_field", type=book.id, name="Phone")
    book.set(good, phone="555 0100")
    assert book.titles(search="0100") == ["Acme"]


def test_a_rule_can_hold_a_change_although_the_log_masks_its_values(office, book):
    record = book.add("Acme")
    office.grant(office.member.id, ["read"], f"records/{book.id}")
    office.grant(office.member.id, ["write"], f"records/{book.id}", effect="ask")
    office.member.do("records.update", id=record, version=1, values={"notes": "Approved"})
    assert book.values(record)["notes"] == "Approved"
    sealed = office.member.error("records.update", id=record, version=2, values={"iban": "NL01"})
    assert sealed["code"] == "conflict"


def test_an_erased_type_takes_its_shares_with_it(office, book):
    book.add("Acme")
    share = book.share(office.member.id)
    book.owner.do("records.erase_type", type=book.name)
    assert book.owner.error("records.list", type=book.id)["code"] == "not_found"
    assert share not in office.space.policy.grants
