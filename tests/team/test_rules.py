import re

import pytest

from tests.harness.daemon import eventually
from tests.harness.service import Service
from tests.harness.team import invite, make_group
from vyre_kernel.errors import NotFound
from vyre_kernel.limits import HOUR
from vyre_modules.rules.book import BEYOND_RULES

OPERATIONS = {"refund": {"kind": "spend", "method": "POST", "path": "/refunds"}}


@pytest.fixture(scope="module")
def shop(founder):
    with Service() as service:
        founder.do(
            "connections.add", name="shop", type="http", base_url=service.url, operations=OPERATIONS
        )
        yield service


@pytest.fixture(scope="module")
def partner(founder):
    return invite(founder, "admin", "Partner")


@pytest.fixture(scope="module")
def bot(founder, shop):
    return founder.add_agent("bot", tools=["system.echo", "shop.refund", "gate.get", "gate.watch"])


@pytest.fixture
def rule(founder, partner):
    """Adds a rule for one test."""
    yield lambda name="Test", **terms: founder.do("rules.add", name=name, **terms)
    for left in founder.call("rules.list")["rules"]:
        held = founder.approve(founder.ask("rules.remove", name=left["name"]))
        assert held["state"] == "done" or partner.approve(held)["state"] == "done"


def echo(caller, text=""):
    return caller.post("system.echo", {"text": text}).status_code


def test_never_refuses_as_if_the_tool_were_missing_and_only_whom_it_names(founder, bot, rule):
    rule(effect="never", tools=["system.*"], who=["agents"], when="args.text == 'no'")
    assert bot.error("system.echo", text="no") == bot.error("system.missing")
    assert (echo(bot, "yes"), echo(founder, "no")) == (200, 200)


def test_never_ends_an_open_stream_and_a_request_that_waits(founder, bot, shop, rule):
    held, before = bot.ask("shop.refund", amount=1), len(shop.requests)
    with bot.stream("gate.watch") as changes:
        assert next(changes) == {"ready": True}
        rule(effect="never", who=["agents"])
        assert list(changes) == []
    assert (founder.approve(held)["state"], len(shop.requests)) == ("withdrawn", before)


def test_a_read_that_must_ask_runs_once_signed(founder, bot, rule):
    rule(effect="ask", tools=["system.echo"])
    held = bot.ask("system.echo", text="hello")
    founder.approve(held)
    assert bot.call("gate.get", id=held["id"])["result"] == {"text": "hello"}


@pytest.mark.parametrize(
    ("arguments", "two"),
    [
        ({"amount": 500}, False),
        ({"amount": 499.5}, False),
        ({"amount": 500.5}, True),
        ({"amount": "9000"}, True),
        ({"amount": None}, True),
        ({"amount": [1]}, True),
        ({}, True),
    ],
)
def test_only_a_plain_false_spares_the_second_signature(
    founder, partner, bot, rule, arguments, two
):
    rule(effect="ask", tools=["shop.refund"], when="args.amount > 500", signatures=2)
    held = founder.approve(bot.ask("shop.refund", **arguments))
    assert held["state"] == ("held" if two else "done")
    if two:
        assert founder.post("gate.approve", founder.proof(held)).status_code == 403
        assert partner.approve(held)["state"] == "done"


def test_a_condition_that_is_not_a_boolean_holds(bot, rule):
    rule(effect="never", tools=["system.echo"], when="args.text")
    assert echo(bot) == 404


def test_a_named_approver_does_not_take_the_place_of_whoever_asks(founder, partner, bot, rule):
    rule(effect="ask", kinds=["spend"], approvers=[make_group(founder, "Finance", partner)])
    held = partner.approve(bot.ask("shop.refund", amount=2))
    assert held["state"] == "held"
    assert founder.approve(held)["state"] == "done"


def test_raising_the_amount_in_a_revision_brings_in_the_rule(founder, bot, rule):
    rule(effect="ask", tools=["shop.refund"], when="args.amount > 500", signatures=2)
    held = bot.ask("shop.refund", amount=3)
    held = founder.call("gate.revise", id=held["id"], digest=held["digest"], args={"amount": 900})
    assert founder.approve(held)["state"] == "held"


def test_a_rate_counts_a_person_together_with_their_agents(founder, partner, bot, rule):
    rule(effect="limit", tools=["system.echo"], calls=2, per="ever", each_person=True)
    assert [echo(founder), echo(bot), echo(bot), echo(partner)] == [200, 200, 429, 200]
    assert founder.call("rules.list")["rules"][0]["used"] == {"rate": 2}


def test_requests_approved_together_do_not_overspend_a_budget(founder, bot, rule):
    rule(effect="limit", tools=["shop.refund"], budget=100, cost="args.amount", per="ever")
    for amount in (-50, "5", True, None):
        assert "must be a number" in bot.error("shop.refund", amount=amount)["message"]
    holds = founder.approve_all(*(bot.ask("shop.refund", amount=n) for n in (59.5, 41, 40)))
    assert [hold["state"] for hold in holds] == ["done", "held", "done"]
    assert bot.error("shop.refund", amount=0.1)["code"] == "limit"


@pytest.mark.parametrize("terms", [{"effect": "never"}, {"effect": "ask", "signatures": 2}])
def test_a_rule_about_everything_can_still_be_removed(founder, partner, rule, terms):
    rule(kinds=["read", "write", "admin"], **terms)
    assert echo(founder) != 200
    held = founder.approve(founder.ask("rules.remove", name="test"))
    if "signatures" in terms:
        assert echo(founder) != 200
        partner.approve(held)
    assert echo(founder) == 200


def test_no_tool_that_is_beyond_rules_has_been_renamed(founder):
    assert BEYOND_RULES - {tool["name"] for tool in founder.call("system.tools")["tools"]} == set()


def test_no_rule_reaches_a_tool_that_takes_access_away_or_stops_work(founder):
    stopping = re.compile(r"\.(revoke|unshare|unlink|unregister|uninvite|cancel|stop|withdraw)")
    tools = founder.call("system.tools")["tools"]
    found = {
        one["name"] for one in tools if one["kind"] == "write" and stopping.search(one["name"])
    }
    assert "vault.revoke" in found and found <= BEYOND_RULES


def test_a_rule_reaches_a_list_that_a_module_calls(space, chief):
    chief.add_agent(tools=["gate.list"])
    chain = (chief.id, space.link("assistant"), "module:team")
    assert space.call(chain, "gate.list").result["holds"] == []
    chief.do("rules.add", name="No lists", effect="never", tools=["gate.list"])
    with pytest.raises(NotFound):
        space.call(chain, "gate.list")


def test_calls_are_not_judged_by_rules_once_the_last_is_gone(space, chief):
    chief.do("rules.add", name="One", effect="never", tools=["system.echo"])
    chief.do("rules.remove", name="One")
    assert space.space.rules.sources == []


def test_an_admin_cannot_make_a_rule_that_binds_an_owners_admin_acts(partner):
    error = partner.error("rules.add", name="Mine", effect="never", kinds=["admin"])
    assert error["message"].startswith("Only an owner")


@pytest.mark.parametrize(
    ("terms", "words"),
    [
        ({"tools": ["shop.refnud"]}, "tools: there is no tool shop.refnud"),
        ({"tools": ["gate.approve"]}, "tools: no rule applies to gate.approve"),
        ({"tools": ["vault.put"]}, "kinds: to cover vault.put, name admin"),
        ({"when": "amount > 5"}, "when: there is no amount"),
        ({"when": "args.amount >"}, "not valid CEL"),
        ({"who": ["member"]}, "who: member is no person"),
        ({"signatures": 9}, "signatures: 9 are needed"),
        ({"effect": "limit"}, "needs one"),
        ({"effect": "limit", "budget": 5}, "budget and cost go together"),
    ],
)
def test_a_rule_that_would_not_do_what_it_seems_to_is_refused(founder, terms, words):
    assert words in founder.error("rules.add", **{"name": "A", "effect": "ask", **terms})["message"]


def test_removing_the_second_person_does_not_remove_the_rule(space, chief):
    admin = invite(chief, "admin")
    member = invite(chief, "member")
    for name in ("Kept", "Ended"):
        chief.do("rules.add", name=name, effect="ask", tools=["system.echo"], signatures=2)
    assert admin.error("rules.remove_alone", name="Ended")["code"] == "conflict"
    chief.do("team.remove", person=admin.id)
    assert "Too few" in chief.error("rules.remove", name="Ended")["message"]
    for name in ("Kept", "Ended"):
        chief.do("rules.remove_alone", name=name)
    chief.call("rules.keep", name="Kept")
    assert [rule["ended_by"] for rule in member.call("rules.list")["rules"]] == ["Owner", None]

    space.restart().advance(73 * HOUR)

    eventually(lambda: [rule["name"] for rule in chief.call("rules.list")["rules"]] == ["Kept"])
    assert chief.approve(chief.ask("system.echo", text=""))["state"] == "held"


def explain(reader, decision):
    told = reader.call("rules.why", decision=decision)
    return told, {link["name"]: (link["answer"], link["because"]) for link in told["links"]}


def last_denial(founder):
    return founder.events("call.denied")[-1]["decision"]


def test_why_tells_what_each_link_had_then_and_not_now(founder):
    member = invite(founder, name="Reader")
    agent = member.add_agent("scribe", tools=["system.echo"])
    group = make_group(founder, "Readers", member)
    founder.do("team.share", to=group, resource="checkpoints", access="edit")
    allowed = agent.post("system.echo", {"text": ""}).json()["decision"]
    agent.error("gate.list")
    denied = last_denial(founder)
    member.do("keys.update", agent="scribe", tools=["gate.list"])
    founder.do("team.set_role", person=member.id, role="admin")

    told, links = explain(founder, allowed)
    assert (told["outcome"], told["tool"]) == ("allowed", "system.echo")
    assert links == {
        "Reader": ("allows", "The role member gave read on system."),
        "scribe": ("allows", "A grant gave read on system."),
    }
    told, links = explain(founder, denied)
    assert told["outcome"] == "denied"
    assert links["scribe"] == ("refuses", "gate.list was not among its tools.")


def test_why_names_the_rule_after_it_is_gone(founder, bot, rule):
    rule("Check first", effect="ask", tools=["system.echo"])
    reply = bot.post("system.echo", {"text": "why"}).json()
    founder.do("rules.remove", name="Check first")
    told, _ = explain(founder, reply["decision"])
    assert (told["outcome"], told["hold"]) == ("held", reply["held"]["id"])
    assert told["reason"] == 'the rule "Check first" applies'


def test_why_shows_a_member_neither_a_refusal_nor_the_decision_of_another(founder):
    member = invite(founder)
    own, others = (one.post("system.status").json()["decision"] for one in (member, founder))
    member.error("log.export")
    denied = last_denial(founder)
    assert explain(member, own)[0]["outcome"] == "allowed"
    missing = member.error("rules.why", decision="d_0")
    assert [member.error("rules.why", decision=one) for one in (others, denied)] == [missing] * 2
    assert explain(invite(founder, "auditor"), denied)[1]["Member"][0] == "refuses"
