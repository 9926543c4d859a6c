import pytest

from tests.harness.daemon import eventually
from tests.harness.space import LocalSpace
from tests.harness.team import invite

MAIL = {"via": "mailbox", "to": ["client@example.com"], "subject": "Merger", "reason": "Due"}


@pytest.fixture
def space(tmp_path):
    with LocalSpace(tmp_path / "home", "connections", "notices") as running:
        yield running


def test_many_holds_make_one_notice_and_what_was_dealt_with_makes_none(space, service):
    def pending():
        return space.rows("SELECT pending FROM notices")[0][0]

    owner = space.set_up()
    owner.do("notices.add", kind="slack", url=f"{service.url}/services/T0/B0/hook-secret")
    held = owner.ask("gate.request", text="At once", **MAIL)
    eventually(pending)
    owner.approve(held)
    space.advance(31_000)
    eventually(lambda: not pending())
    assert service.requests == []

    for number in range(5):
        owner.ask("gate.request", text=str(number), **MAIL)
    eventually(lambda: pending() and not space.rows("SELECT 1 FROM deliveries"))
    space.advance(31_000)
    (request,) = eventually(lambda: service.requests)
    assert request.json == {"text": f"Something needs you in Vyre: {owner.daemon.url}/"}

    owner.ask("gate.request", text="Later", **MAIL)
    eventually(pending)
    space.advance(14 * 60_000)
    assert pending() and len(service.requests) == 1
    space.advance(61_000)
    eventually(lambda: len(service.requests) == 2)
    assert "hook-secret" not in str(owner.events())


def test_a_notice_by_mail_says_nothing_and_ends_with_the_right_to_the_connection(
    founder, mail_server, service
):
    member, notice = invite(founder), {"kind": "mail", "via": "work", "to": "me@example.com"}
    mail_server.connect(founder)
    assert member.error("notices.add", **notice)["code"] == "not_found"
    assert (
        "Only an admin" in member.error("notices.add", kind="webhook", url=service.url)["message"]
    )
    founder.do("connections.share", name="work", people=["members"])
    added = member.do("notices.add", **notice, wait_seconds=0)
    member.ask("gate.request", text="Merger", **MAIL)
    (delivery,) = eventually(lambda: mail_server.deliveries)
    assert delivery.recipients == ["me@example.com"] and b"Merger" not in delivery.raw
    assert founder.error("notices.test", **added)["code"] == "not_found"

    founder.do("connections.share", name="work", people=[])
    assert member.error("notices.test", **added)["code"] == "not_found"
    member.call("notices.remove", **added)
    assert (member.call("notices.list")["notices"], len(mail_server.deliveries)) == ([], 1)


def test_a_failed_notice_is_shown_and_not_sent_again(founder, service):
    service.answer = lambda request: (404, b"no_service")
    founder.do("notices.add", kind="webhook", url=f"{service.url}/hook", wait_seconds=0)
    founder.ask("gate.request", text="Hello", **MAIL)
    error = eventually(lambda: founder.call("notices.list")["notices"][0]["error"])
    assert (error, len(service.requests)) == ("The webhook answered 404.", 1)


def test_an_announced_recovery_reaches_its_person_though_no_request_waits(founder, service):
    admin = invite(founder, "admin")
    admin.do("notices.add", kind="webhook", url=f"{service.url}/the-admin-s-hook", wait_seconds=0)
    founder.do("team.recover", person=admin.id, sha256="0" * 64)
    (request,) = eventually(lambda: service.requests)
    assert request.target == "/the-admin-s-hook"
    assert request.json == {"text": f"Something needs you in Vyre: {founder.daemon.url}/"}
