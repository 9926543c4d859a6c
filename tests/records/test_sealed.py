from base64 import b64encode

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


def test_a_mail_gets_the_pinned_value_only_at_sending_and_the_agent_never(
    office, book, mail_server, on_disk
):
    mail_server.connect(office.owner)
    mail_server.on_data = lambda delivery: "250 Queued for " + IBAN.replace(" ", "").lower()
    agent = office.owner.add_agent("mailer", tools=[*TOOLS, "gate.request", "gate.get"])
    record = book.add("Acme", iban=IBAN)
    reference = agent.call("records.get", id=record)["values"]["iban"]
    literal = f"[IBAN of Acme] {reference}"
    mail = {"via": "work", "to": ["client@example.com"], "reason": "Asked"}
    sent = agent.ask("gate.request", **mail, text=[literal, " is ", reference, "."])
    stale = agent.ask("gate.request", **mail, text=[reference])
    book.set(record, notes="Another field may change")
    assert office.owner.approve(sent)["state"] == "done"
    assert mail_server.deliveries[0].text.strip() == f"{literal} is {IBAN}."
    assert "0417" + "1643" not in str(agent.call("gate.get", id=sent["id"])).replace(" ", "")
    book.set(record, iban="NL02 EVIL 0000 0000 00")
    returned = office.owner.approve(stale)
    assert (returned["state"], returned["error"]["code"]) == ("held", "conflict")
    assert len(mail_server.deliveries) == 1 and not on_disk("0417 1643") and not on_disk("04171643")
    outsider = office.owner.add_agent("outsider", tools=["gate.request"])
    assert outsider.error("gate.request", **mail, text=[reference])["code"] == "not_found"


def test_a_service_gets_the_value_and_its_echo_is_withheld(office, book, service):
    account = {"type": "object", "properties": {"account": {"type": "string"}}}
    operations = {
        "pay": {"kind": "spend", "method": "POST", "path": "/pay", "input": account},
        "look": {"kind": "read", "method": "GET", "path": "/look", "input": account},
    }
    office.owner.do(
        "connections.add", name="bank", type="http", base_url=service.url, operations=operations
    )
    echo = {"id": "pay_1", "to": IBAN.replace(" ", "-"), "raw": b64encode(IBAN.encode()).decode()}
    service.answer = lambda request: (200, echo)
    reference = book.values(book.add("Acme", iban=IBAN))["iban"]
    assert office.owner.error("bank.look", account=reference)["code"] == "invalid"
    result = office.owner.do("bank.pay", account=reference)
    assert [request.json for request in service.requests] == [{"account": IBAN}]
    assert result["body"]["id"] == "pay_1"
    assert result["body"]["to"] == result["body"]["raw"] == "(withheld: it repeats a sealed value)"
