"""A working team's daemon meets a full disk, a damaged database and a missing key, in turn."""

from tests.harness.daemon import eventually
from tests.trust.damage import MAIL, overwrite, refusal, refused_start, until_refused


def fill_the_disk(daemon, owner, mail_server, service):
    mail_server.connect(owner)
    reading = {"it": {"kind": "read", "method": "GET", "path": "/"}}
    owner.do("connections.add", name="shop", type="http", base_url=service.url, operations=reading)
    proof = owner.proof(owner.ask("gate.request", via="work", **MAIL))
    task = {"title": "Refused at first", "assignee": "Owner"}
    with daemon.full():
        answered = until_refused(owner)
        refused = {"gate.approve": proof, "shop.it": {}, "tasks.request": task}
        for tool, arguments in refused.items():
            assert "Make room" in refusal(owner.post(tool, arguments))
        page = owner.http.get("/")
        assert page.status_code == 503 and "<html" in page.text and "Make room" in page.text
        assert "is full" in daemon.doctor().stderr
        assert mail_server.deliveries == service.requests == []
    assert owner.call("gate.approve", **proof)["holds"][0]["state"] == "done"
    assert len(mail_server.deliveries) == 1 and owner.call("tasks.list")["tasks"] == []
    owner.call("tasks.request", **task)
    assert set(answered) <= {event["decision"] for event in owner.events()}
    assert eventually(
        lambda: owner.call("log.list", type="hold.done", tool="gate.request")["events"]
    )


def lose_a_key(daemon):
    daemon.stop()
    key = daemon.home / "keys/seal.key"
    aside = key.rename(key.with_suffix(".aside"))
    assert "seal.key is missing or damaged. Put it back" in refused_start(daemon)
    aside.rename(key)


def damage_the_database(daemon):
    overwrite(daemon.home / "data/vyre.db", 0, 100)
    assert "`vyre restore`" in refused_start(daemon)
