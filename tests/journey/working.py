"""The middle of the week: chats, a goal, a Flow and a page."""

from tests.harness.browser import PHONE, press, screenshots
from tests.harness.chats import MODEL_KEY, end_sessions
from tests.harness.daemon import eventually
from tests.harness.jobs import finish
from tests.harness.models import Say, Tool, Write
from tests.harness.programs import program
from tests.harness.providers import installed
from tests.journey.week import approve, fill, link_in, sees, submit_and_approve, visit

FLOW = """\
name: remind
steps:
  - id: open
    call: records.list
    with:
      type: Clients
      where: [{field: owed, op: gt, value: "1000"}]
  - for_each: steps.open.records
    as: client
    steps:
      - call: gate.request
        with:
          via: work
          to: ["${{ client.values.email }}"]
          subject: A reminder
          text: ${{ client.values.name }} owes ${{ client.values.owed }}.
          reason: It is a large sum.
"""


def install_a_provider(week):
    """By the real npm, from the cache that `make test` has filled. The second one is lent."""
    program("npm")
    lent = installed("claude", "codex") / "codex"
    week.server.environment["npm_config_prefer_offline"] = "true"
    week.server.cleanup.callback(end_sessions, week.server)
    assert "Choose from claude" in week.server.refusal("providers", "install")
    assert "is ready" in week.vyre("providers", "install", "claude")
    (week.server.home / "providers/codex").symlink_to(lent)


def chat_with_two_providers(week):
    assert "`vyre providers add`" in week.server.refusal("chat", "new", "Hello")
    page = week.owner
    visit(page, "Chats", "Add an account")
    press(page, "New account")
    fill(page, {"Name": "models", "Service": "OpenAI-compatible", "API key": MODEL_KEY})
    fill(page, {"Address": week.models.url})
    for label in ("Anthropic Messages", "OpenAI Responses", "Let the whole team use it"):
        page.get_by_label(label).check()
    press(page.get_by_role("dialog"), "Add")
    card = page.get_by_role("dialog", name="Read it, then approve")
    for words in ("The whole team", "No limit", "Goes into the vault"):
        sees(card, words)
    screenshots(page, "journey-account")
    approve(card)

    week.models.script(Tool("records_list", type="Clients"), Say("Müller GmbH owes the most."))
    visit(page, "Chats")
    fill(page, {"Message": "Who owes the most?"})
    press(page, "Start chat")
    sees(page, "Müller GmbH owes the most.", "chat")
    assert "1234.50" in week.models.heard

    eventually(lambda: "idle" in week.vyre("chat", "list"))
    week.models.script(
        Write("prices/index.md", "All is five euros.\n"), Say("Send them a reminder.")
    )
    week.vyre("chat", "switch", "Who owes the most?", "--provider", "codex")
    assert "Send them a reminder." in week.vyre("chat", "send", "Who owes the most?", "And now?")
    assert week.models.prompts[-1].target.endswith("/responses")
    assert "Müller GmbH owes the most." in week.models.heard
    sees(page, "Send them a reminder.")


def delegate_a_goal(week):
    goal = ("goals", "add", "Welcome pack", "--met-when", "It is written")
    assert "`vyre agents add`" in week.server.refusal(*goal)
    week.approved("agents", "add", "clerk", "--provider", "claude")
    write = {"key": "write", "title": "Write it", "assignee": "clerk"}
    read = {"key": "read", "title": "Read it", "assignee": "me", "after": ["write"]}
    plan = Tool("goals_propose", steps=[write, {**read, "acceptance": True}])
    week.models.doing("Plan: Welcome pack", plan)
    week.models.doing("Write it", *finish("Wrote two pages."))
    week.vyre(*goal)
    assert "Write it" in week.vyre("goals", "wait", "Welcome pack")

    visit(week.owner, "Goals", "Welcome pack")
    press(week.owner, "Start")
    sees(week.owner, "Wrote two pages.", "goal")
    waiting = week.server.terminal("goals", "wait", "Welcome pack")
    waiting.expect("one is for a person: Read it")
    visit(week.owner)
    press(week.owner.get_by_role("article").filter(has_text="Read it"), "Done")
    assert waiting.finish() == 0 and "done" in week.vyre("goals", "show", "Welcome pack").split()


def build_a_flow_as_the_member(week):
    page = week.member
    visit(page, "Flows", "New Flow")
    fill(page, {"The Flow, as YAML": FLOW.replace("records.list", "records.lst")})
    sees(page, "Did you mean records.list?", "flow")
    fill(page, {"The Flow, as YAML": FLOW})
    sees(page, "No problems.")
    press(page, "Save draft")
    submit_and_approve(page, "Turn on version 1")
    start_the_flow(week)


def start_the_flow(week):
    visit(week.member, "Flows", "remind")
    press(week.member, "Start")
    press(week.member, "Start run")
    sees(week.member, "Waiting")


def approve_on_a_phone(week):
    page, before = week.member, len(week.mail.deliveries)
    page.set_viewport_size(PHONE)
    visit(page)
    sees(page, "Müller GmbH owes 1234.50.", "phone")
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    assert len(week.mail.deliveries) == before
    approve(page.get_by_role("article", name="Mail to mueller@example.com"))
    (sent,) = eventually(lambda: week.mail.deliveries[before:])
    assert (sent.recipients, sent.text) == (["mueller@example.com"], "Müller GmbH owes 1234.50.\n")
    page.set_viewport_size(week.owner.viewport_size)


def publish_a_page(week):
    file = week.folder / "hours.md"
    for hours in ("Nine to five.", "Ten to six."):
        file.write_text(f"# Opening hours\n\n{hours}\n")
        week.vyre("publish", "draft", "hours", "--markdown", file)
    week.approved("publish", "go-live", "hours")
    anyone_reads_the_page(week)
    made = week.vyre(
        "publish", "draft", "prices", "--chat", "Who owes the most?", "--path", "prices"
    )
    week.owner.goto(link_in(made, "prices"))
    sees(week.owner, "All is five euros.")


def anyone_reads_the_page(week):
    visitor = week.browsers.visitor(week.url, authenticator=False)
    visitor.goto(link_in(week.vyre("publish", "list"), "hours"))
    sees(visitor, "Ten to six.")
    visitor.close()
