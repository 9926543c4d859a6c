"""A team at work: who may call what, someone leaving, a guest, and the pages and the CLI."""

import json
import re
import subprocess

from playwright.sync_api import expect

from tests.harness.browser import approve_in_dialog, check_accessible, press, screenshots
from tests.harness.callers import Agent
from tests.harness.daemon import BIN, Daemon
from tests.harness.team import code_works, invite, make_group
from tests.reference import FOLDER, tools

MAIL = {"via": "mailbox", "to": ["client@example.com"], "text": "Hello", "reason": "A greeting"}


def test_the_table_of_who_may_call_what_is_not_stale(tmp_path):
    written = dict(tools.pages(tmp_path / "home"))
    checked_in = {f"tools/{file.name}": file.read_text() for file in FOLDER.glob("tools/*")}
    assert checked_in == written, "Run `make generate`."


def test_removing_a_member_stops_their_agents_streams_and_holds_at_once(founder):
    member = invite(founder, name="Leaver")
    agent = member.add_agent(tools=["gate.request", "gate.watch", "system.echo"])
    holds = [caller.ask("gate.request", **MAIL) for caller in (member, agent)]
    with member.stream("gate.watch") as theirs, agent.stream("gate.watch") as agents:
        assert next(theirs) == next(agents) == {"ready": True}

        founder.do("team.remove", person=member.id)

        assert list(theirs) == list(agents) == []
    for caller in (member, agent):
        assert caller.error("system.echo", text="")["code"] == "unauthenticated"
    assert [founder.call("gate.get", id=hold["id"])["state"] for hold in holds] == ["withdrawn"] * 2
    assert founder.call("mailbox.list")["messages"] == []
    assert not code_works(founder, member.recovery_code)
    credential = member.passkey.sign(member.auth("login/options"))
    assert member.http.post("/v1/auth/login", json={"credential": credential}).status_code == 403


def test_a_guest_cannot_tell_a_hidden_thing_from_a_missing_one(founder):
    guest = invite(founder, "guest")
    reply = founder.post("gate.request", MAIL).json()
    device = founder.call("team.devices")["devices"][0]["id"]
    passkey = founder.call("passkeys.list")["passkeys"][0]["id"]
    mail = {name: value for name, value in MAIL.items() if name != "via"}
    things = [
        ("gate.get", "id", reply["held"]["id"], {}),
        ("gate.reject", "id", reply["held"]["id"], {}),
        ("gate.list", "cursor", reply["held"]["id"], {}),
        ("gate.request", "via", "mailbox", mail),
        ("rules.why", "decision", reply["decision"], {}),
        ("team.devices", "person", founder.id, {}),
        ("team.revoke_device", "id", device, {}),
        ("team.cancel_recovery", "person", founder.id, {}),
        ("passkeys.remove", "id", passkey, {}),
    ]

    def seen(response):
        return response.status_code, response.content, sorted(response.headers)

    absent = seen(guest.post("no.such_tool"))
    for tool, field, hidden, more in things:
        for name in (hidden, hidden[:-4] + "0000"):
            assert seen(guest.post(tool, {field: name, **more})) == absent, (tool, name)
        logged = guest.call("log.list", routine=True, limit=2)["events"]
        one, other = ({**event, "seq": 0, "time": "", "decision": ""} for event in logged)
        assert (one, one["type"]) == (other, "call.denied"), tool
        for event in logged:
            assert seen(guest.post("rules.why", {"decision": event["decision"]})) == absent
    theirs = {tool["name"] for tool in guest.call("system.tools")["tools"]}
    hidden_tools = {tool["name"] for tool in founder.call("system.tools")["tools"]} - theirs
    assert {"team.people", "vault.list", "log.export"} <= hidden_tools
    for tool in hidden_tools:
        assert seen(guest.post(tool, {"not": "valid"})) == absent, tool
    assert guest.call("gate.list")["holds"] == []
    assert not any(guest.call("gate.count").values())


def look(page, name):
    check_accessible(page)
    screenshots(page, name)


def test_a_person_joins_by_the_link_that_the_page_makes(founder, browsers):
    page = browsers.signed_in(founder, "/team")
    page.get_by_role("button", name="Invite").click()
    page.get_by_label("Who it is for").fill("Client")
    page.get_by_label("Role").select_option("guest")
    page.get_by_role("button", name="Make the link").click()
    expect(page.locator("#approval").get_by_text("Invite Client as guest")).to_be_visible()
    screenshots(page, "team-card")
    approve_in_dialog(page)
    expect(page.get_by_text("It opens only on Vyre's own machine")).to_be_visible()
    expect(page.locator("#code-picture")).to_be_hidden()
    link = page.locator("#code").inner_text()
    look(page, "team-invitation")
    assert link.partition("#")[2] not in json.dumps(founder.events())

    theirs = browsers.visitor(founder.daemon.url)
    theirs.goto(link)
    theirs.get_by_label("Your name").fill("Client")
    theirs.get_by_role("button", name="Create a passkey").click()
    expect(theirs.locator("#recovery-code")).to_have_text(re.compile(r"(\w{4}-){7}"))
    theirs.goto("/account")
    expect(theirs.get_by_text("Client · Guest")).to_be_visible()

    page.goto("/team/groups")
    page.get_by_role("button", name="New group").click()
    page.get_by_label("Name", exact=True).fill("Clients")
    page.locator("#new-group").get_by_label("Client", exact=True).check()
    page.get_by_role("button", name="Make the group").click()
    approve_in_dialog(page)
    page.locator(".entry", has_text="Clients").get_by_role("button", name="Change").click()
    page.locator("dialog[open]").get_by_label("Owner").check()
    page.locator("dialog[open]").get_by_role("button", name="Save").click()
    approve_in_dialog(page)
    expect(page.get_by_text("Client, Owner")).to_be_visible()

    page.goto("/team/shares?resource=vault")
    page.get_by_role("button", name="Share").click()
    page.get_by_label("With").select_option(label="Clients (group)")
    page.locator("#share").get_by_role("button", name="Share").click()
    approve_in_dialog(page)
    page.goto("/team")
    page.get_by_role("link", name="Client").click()
    expect(page.get_by_text("Clients may view")).to_be_visible()
    page.get_by_role("button", name="Recover account").click()
    approve_in_dialog(page)
    theirs.goto("/")
    theirs.get_by_role("button", name="Stop the recovery").click()
    expect(theirs.get_by_text("Stopped.")).to_be_visible()
    assert founder.call("team.recoveries")["recoveries"] == []


def test_a_rule_made_on_the_page_holds_a_call_and_is_explained(owner, admin, browsers):
    make_group(owner, "Finance", admin)
    agent, page = owner.add_agent(), browsers.signed_in(owner, "/rules")
    page.get_by_role("button", name="New rule").click()
    page.get_by_label("Name", exact=True).fill("Long echoes")
    page.get_by_label("Tools").fill("system.echo")
    page.get_by_label("Only if").fill("size(args.text) > 3")
    page.locator("[name=approvers][value^=group]").check()
    look(page, "rules-new")
    page.get_by_role("button", name="Add the rule").click()
    approve_in_dialog(page)
    expect(page.locator(".entry").get_by_text("so must 1 of Finance")).to_be_visible()
    decision = agent.post("system.echo", {"text": "long"}).json()["decision"]
    page.get_by_role("button", name="Pause all agents").click()
    page.locator("#confirmation .danger").click()
    expect(page.get_by_text("Agents are paused.")).to_be_visible()
    page.goto(f"/why/{decision}")
    expect(page.get_by_text('the rule "Long echoes" applies')).to_be_visible()
    assert "The role owner gave read on everything." in owner.daemon.vyre("why", decision).stdout

    owner.do("rules.add", name="Nothing", effect="never", kinds=["read", "write", "admin"])
    page.goto("/")
    expect(page.get_by_role("heading", name="Needs you", exact=True)).to_be_visible()
    page.goto("/rules")
    page.get_by_role("button", name="Remove Nothing").click()
    expect(page.locator("#approval").get_by_text("refuse it")).to_be_visible()
    screenshots(page, "rules-card")
    approve_in_dialog(page)
    assert [rule["name"] for rule in owner.call("rules.list")["rules"]] == ["Long echoes"]


def test_an_invitation_that_needs_two_people_is_made_and_signed_in_browsers(owner, admin, browsers):
    rule = {"kinds": ["admin"], "tools": ["team.invite"], "signatures": 2}
    owner.do("rules.add", name="Two invite", effect="ask", **rule)
    page = browsers.signed_in(owner, "/team")
    press(page, "Invite")
    page.get_by_label("Who it is for").fill("Newcomer")
    press(page, "Make the link")
    approve_in_dialog(page)
    expect(page.locator("#code-about")).to_contain_text("only once the others have signed")
    code = page.locator("#code").inner_text().partition("#")[2]
    look(page, "team-invitation-waits")
    assert not code_works(owner, code)

    theirs = browsers.signed_in(admin)
    card = theirs.locator(".hold", has_text="Invite Newcomer as member")
    expect(card).to_be_visible()
    look(theirs, "team-second-signature")
    press(card, "Approve")
    expect(theirs.get_by_text("Approved and done.")).to_be_visible()
    assert code_works(owner, code)


def test_a_watch_only_key_from_the_page_or_the_cli_only_reads(daemon, owner, browsers):
    page = browsers.signed_in(owner, "/keys")
    press(page, "New key")
    form = page.locator("#new-key")
    form.get_by_label("Agent's name").fill("Watcher")
    form.get_by_label("Watch only").check()
    press(form, "Make the key")
    approve_in_dialog(page)
    expect(page.locator("#key")).to_contain_text("vyre_")
    made = json.loads(daemon.vyre("keys", "add", "Other", "--watch-only", "--json").stdout)
    owner.approve(made["held"])
    for key in (page.locator("#key").inner_text(), made["key"]):
        watcher = Agent(daemon, key)
        assert {tool["kind"] for tool in watcher.call("system.tools")["tools"]} == {"read"}
        assert watcher.error("gate.request", **MAIL) == watcher.error("log.feed")


def test_a_cli_logs_in_by_matching_words_works_and_logs_out(founder, browsers, tmp_path):
    admin, laptop = invite(founder, "admin", "Remote"), Daemon(tmp_path / "laptop")
    with subprocess.Popen(
        [BIN / "vyre", "login", founder.daemon.url, "--name", "Laptop"],
        env=laptop.environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    ) as login:
        try:
            link, words = (
                login.stderr.readline().split()[-1],
                login.stderr.readline().split(": ")[1],
            )
            page = browsers.signed_in(admin, link)
            expect(page.locator(".team-words")).to_have_text(words.strip())
            page.get_by_role("button", name="The words match").click()
            approve_in_dialog(page)
            assert "as Remote" in login.communicate(timeout=60)[0]
        finally:
            login.kill()
    kept = sorted(path.parent.name for path in tmp_path.glob("laptop-state/vyre/*/*"))
    assert kept == ["checkpoints", "logins"]

    def act(*words):
        reply = json.loads(laptop.vyre(*words, "--json").stdout)
        assert admin.approve(reply["held"])["state"] == "done"
        return reply

    assert code_works(admin, act("team", "invite", "New", "--role", "guest")["code"])
    act("team", "group", "Night shift", "--add", "remote")
    act(
        "rules",
        "add",
        "Few",
        "limit",
        "--tool",
        "vault.list",
        "--calls",
        "5",
        "--who",
        "Night shift",
    )
    assert "When Night shift calls vault.list" in laptop.vyre("rules", "list").stdout
    assert "Laptop (this one)" in laptop.vyre("devices", "list").stdout
    assert re.search(r"Remote +admin +Night shift", laptop.vyre("team", "list").stdout)
    assert code_works(admin, act("passkeys", "renew-code")["code"])

    laptop.environment["VYRE_URL"] = founder.daemon.url.replace("localhost", "127.0.0.1")
    assert "There is no key" in laptop.vyre("team", "list", check=False).stderr
    laptop.vyre("logout")
    assert "Laptop" not in [one["name"] for one in admin.call("team.devices")["devices"]]
