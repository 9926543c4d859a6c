"""The shortest way through each kind of connection."""

MAIL = {"to": ["client@example.com"], "subject": "Invoice", "text": "Please pay.", "reason": "Due"}


def test_a_mail_waits_for_a_signature_and_then_goes_out(owner, agent, mail_server):
    mail_server.connect(owner)
    held = agent.ask("gate.request", via="work", **MAIL)
    assert mail_server.deliveries == []

    assert owner.approve(held)["state"] == "done"

    (delivery,) = mail_server.deliveries
    assert (delivery.recipients, delivery.text) == (["client@example.com"], "Please pay.\n")
    assert agent.call("gate.wait", id=held["id"], seconds=1)["state"] == "done"


def test_a_hold_and_a_sign_in_survive_a_restart(daemon, owner, agent):
    held = agent.ask("gate.request", via="mailbox", **MAIL)
    daemon.restart()
    assert owner.approve(held)["state"] == "done"
    assert [mail["subject"] for mail in owner.call("mailbox.list")["messages"]] == ["Invoice"]


def test_an_http_read_runs_and_a_spend_is_held(owner, agent, service):
    operations = {
        "order": {"kind": "read", "method": "GET", "path": "/orders/{id}"},
        "refund": {"kind": "spend", "method": "POST", "path": "/refunds"},
    }
    owner.do("vault.put", name="shop", value="shop-secret-1", hosts=["127.0.0.1"])
    owner.do(
        "connections.add",
        name="shop",
        type="http",
        base_url=service.url,
        headers={"Authorization": "Bearer {{vault:shop}}"},
        operations=operations,
    )
    assert agent.call("shop.order", id="a/b") == {"status": 200, "body": {"ok": True}}
    held = agent.ask("shop.refund", amount=5)
    assert [request.target for request in service.requests] == ["/orders/a%2Fb"]

    assert owner.approve(held)["state"] == "done"

    assert service.requests[1].json == {"amount": 5}
    assert service.requests[1].headers["Authorization"] == "Bearer shop-secret-1"
