import random
from base64 import b64encode

from tests.harness.daemon import eventually
from tests.harness.team import invite
from vyre_kernel.contract import limits
from vyre_proof import exports


def letter(words, **more):
    to = ["client@example.com"]
    return {"via": "mailbox", "to": to, "subject": words, "text": words, "reason": words, **more}


def files_with(space, words):
    """The mailbox is where delivered mail arrives, and not a copy."""
    files = (path for path in space.home.rglob("*") if path.is_file())
    kept = (path for path in files if "mailbox" not in path.parts)
    return [path.name for path in kept if words.encode() in path.read_bytes()]


def finished(space, count):
    def done():
        return space.rows("SELECT count(finished) FROM audit_erasures") == [(count,)]

    eventually(done, 20)
    exports.check(space.owner.post("log.export").content.splitlines(), space.space.log.key)
    return space.owner.call("log.erasures")["erasures"][0]


def test_an_erased_request_leaves_no_copy_in_the_home(space):
    owner, agent = space.owner, space.owner.add_agent()
    file = {"name": "ZEBRA.txt", "content": b64encode(b"ZEBRA file").decode()}
    asked = letter("ZEBRA first", attachments=[file])
    hold = agent.ask("gate.request", **asked)
    assert agent.ask("gate.request", **asked)["id"] == hold["id"]
    hold = owner.call("gate.revise", id=hold["id"], digest=hold["digest"], args={"text": "ZEBRA 2"})
    other = agent.ask("gate.request", **letter("OTTER"))
    owner.approve_all(hold, other)
    refused = agent.ask("gate.request", **letter("ZEBRA refused"))
    reply = owner.post(
        "gate.reject", {"id": refused["id"], "note": "ZEBRA"}, **{"Idempotency-Key": "k"}
    )
    assert reply.status_code == 200
    assert files_with(space, "ZEBRA")
    assert list(space.home.glob("data/blobs/blob_*"))

    for count, gone in enumerate((hold, refused), 1):
        owner.do("log.erase", resource=f"holds/{gone['id']}", type="hold.prepared")
        assert finished(space, count)["state"] == "done"
    assert files_with(space, "ZEBRA") == []
    assert not list(space.home.glob("data/blobs/blob_*"))
    assert agent.call("gate.get", id=hold["id"])["content"]["title"] == "Erased request"
    assert "erased" in owner.error("receipts.get", id=hold["id"])["message"]
    assert "OTTER" in owner.post("receipts.get", {"id": other["id"]}).text
    assert all(event["says"] for event in owner.call("log.list", routine=True, limit=200)["events"])
    assert "Erased request" in [row["what"] for row in owner.call("log.report")["approvals"]]
    space.restart()


def test_scattered_events_are_erased_in_batches_and_their_neighbours_kept(space):
    chance = random.Random(2)

    async def write(work):
        for number in range(6000):
            place, word = ("gone", "ZEBRA") if chance.random() < 0.8 else ("kept", "OTTER")
            work.emit("thing.done", place, tool=word, text=f"{word}{number}" * chance.randrange(40))

    space.change(write)
    space.owner.do("log.erase", resource="gone")
    erased = finished(space, 1)["erased"]
    things = space.owner.events("thing.done")
    assert all((event["data"] is None) == (event["resource"] == "gone") for event in things)
    assert erased == sum(event["resource"] == "gone" for event in things)
    assert len(space.owner.call("log.list", tool="log.erase_batch")["events"]) > 4
    assert files_with(space, "ZEBRA") == []


def test_an_erasure_spares_open_requests_and_what_came_after_it_was_asked(space):
    owner, agent = space.owner, space.owner.add_agent()
    agent.call("system.echo", text="ZEBRA")
    waiting = agent.ask("gate.request", **letter("OTTER"))
    erasure = owner.ask("log.erase", agent="assistant")
    agent.call("system.echo", text="HERON")
    owner.approve(erasure)
    assert (finished(space, 1)["left_open"], files_with(space, "ZEBRA")) == (2, [])
    assert files_with(space, "HERON")
    assert owner.approve(waiting)["content"]["text"].strip() == "OTTER"


def test_only_an_admin_erases_and_never_everything_by_omission(space):
    for role in ("member", "auditor"):
        person = invite(space.owner, role)
        assert person.error("log.erase", person=role)["code"] == "not_found"
        assert person.error("log.retain", days=1)["code"] == "not_found"
    assert "Name what to erase" in space.owner.error("log.erase")["message"]
    assert "No event" in space.owner.error("log.erase", type="passkey")["message"]
    assert space.owner.error("log.erase_batch", id="e_0")["code"] == "not_found"


def test_retention_erases_by_age_across_a_restart_until_it_is_lifted(space):
    owner = space.owner
    owner.call("system.echo", text="ZEBRA")
    owner.do("log.retain", days=3)
    assert finished(space, 1)["erased"] == 0
    space.advance(2 * limits.DAY)
    finished(space, 2)
    young = owner.approve(owner.ask("gate.request", **letter("OTTER")))
    assert files_with(space, "ZEBRA")
    space.restart().advance(2 * limits.DAY)
    finished(space, 3)
    assert files_with(space, "ZEBRA") == []
    assert "OTTER" in owner.post("receipts.get", {"id": young["id"]}).text
    owner.do("log.retain")
    assert space.rows("SELECT tool FROM jobs WHERE module = 'audit'") == [("log.rewrite",)]


def test_a_retention_rule_does_not_stop_unnoticed_with_its_author(space):
    admin = invite(space.owner, "admin")
    admin.do("log.retain", days=30)
    assert space.owner.call("log.erasures")["retention"]["stopped"] is False
    space.owner.do("team.remove", person=admin.id)
    assert space.owner.call("log.erasures")["retention"]["stopped"] is True


def test_an_erased_refusal_does_not_show_a_member_that_the_hidden_request_exists(space):
    owner, member = space.owner, invite(space.owner)
    member.error("gate.get", id=owner.ask("gate.request", **letter("OTTER"))["id"])
    owner.do("log.erase", type="call.denied")
    finished(space, 1)
    space.restart()
    (refusal,) = member.call("log.list", type="call.denied")["events"]
    assert (refusal["erased"], refusal["tool"], refusal["resource"]) == (True, None, "")
    assert member.call("log.list", tool="gate.request")["events"] == []


def test_erasing_everything_leaves_the_record_of_who_had_access(space):
    owner, guest = space.owner, invite(space.owner, "guest")
    grant = space.grant(guest.id, {"read"}, "projects/p_1")
    space.advance(1000)
    space.change(lambda work: space.space.access.revoke(work, [grant.id]))
    owner.do("log.erase", until="2100-01-01")
    finished(space, 1)
    access = owner.call("log.report")["access"]
    (share,) = [row for row in access if row["resource"] == "projects/p_1"]
    assert (share["who"], share["access"]) == ("Guest", "May read")
    assert share["since"] < share["until"]


def test_a_retention_rule_rewrites_the_database_monthly_and_not_daily(space):
    def rewrites():
        """Only a rewrite moves SQLite's schema cookie."""
        return space.rows("PRAGMA schema_version")[0][0] - before

    owner, before = space.owner, space.rows("PRAGMA schema_version")[0][0]
    owner.do("log.retain", days=1)
    finished(space, 1)
    for day in (1, 2, 3):
        owner.call("system.echo", text=f"ZEBRA{day}")
        space.advance(limits.DAY + 1000)
        assert finished(space, day + 1)["erased"]
        assert (files_with(space, f"ZEBRA{day}"), rewrites()) == ([], 0)
    owner.do("log.retain")
    space.restart().advance(28 * limits.DAY + 1000)
    eventually(lambda: space.rows("SELECT * FROM jobs WHERE module = 'audit'") == [])
    assert rewrites() == 1
