import csv
import io
import random

import pytest
from markdown_it import MarkdownIt

from tests.harness.team import invite, make_group
from vyre_kernel.chain import Chain
from vyre_kernel.contract import iso_time, limits
from vyre_modules.audit.index import BLOCK
from vyre_modules.audit.wording import sentence

LETTER = {"via": "mailbox", "to": ["client@example.com"], "text": "Hello", "reason": "Asked"}


def listed(person, /, **filters):
    found, cursor = [], {}
    while True:
        page = person.call("log.list", limit=200, **filters, **cursor)
        found += page["events"]
        if not page["cursor"]:
            return found
        cursor = {"cursor": page["cursor"]}


def said(person, /, **filters):
    return [event["says"] for event in listed(person, **filters)]


def test_no_filter_misses_or_invents_an_event_across_blocks_and_a_restart(space):
    owner, member, chance = space.owner, invite(space.owner), random.Random(1)
    people, start = [owner.id, member.id], space.now

    async def write(work):
        for number in range(3 * BLOCK + 100):
            work.chain = Chain((chance.choices(people, [5, 1])[0],))
            work.now = start + number * 10 + chance.randrange(-3000, 3000)
            place = chance.choices(["a/b", "a/bc", "a/b/c", "z"], [2, 2, 1, 400])[0]
            work.emit("thing.done", place, tool=chance.choice(["x.one", "x.two", "y.one"]))

    space.change(write)
    everything = owner.events("thing.done")[::-1]
    for _ in range(2):
        for _ in range(12):
            reader, under = chance.choice([owner, member]), chance.choice(["a", "a/b", "a/b/c"])
            tool = chance.choice(["x", "x.two", "y.one"])
            since, until = sorted(start + chance.randrange(-9000, 140_000) for _ in range(2))
            expected = [
                event["seq"]
                for event in everything
                if reader is owner or event["chain"] == [member.id]
                if f"{event['resource']}/".startswith(f"{under}/")
                if f"{event['data']['tool']}.".startswith(f"{tool}.")
                if since <= event["time"] < until
            ]
            times = {"since": iso_time(since), "until": iso_time(until)}
            found = listed(reader, resource=under, tool=tool, **times)
            assert [event["seq"] for event in found] == expected
        space.restart()
    theirs = [event["seq"] for event in everything if event["chain"] == [member.id]]
    assert [event["seq"] for event in listed(owner, person="member", type="thing")] == theirs


def test_the_default_view_tells_the_story_without_routine_reads(space):
    owner, agent = space.owner, space.owner.add_agent()
    agent.call("system.echo", text="routine")
    hold = agent.ask("gate.request", **LETTER)
    title = owner.approve(hold)["content"]["title"]
    assert said(owner)[:3] == [
        f"“{title}” was carried out.",
        f"Owner signed “{title}” with a passkey.",
        f"assistant (for Owner) asked for approval of “{title}”.",
    ]
    assert "assistant (for Owner) used system.echo." not in said(owner)
    assert "assistant (for Owner) used system.echo." in said(owner, agent="assistant", routine=True)
    decision = owner.call("gate.get", id=hold["id"])["decision"]
    types = [event["type"] for event in listed(owner, decision=decision)]
    assert types == ["hold.done", "hold.started", "hold.prepared", "call.asked"]
    assert "hold.signed" in [event["type"] for event in listed(owner, tool="gate.request")]


@pytest.mark.parametrize(
    ("kind", "values", "expected"),
    [
        ("flow.turned_on", {"name": "Dunning"}, "Owner: flow “Dunning” turned on."),
        ("mail.arrived", {"name": None}, "Owner: mail arrived."),
        ("note.added", {"name": "{who}"}, "Owner wrote down {who}."),
        ("note.added", {}, "Owner: note added."),
    ],
)
def test_an_event_with_no_wording_or_no_data_still_reads(kind, values, expected):
    wording = {"note.added": "{who} wrote down {name}."}
    assert sentence(wording, kind, {"who": "Owner", **values}) == expected


def test_a_member_sees_only_their_own_and_cannot_tell_hidden_from_missing(space):
    owner, member = space.owner, invite(space.owner)
    hidden, missing = owner.ask("gate.request", **LETTER)["id"], "h_" + "0" * 24
    for hold in (hidden, missing):
        member.error("gate.get", id=hold)
    for tool in ("log.export", "log.lost"):
        member.error(tool)
    events = listed(member, routine=True)
    assert all(member.id in [link["id"] for link in event["chain"]] for event in events)
    refusals = listed(member, type="call.denied")
    assert [(one["resource"], one["hold"], one["data"]) for one in refusals] == [
        ("", None, {"tool": tool}) for tool in ("log_lost", "log_export", "gate.get", "gate.get")
    ]
    assert member.call("log.get", seq=refusals[-1]["seq"]) == refusals[-1]
    assert said(member, resource=f"holds/{hidden}", routine=True) == []
    assert said(member, person="Owner") == said(member, person="Nobody") == []
    assert said(member, tool="log.export") == said(member, tool="log.lost") == []
    assert len(said(member, tool="gate.get")) == 2
    others = listed(owner, resource=f"holds/{hidden}", type="hold")[0]
    assert member.error("log.get", seq=others["seq"]) == member.error("log.get", seq=10**9)
    assert said(member, decision=others["decision"]) == []
    assert "may not read" in listed(invite(owner, "auditor"), type="call.denied")[-1]["data"]["why"]


@pytest.mark.parametrize("paused", [False, True])
def test_a_member_s_log_does_not_show_which_name_over_mcp_was_a_tool(space, paused):
    member = invite(space.owner)
    agent = member.add_agent()
    if paused:
        member.call("system.pause")
    for name in ("vault_list", "vault_lost"):
        request = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": name}}
        assert agent.http.post("/mcp", json=request).json()["result"]["isError"]
    missing, hidden = (
        str([event[part] for part in ("type", "says", "resource", "tool", "data")])
        for event in listed(member, agent="assistant", type="call")
    )
    assert hidden == missing.replace("lost", "list")
    assert said(member, tool="vault.list") == said(member, tool="vault") == []
    assert len(said(space.owner, tool="vault.list")) == 1


@pytest.mark.parametrize(
    "bad",
    [
        {"since": "04/01/2027"},
        {"since": "2027-01-04T09:00:00"},
        {"until": "2020-01-01", "since": "2021-01-01"},
        {"person": "Nobody"},
        {"resource": "a/" * 20},
    ],
)
def test_a_bad_filter_is_refused_by_name(space, bad):
    assert space.owner.error("log.list", **bad)["message"].startswith(f"{next(iter(bad))}: ")


def test_long_data_is_left_out_of_a_list_and_given_alone(space):
    space.owner.call("system.echo", text="x" * 50_000)
    (event,) = listed(space.owner, tool="system.echo")
    assert (event["large"], event["erased"], event["data"]) == (True, False, None)
    assert len(space.owner.call("log.get", seq=event["seq"])["data"]["arguments"]["text"]) == 50_000


def test_a_watch_resumes_and_leaves_out_reads_and_other_people(space):
    owner, member = space.owner, invite(space.owner)
    size = member.call("log.list")["size"]
    owner.ask("gate.request", **LETTER)
    member.call("log.list")
    member.error("log.export")
    with member.stream("log.watch", after=size) as items:
        assert next(items) == {"ready": True}
        assert [event["tool"] for event in next(items)["events"]] == ["log_export"]
        member.error("log.report")
        assert [event["tool"] for event in next(items)["events"]] == ["log_report"]


def test_the_feed_has_no_gap_and_needs_a_key_made_for_it(space):
    owner = space.owner
    for key in (owner.add_agent("plain"), owner.add_agent("watcher", watch_only=True)):
        assert key.error("log.feed")["code"] == "not_found"
    feeder = owner.add_agent("siem", tools=["log.feed"])
    page = feeder.call("log.feed", limit=7)
    events = page["events"]
    space.restart()
    while page["more"]:
        page = feeder.call("log.feed", cursor=page["cursor"], limit=40)
        events += page["events"]
    assert [event["seq"] for event in events] == list(range(1, len(events) + 1))
    assert "'salt'" not in str(events)
    quiet = feeder.call("log.feed", cursor=page["cursor"], seconds=0.05)["events"]
    assert [event["tool"] for event in quiet] == ["log.feed"]
    for cursor in ("3." + "0" * 16, "99999" + page["cursor"]):
        assert "rolled back" in feeder.error("log.feed", cursor=cursor)["message"]


def test_a_report_names_who_had_access_then_and_not_now(space):
    owner = space.owner
    early, stayer = invite(owner, name="Early"), invite(owner, name="Stayer")
    owner.do("team.remove", person=early.id)
    space.advance(limits.DAY)
    since = iso_time(space.now)
    make_group(owner, "Sales", stayer)
    space.advance(1000)
    owner.do("team.remove", person=stayer.id)
    space.advance(1000)
    until = iso_time(space.now)
    invite(owner, name="Late")
    report = owner.call("log.report", since=since, until=until)
    assert [(row["who"], row["access"], bool(row["until"])) for row in report["access"]] == [
        ("Owner", "Role: owner", False),
        ("Server's CLI", "Device of Owner", False),
        ("Stayer", "Role: member", True),
        ("Stayer", "Group: Sales", True),
    ]
    assert "Owner removed Stayer from the team." in [row["what"] for row in report["changes"]]
    assert [(row["signed_by"], row["state"]) for row in report["approvals"]] == [
        ("Owner", "done")
    ] * 2
    assert "Early" not in str(report)


def test_names_in_a_report_never_become_formulas_or_markup(space):
    names = ["=1+1", "@SUM(A1)", "a;=2+2", "-3", "x | <b>[y](z)"]
    for name in names:
        invite(space.owner, name=name)
    table = space.owner.post("log.report_file").content.decode("utf-8-sig")
    for delimiter in ",;":
        cells = [
            cell for row in csv.reader(io.StringIO(table), delimiter=delimiter) for cell in row
        ]
        assert not [cell for cell in cells if cell.lstrip().startswith(tuple("=+-@"))]
    assert "'=1+1" in [row["who"] for row in csv.DictReader(io.StringIO(table))]
    markdown = space.owner.post("log.report_file", {"format": "markdown"}).text
    assert "<td>x | &lt;b&gt;[y](z)</td>" in MarkdownIt().enable("table").render(markdown)
