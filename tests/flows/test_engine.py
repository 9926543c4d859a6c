from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from vyre_kernel.flows.dry_run import DryRun
from vyre_kernel.flows.versions import plan_from
from vyre_kernel.limits import RateLimit

EVERYTHING = """
- {id: one, call: bench.note, with: {value: "${{ input.n + 1 }}"}}
- if: steps.one.value > 1
  then: [{id: big, value: "n is ${{ input.n }}"}]
  else: [{fail: too small}]
- id: each
  for_each: "[1, 2, 3]"
  as: n
  steps: [{id: twice, value: "${{ n * 2 }}"}, {wait: 1m}]
- parallel:
  - [{id: left, call: bench.read, with: {text: left}}]
  - [{wait: 1h}, {id: right, value: right}]
output: ["${{ steps.big }}", "${{ steps.each.map(e, e.twice) }}", "${{ steps.left.text }}"]
"""


def test_a_run_that_is_restarted_at_every_wait_repeats_nothing(shop):
    run = shop.start(EVERYTHING, n=1)
    for _ in range(4):
        assert shop.run(run)["state"] == "waiting"
        shop.local.restart()
        shop.advance(3600)
    assert shop.run(run)["output"] == ["n is 1", [2, 4, 6], "left"]
    assert (shop.notes(), shop.effects) == ([2], ["left"])


def test_text_from_outside_is_never_an_expression(shop):
    shop.start("- {call: bench.note, with: {value: 'Hi ${{ input.n }}'}}", n="${{ 6 * 7 }}")
    assert shop.notes() == ["Hi ${{ 6 * 7 }}"]


def test_two_steps_that_ask_the_same_each_get_a_hold_and_one_touch_approves_both(shop):
    run = shop.start(
        "- {id: all, for_each: '[1, 2]', at_once: 10,"
        " steps: [{id: sent, call: bench.send, with: {text: same}}]}\n"
        "output: ${{ steps.all }}"
    )
    holds = shop.held()
    assert shop.effects == []
    shop.owner.approve_all(*holds)
    assert shop.run(run)["output"] == [{"sent": {"text": "same"}}] * 2
    assert shop.effects == ["same", "same"]


def test_a_rejection_is_not_retried_and_takes_the_failure_branch(shop):
    run = shop.start(
        "- call: bench.send\n  with: {text: hi}\n"
        "  on_failure: [{call: bench.note, with: {value: '${{ error.message }}'}}]"
    )
    shop.owner.call("gate.reject", id=shop.held()[0]["id"], note="too soon")
    assert (shop.run(run)["state"], shop.notes()) == ("done", ["It was rejected: too soon"])


def test_an_unknown_outcome_waits_for_a_person_even_past_the_timeout(shop):
    run = shop.start("- {call: bench.send, with: {text: down}, timeout: 1h}")
    hold = shop.owner.approve(shop.held()[0])
    shop.advance(7200)
    assert (hold["state"], shop.run(run)["state"]) == ("unknown", "waiting")
    shop.owner.call("gate.settle", id=hold["id"], happened=True)
    assert (shop.run(run)["state"], shop.effects) == ("done", ["down"])


def test_a_timeout_withdraws_the_hold_and_resuming_asks_again(shop):
    run = shop.start("- call: bench.note\n- {call: bench.send, with: {text: hi}, timeout: 1h}")
    (first,) = shop.held()
    shop.advance(3600)
    assert (shop.run(run)["error"]["code"], shop.held()) == ("timeout", [])
    shop.act("resume", run)
    (second,) = shop.held()
    assert second["id"] != first["id"]
    shop.owner.approve(second)
    assert (shop.run(run)["state"], shop.notes(), shop.effects) == ("done", [None], ["hi"])


@pytest.mark.parametrize(("tool", "tries"), [("read", 3), ("draft", 1)])
def test_only_what_left_nothing_done_is_retried(shop, tool, tries):
    run = shop.start(f"- {{call: bench.{tool}, with: {{text: down}}, retries: 2}}")
    for _ in range(3):
        shop.settle()
        shop.advance(60)
    assert (shop.run(run)["error"]["code"], len(shop.effects)) == ("upstream", tries)


def test_cancelling_takes_back_holds_and_tasks(shop):
    run = shop.start(
        "- parallel: [[{call: bench.send, with: {text: hi}}], [{task: {id: t1}}]]\n"
        "- call: bench.note"
    )
    assert len(shop.held()) == 1
    shop.act("cancel", run)
    assert (shop.run(run)["state"], shop.held(), shop.notes()) == ("cancelled", [], [])
    assert shop.effects == ["dropped t1"]


def test_a_task_step_ends_with_its_event(shop):
    run = shop.start("- {id: t, task: {id: t1}}\noutput: ${{ steps.t.evidence }}")
    shop.settle()

    async def finish(work):
        work.emit("job.done", "jobs/t2", evidence="another")
        work.emit("job.done", "jobs/t1", evidence="this")

    shop.local.change(finish)
    assert shop.run(run)["output"] == "this"


def test_a_wait_ends_only_with_a_later_event_that_fits(shop):
    shop.owner.call("bench.note", topic="a", value=2)
    run = shop.start("- {wait_for: note.added, resource: notes/a, where: {value: 2}}")
    shop.settle()
    shop.owner.call("bench.note", topic="ab", value=2)
    shop.owner.call("bench.note", topic="a", value=1)
    assert shop.run(run)["state"] == "waiting"
    shop.owner.call("bench.note", topic="a", value=2)
    assert shop.run(run)["state"] == "done"


def test_after_a_failure_no_further_item_begins(shop):
    run = shop.start(
        "- for_each: '[1, 0, 2]'\n  steps: [{call: bench.note, with: {value: '${{ 2 / item }}'}}]"
    )
    assert "division by zero" in shop.run(run)["error"]["message"]
    assert shop.notes() == [2]


def test_too_many_items_fail_the_run_and_name_the_limit(shop):
    run = shop.start("- {for_each: input.all, steps: [{call: bench.note}]}", all=[0] * 1001)
    assert "at most 1,000 items" in shop.run(run)["error"]["message"]
    assert shop.notes() == []


def test_a_sub_flow_stays_as_it_was_when_its_caller_was_turned_on(shop):
    shop.turn_on(
        "name: inner\nsteps: [{id: n, value: '${{ input.n + 1 }}'}]\noutput: ${{ steps.n }}"
    )
    shop.turn_on("name: test\nsteps: [{id: r, run: inner, with: {n: 1}}]\noutput: ${{ steps.r }}")
    shop.turn_on("name: inner\nsteps: [{fail: changed}]")
    shop.local.restart()
    assert shop.run(shop.start(None))["output"] == 2


def test_a_key_starts_one_run(shop):
    assert shop.start("- call: bench.note", key="k") == shop.start(None, key="k")
    assert shop.notes() == [None]


def test_flows_that_trigger_each_other_stop(shop):
    shop.turn_on("name: loop\ntrigger: {event: note.added}\nsteps: [{call: bench.note}]")
    shop.owner.call("bench.note")
    runs = list(shop.runs().values())
    assert [run["state"] for run in runs] == ["done"] * 6 + ["failed"]
    assert "at most 5 deep" in runs[-1]["error"]["message"]


def test_a_loop_that_fans_out_is_cut_short_and_names_the_limit(shop, monkeypatch):
    monkeypatch.setattr(shop.flows.runs, "_knock_ons", RateLimit(3, "runs caused by caused runs"))
    twice = "[{call: bench.note}, {call: bench.note}]"
    shop.turn_on(f"name: loop\ntrigger: {{event: note.added}}\nsteps: {twice}")
    shop.owner.call("bench.note")
    errors = [run["error"] for run in shop.runs().values()]
    assert errors.count(None) == 1 + 2 + 3
    assert all("caused by caused runs" in error["message"] for error in filter(None, errors))


def test_a_flow_sees_only_the_events_that_its_person_may_read(shop):
    member = shop.local.add_person("Member")
    shop.local.grant(member.id, ["admin"], "flows")
    shop.local.grant(member.id, ["read"], "notes/open")
    shop.local.grant(member.id, ["read"], "notes/masked", fields=frozenset({"topic"}))
    text = "name: spy\ntrigger: {event: note.added, when: input.data.value > 0}\nsteps: [value: 1]"
    member.do("bench.turn_on", text=text)
    for topic, value in (("hidden", 1), ("masked", 1), ("open", 0), ("open", 1)):
        shop.owner.call("bench.note", topic=topic, value=value)
    (run,) = shop.runs().values()
    assert (run["input"]["resource"], run["input"]["data"]) == ("notes/open", {"value": 1})


def test_a_pause_delays_a_run_and_loses_none(shop):
    shop.turn_on(
        "name: t\ntrigger: {event: note.added}\nsteps: [{call: bench.read, with: {text: a}}]"
    )
    access = shop.local.space.access
    shop.local.change(lambda work: access.set_paused(work, True))
    shop.owner.call("bench.note")
    shop.local.restart()
    assert shop.effects == []
    shop.owner.do("system.resume")
    assert [run["state"] for run in shop.runs().values()] == ["done"]


def test_removing_its_person_ends_a_flow(shop):
    admin = shop.local.add_person("Admin", "role:admin")
    admin.do("bench.turn_on", text="name: test\nsteps: [wait: 1h, call: bench.note]")
    run = shop.start(None)
    shop.local.change(lambda work: shop.local.space.identity.revoke(work, admin.id))
    assert (shop.run(run)["state"], shop.flows.versions.live) == ("cancelled", {})


def _set_clock(shop, *time):
    shop.local.now = int(datetime(*time, tzinfo=ZoneInfo("Europe/Berlin")).timestamp() * 1000)
    shop.owner.sign_in()


@pytest.mark.parametrize(("rule", "runs"), [("all", 5), ("latest", 1), ("none", 0)])
def test_missed_times_follow_the_catch_up_rule(shop, rule, runs):
    _set_clock(shop, 2035, 1, 1, 12, 30)
    shop.turn_on(
        f"name: t\ntrigger: {{cron: 0 * * * *, zone: UTC, catch_up: {rule}}}\nsteps: [value: 1]"
    )
    shop.local.stop()
    shop.local.now += 5 * 3600 * 1000
    shop.local.start()
    assert len(shop.runs()) == runs


def test_a_dry_run_reads_and_does_nothing_else(shop):
    async def read(tool, arguments):
        return {"text": "read"} if tool == "bench.read" else None

    plan = plan_from({"text": f"name: t\nsteps:\n{EVERYTHING}", "flows": {}})
    unsure, sure = DryRun(read, {}, 0), DryRun(read, {"one": {"value": 5}}, 0)
    for dry in (unsure, sure):
        shop.local.run(dry.walk, plan, {"n": 4})
    assert [step["state"] for step in unsure.steps] == ["would", "unknown"]
    assert unsure.steps[0]["step"]["with"] == {"value": 5}
    assert (sure.complete, sure.output) == (True, ["n is 4", [2, 4, 6], "read"])


FAULTS = [
    ("- call: bench.nite", "line 3: A Flow can call no tool bench.nite. Did you mean bench.note?"),
    ("- call: gate.approve", "line 3: A Flow can call no tool gate.approve"),
    ("- call: bench.read", "line 3: bench.read needs text."),
    ("- call: bench.note\n  with:\n    topc: a", "line 5: bench.note takes no topc. Did you mean"),
    ("- call: bench.read\n  with: {text: 5}", "line 4: text: Input should be a valid string"),
    ("- value: 1\n- value: ${{ 1 + }}", "line 4: `1 +` is not valid CEL"),
    ("- value: ${{ 1", "line 3: A `${{` is not closed"),
    ("- value: {{ input.a }}", "line 3: A key must be text. Write an expression as ${{"),
    ("- value: ${{ steps.b }}\n- {id: b, value: 1}", "line 3: No step b ends before this one"),
    ("- parallel:\n  - [{id: a, value: 1}]\n  - [value: '${{ steps.a }}']", "line 5: No step a"),
    (
        "- {id: a, value: 1}\n- value: ${{ a }}",
        "line 4: There is no variable a here. Write steps.a",
    ),
    ("- {id: a, value: 1}\n- {id: a, value: 2}", "line 4: Two steps have the id a"),
    ("- wait: soon", "line 3: Give a duration"),
    ("- wait_until: 2030-01-01T09:00", "line 3: Give a time with its offset"),
    ("- wait_for: call.allowed", "line 3: A Flow can follow no event call.allowed"),
    ("- run: other", "line 3: No Flow named other is on"),
    ("- cal: bench.note", "line 3: steps: a step has exactly one of"),
    (
        "- call: bench.note\n  timout: 1s",
        "line 4: timout: no such field here. Did you mean timeout",
    ),
    ("- value: 1\n  value: 2", "line 4: value is given twice"),
    ("- &a {value: 1}\n- *a", "Aliases are not read"),
    ("- if: !input.a\n  then: []", "line 3: Aliases are not read, nor are tags. Quote a value"),
    ("- value: 1\n---\nname: b", "line 5: A second document"),
    ("- value: \x01", "line 3: It holds a control character"),
    ("- value: ${{ input.nam }}\ninputs: {name: Who}", "line 3: There is no input nam. Did you"),
    ("- value: 1\ntrigger: {webhook: {secret: s}}", "line 4: You can use no secret s."),
    ("- value: 1\n\t- value: 2", "line 4: Not YAML"),
    ("- value: " + "[" * 5000 + "]" * 5000, "nested more than 32"),
    ("- value: 1\ntrigger: {cron: 0 9 * * *}", "line 4: trigger: cron and zone go together"),
    ("- value: 1\ntrigger: {cron: 0 9 * *, zone: UTC}", "line 4: trigger: cron: give five fields"),
    ("- value: 1\ntrigger: {cron: 0 9 * * *, zone: Berlin}", "line 4: trigger: zone: give a name"),
]


def test_a_faulty_flow_is_refused_with_its_line_and_the_fix(shop):
    for steps, words in FAULTS:
        assert words in shop.owner.error("bench.lint", text=f"name: t\nsteps:\n{steps}")["message"]


def test_yaml_leaves_what_looks_like_text_as_text(shop):
    run = shop.start("- value: 0\noutput: [no, 007, 01:30, 2030-01-01, 1e3, 7, 1.5, true, null]")
    assert shop.run(run)["output"] == [
        "no",
        "007",
        "01:30",
        "2030-01-01",
        1000,
        7,
        1.5,
        True,
        None,
    ]
