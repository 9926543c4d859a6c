IBAN = "NL91 ABNA 0417 1643 00"
TOOLS = ["records.list", "records.get", "records.update", "records.history"]


def test_a_model_gets_a_placeholder_and_no_way_to_test_a_guess(office, book, on_disk):
    values = {"name": "Acme", "iban": IBAN}
    added = book.owner.post(
        "records.add", {"type": book.id, "values": values}, **{"Idempotency-Key": "1"}
    )
    record, agent = added.json()["result"]["id"], office.owner.add_agent("model", tools=TOOLS)
    read = agent.call("records.get", id=record)["values"]
    assert read["iban"] == {"sealed": f"{record}.iban"}
    assert agent.call("records.update", id=record, version=1, values=read)["version"] == 1
    assert agent.call("records.update", id=record, version=1, values={"iban": IBAN})["version"] == 2
    assert book.titles(agent, search="ABNA") == []
    for asked in ({"sort": "iban"}, {"where": [{"field": "iban", "op": "gt", "value": "N"}]}):
        assert "is sealed" in agent.error("records.list", type=book.id, **asked)["message"]
    reference = {"reference": f"{record}.iban"}
    assert agent.error("records.reveal", **reference)["code"] == "not_found"
    for caller in (agent, book.owner):
        assert caller.error("records.unseal", pins=[reference])["code"] == "not_found"
    assert book.owner.call("records.reveal", **reference) == {"value": IBAN}
    assert "0417" + " 1643" not in str(agent.call("records.history", id=record))
    assert not on_disk("0417 1643")


def test_sealing_a_field_takes_its_values_out_of_history_search_and_the_disk(book, on_disk):
    record = book.add("Acme", notes="earliersecret")
    book.set(record, notes="latersecret")
    assert on_disk("earliersecret") and on_disk("latersecret")
    assert book.change("notes", kind="sealed").is_success
    assert not on_disk("earliersecret") and not on_disk("latersecret")
    assert book.titles(search="later") == []
    assert book.owner.call("records.reveal", reference=f"{record}.notes")["value"] == "latersecret"
    assert "stays sealed" in book.change("notes", kind="text").text
