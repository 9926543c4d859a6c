from playwright.sync_api import expect

from tests.harness.browser import approve_in_dialog, check_accessible, press, screenshots

FLOW = """name: welcome
description: Greets a new client, once you agree.
inputs: {client: Their name}
steps:
  - id: sure
    ask: {question: "Welcome ${{ input.client }}?", choices: [Go ahead, Not now]}
  - if: steps.sure.answer == 'Go ahead'
    then:
      - name: Say hello
        call: gate.request
        with: {via: mailbox, to: [client@example.com], text: Welcome!, reason: New client}
    else:
      - parallel: [[wait: 1d], [{call: system.echo, with: {text: later}}]]
"""


def look(page, name):
    check_accessible(page)
    screenshots(page, f"flows-{name}")


def test_a_flow_is_written_signed_started_answered_and_resumed_in_the_browser(owner, page):
    page.goto("/flows")
    page.get_by_role("link", name="chase-invoices").click()
    editor = page.get_by_label("The Flow, as YAML")
    editor.fill(FLOW.replace("system.echo", "system.ecko"))
    expect(page.locator("#problems")).to_contain_text("Line 13: A Flow can call no tool")
    expect(page.locator("#gutter .faulty")).to_have_text("13")
    look(page, "editor")
    editor.fill(FLOW)
    page.get_by_text("Dry run").click()
    page.get_by_label("client", exact=True).fill("<b>Client</b>")
    press(page, "Show what would happen")
    expect(page.locator("#tried")).to_contain_text("Welcome <b>Client</b>?")
    press(page, "Save draft")
    press(page, "Turn on version 1")
    expect(page.locator("#approval")).to_contain_text("gate.request (asks each time)")
    look(page, "card")
    approve_in_dialog(page)
    press(page, "Start")
    page.get_by_label("Client").fill("<b>Client</b>")
    press(page, "Start run")
    page.wait_for_url("**/runs/*")
    run = page.url

    page.goto("/")
    expect(page.get_by_role("heading", name="Welcome <b>Client</b>?")).to_be_visible()
    press(page, "Go ahead")
    expect(page.locator(".mail-text")).to_have_text("Welcome!")
    page.goto(run)
    (hold,) = owner.call("gate.list", state="held")["holds"]
    owner.call("gate.reject", id=hold["id"], note="Too soon")
    expect(page.locator(".banner")).to_have_text("It was rejected: Too soon")
    page.goto("/")
    page.get_by_role("link", name="Open the run").click()
    press(page, "Resume")
    expect(page.get_by_role("button", name="Cancel run")).to_be_visible()

    owner.call("flows.save", text=FLOW.replace("1d", "2d"))
    for view, words in (("/runs", "by hand"), ("", "Side by side"), ("/versions", "wait: 2d")):
        page.goto(f"/flows/welcome{view}")
        expect(page.locator("main")).to_contain_text(words)
    page.goto("/flows")
    expect(page.locator("main")).to_contain_text("Newer draft")
