from concurrent.futures import ThreadPoolExecutor

from vyre_kernel.contract import limits


def test_deny_is_absence_another_agents_hold_does_not_exist(lab):
    first, second = lab.owner.add_agent("first"), lab.owner.add_agent("second")
    member, held = lab.add_person("Member"), first.ask("bank.pay", amount=1)
    for caller in (second, member):
        for tool in ("gate.get", "gate.wait", "gate.withdraw"):
            assert caller.error(tool, id=held["id"]) == caller.error(tool, id="h_missing")
        assert caller.error("gate.list", cursor=held["id"])["code"] == "not_found"
        assert caller.call("gate.list")["holds"] == []
    assert member.call("gate.count")["held"] == 0
    assert "may not read" in lab.owner.events("call.denied")[0]["data"]["why"]


def test_a_waiting_agent_learns_the_revised_words_but_not_the_salt(lab):
    agent = lab.owner.add_agent()
    held = agent.ask("bank.pay", amount=1, memo="kept")
    seen = {"id": held["id"], "digest": held["digest"]}
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(agent.call, "gate.wait", id=held["id"])
        assert lab.owner.error("gate.revise", **seen, args={"amount": "2"})["code"] == "invalid"
        revised = lab.owner.call("gate.revise", **seen, args={"amount": 2})
        assert lab.owner.error("gate.challenge", holds=[seen])["code"] == "conflict"
        lab.owner.approve(revised)
    content = {"title": "Pay", "tool": "bank.pay", "amount": 2, "memo": "kept"}
    assert (waiting.result()["state"], waiting.result()["content"]) == ("done", content)


def test_a_rejected_withdrawn_or_expired_hold_cannot_be_approved(lab):
    agent = lab.owner.add_agent()
    holds = [agent.ask("bank.pay", amount=n) for n in range(3)]
    proofs = [lab.owner.proof(held) for held in holds]
    lab.owner.call("gate.reject", id=holds[0]["id"], note="Too little")
    agent.call("gate.withdraw", id=holds[1]["id"])
    lab.advance(limits.HOLD_LIFE)
    for proof, state in zip(proofs, ("rejected", "withdrawn", "expired"), strict=True):
        assert state in lab.owner.error("gate.approve", **proof)["message"]
    assert agent.call("gate.get", id=holds[0]["id"])["note"] == "Too little"


def test_pages_hold_each_request_once(lab):
    asked, listed, cursor = [lab.owner.ask("bank.pay", amount=n)["id"] for n in range(5)], [], None
    for _ in range(3):
        page = lab.owner.call("gate.list", limit=2, cursor=cursor)
        listed, cursor = listed + [hold["id"] for hold in page["holds"]], page["cursor"]
    assert (listed, cursor) == (asked[::-1], None)


def test_signing_out_withdraws_that_sign_ins_holds(lab):
    held = lab.owner.ask("bank.pay", amount=1)
    lab.owner.call("system.sign_out")
    lab.owner.sign_in()
    assert lab.owner.call("gate.get", id=held["id"])["state"] == "withdrawn"
