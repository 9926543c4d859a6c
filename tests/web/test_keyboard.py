"""Whole jobs done with the keyboard alone, through forms that shape their own arguments."""

from playwright.sync_api import expect

from tests.harness.browser import PHONE, check_accessible
from tests.harness.furnished import REFUND


def tab_to(page, control):
    """Presses Tab until the focus is there."""
    control.wait_for()
    for _ in range(200):
        if control.evaluate("(one) => one === document.activeElement"):
            return
        page.keyboard.press("Tab")
    raise AssertionError(f"Tab does not reach {control}")


def enter(page, within, name):
    tab_to(page, within.get_by_role("button", name=name, exact=True).last)
    page.keyboard.press("Enter")


def write(page, control, text):
    tab_to(page, control)
    page.keyboard.press("Control+a")
    page.keyboard.insert_text(text)


def type_across(page, *texts):
    """Types in the focused field, and in those that follow it."""
    for text in texts:
        page.keyboard.type(text)
        page.keyboard.press("Tab")


def approve(page):
    enter(page, page.locator("#approval"), "Approve")
    page.locator("#approval").wait_for(state="hidden")


def test_the_phones_menu_and_a_board_need_no_pointer(founder, browsers):
    stage = {"name": "Stage", "kind": "choice", "choices": ["Lead", "Active"]}
    founder.call("records.define", name="Clients", fields=[{"name": "Name"}, stage])
    founder.call("records.add", type="Clients", values={"name": "Bakery", "stage": "Lead"})
    page = browsers.signed_in(founder, "/records/Clients/board", viewport=PHONE)
    enter(page, page, "Move to Active")
    expect(page.locator("[data-lane=Active]").get_by_role("link")).to_be_focused()

    page.reload()
    enter(page, page, "Menu")
    vault = page.get_by_role("link", name="Vault")
    expect(vault).to_be_hidden()
    tab_to(page, page.locator("summary", has_text="Settings"))
    page.keyboard.press("Enter")
    check_accessible(page)
    tab_to(page, vault)
    page.keyboard.press("Enter")
    page.wait_for_url("**/vault")


def test_changing_one_argument_loses_nothing_of_the_others(founder, browsers, service):
    shop = {"name": "shop", "type": "http", "base_url": service.url}
    founder.do("connections.add", **shop, operations={"refund": REFUND})
    page = browsers.signed_in(founder, "/connections/shop/change")
    tab_to(page, page.get_by_text("Description, arguments and card"))
    page.keyboard.press("Enter")
    enter(page, page, "Remove argument")
    enter(page, page, "Add an argument")
    type_across(page, "why", "One", "late, broken", "The cause.", " ")
    check_accessible(page)
    enter(page, page, "Save")
    approve(page)

    (saved,) = (c for c in founder.call("connections.list")["connections"] if c["name"] == "shop")
    before = REFUND["input"]["properties"]
    why = {"type": "string", "enum": ["late", "broken"], "description": "The cause."}
    assert saved["settings"]["operations"]["refund"]["input"] == {
        "required": ["amount", "why"],
        "properties": {"amount": before["amount"], "currency": before["currency"], "why": why},
    }


def test_an_agents_settings_and_skills_are_saved_as_typed(founder, browsers, models):
    account = {"name": "models", "type": "compatible", "base_url": models.url, "key": "a-model-key"}
    founder.do("providers.add", **account, models=["small"])
    agent = founder.do("agents.add", name="clerk", provider="vyre")["id"]
    tools = founder.call("agents.get", agent=agent)["tools"]
    page = browsers.signed_in(founder, f"/agents/{agent}?tab=settings")
    write(page, page.get_by_label("Minutes at a stretch"), "15")
    tab_to(page, page.locator("main summary", has_text="Files"))
    page.keyboard.press("Enter")
    tab_to(page, page.locator("[value='files.list']"))
    page.keyboard.press("Space")
    enter(page, page, "Save")
    approve(page)

    page.goto(f"/agents/{agent}?tab=skills")
    enter(page, page, "New skill")
    type_across(page, "reminders", "When an invoice is late.", "Be kind.")
    enter(page, page, "Save")
    approve(page)
    enter(page, page, "Edit")
    write(page, page.locator("dialog:modal").get_by_label("How"), "Be firm.")
    enter(page, page, "Save")
    approve(page)

    saved = founder.call("agents.get", agent=agent)
    assert (saved["minutes"], set(saved["tools"])) == (15, {*tools, "files.list"})
    assert [(skill["name"], skill["text"]) for skill in saved["skills"]] == [
        ("reminders", "Be firm.")
    ]


def test_a_flow_is_written_tried_and_shared_without_a_pointer_or_json(founder, browsers):
    page = browsers.signed_in(founder, "/flows/new")
    flow = "name: greet\ninputs: {who: A name}\nsteps: [{value: 'Hello ${{ input.who }}', id: a}]"
    write(page, page.get_by_label("The Flow, as YAML"), flow)
    tab_to(page, page.get_by_text("Dry run"))
    page.keyboard.press("Enter")
    write(page, page.get_by_label("who", exact=True), "Client")
    page.keyboard.press("Enter")
    expect(page.locator("#tried dd")).to_have_text("Hello Client")
    enter(page, page, "Save draft")
    tab_to(page, page.get_by_role("link", name="Share with the team"))
    page.keyboard.press("Enter")
    page.wait_for_url(lambda url: "/team/shares" in url)
    founder.do("team.set_group", name="Design")
    page.reload()
    enter(page, page, "Share")
    tab_to(page, page.locator("[name=to]"))
    page.keyboard.type("Design")
    enter(page, page.locator("#share"), "Share")
    expect(page.locator("#approval")).to_contain_text("Let Design view Flow: greet")
    approve(page)
