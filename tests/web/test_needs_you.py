"""Reading and deciding, while the queue changes."""

from base64 import b64encode

from playwright.sync_api import expect

from tests.harness.browser import press, screenshots
from tests.harness.daemon import eventually

HOSTILE = "\"'></textarea><img src=x onerror=alert(1)><script>alert(1)</script>{{7*7}}"


def ask(agent, text="Hello", **more):
    mail = {"via": "mailbox", "to": ["client@example.com"], "reason": "", "text": text}
    return agent.ask("gate.request", **{**mail, **more})


def card(page, hold):
    return page.locator(f".hold[data-key={hold['id']}]")


def state(owner, hold):
    return owner.call("gate.get", id=hold["id"])["state"]


def add_shop(owner, service):
    refund = {"kind": "spend", "method": "POST", "path": "/refunds"}
    shop = {"name": "shop", "type": "http", "base_url": service.url}
    owner.do("connections.add", **shop, operations={"refund": refund})


def test_a_live_update_moves_no_button_and_joins_no_selection(owner, agent, page):
    gone, first, second = (ask(agent, text) for text in ("Gone", "First", "Second"))
    expect(page.locator(".hold")).to_have_count(3)
    press(page, "Select all")
    button = card(page, second).locator("[data-approve]")
    place = button.bounding_box()
    agent.call("gate.withdraw", id=gone["id"])
    late = ask(agent, "Late")
    expect(card(page, late)).to_be_visible()
    expect(card(page, gone)).to_contain_text("This no longer needs you.")
    assert button.bounding_box() == place
    screenshots(page, "selection")
    press(page, "Approve selected")
    expect(page.get_by_text("2 requests approved and done.")).to_be_visible()
    assert [state(owner, hold) for hold in (first, second, late)] == ["done", "done", "held"]
    expect(page).to_have_title("(1) Needs you · Vyre")


def test_an_edit_outlives_a_change_from_elsewhere(owner, agent, page):
    hold = ask(agent, "\nOld words", subject="Old")
    press(card(page, hold), "Edit")
    expect(page.get_by_label("Message")).to_have_value("\nOld words")
    page.get_by_label("Message").fill("My words")
    page.get_by_label("Cc", exact=True).fill("Desk, The <desk@example.com>, b@example.com")
    screenshots(page, "edit")
    owner.call("gate.revise", id=hold["id"], digest=hold["digest"], args={"subject": "Theirs"})
    press(page, "Show it as it is now")
    expect(page.get_by_label("Subject")).to_have_value("Theirs")
    press(page, "Save changes")
    expect(page.locator(".mail-text")).to_have_text("My words")
    press(page, "Approve")
    sent = agent.call("gate.wait", id=hold["id"])["content"]
    assert (sent["subject"], sent["text"]) == ("Theirs", "My words")
    assert sent["cc"] == ["Desk, The <desk@example.com>", "b@example.com"]


def test_words_that_changed_unseen_are_not_approved(owner, agent, browsers):
    hold = ask(agent, "Seen")
    page = browsers.signed_in(owner, "/waiting")
    page.route("**/*.watch", lambda route: route.abort("connectionrefused"))
    page.goto("/")
    owner.call("gate.revise", id=hold["id"], digest=hold["digest"], args={"text": "Unseen"})
    press(page, "Approve")
    expect(page.locator(".toast")).to_contain_text("has changed since you read it")
    assert state(owner, hold) == "held"


def test_the_queue_catches_up_after_a_restart_and_a_note_reaches_the_agent(daemon, agent, page):
    daemon.restart()
    hold = ask(agent)
    expect(card(page, hold)).to_be_visible()
    page.keyboard.press("j")
    page.keyboard.press("r")
    page.keyboard.type("Not today")
    page.keyboard.press("Enter")
    outcome = agent.call("gate.wait", id=hold["id"])
    assert (outcome["state"], outcome["note"]) == ("rejected", "Not today")


def test_a_payment_leads_with_its_amount_and_an_unknown_one_waits(owner, agent, page, service):
    add_shop(owner, service)
    service.answer = lambda request: (500, {})
    agent.ask("shop.refund", amount=4200, currency="EUR", order="1042")
    page.reload()
    press(page, "Edit")
    page.get_by_label("amount").fill("42.5")
    press(page, "Save changes")
    expect(page.locator(".amount-figure")).to_have_text("42.5 EUR", use_inner_text=True)
    press(page, "Approve")
    expect(page.get_by_text("This may or may not have happened.")).to_be_visible()
    screenshots(page, "unknown")
    service.answer = lambda request: (200, {})
    press(page, "It did not happen")
    press(page, "Approve")
    expect(page.get_by_text("Nothing needs you")).to_be_visible()
    body = {"amount": 42.5, "currency": "EUR", "order": "1042"}
    assert [request.json for request in service.requests] == [body, body]


def leaves(value):
    if isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from leaves(inner)
    elif isinstance(value, str):
        yield value


def test_hostile_text_stays_text_and_no_signed_field_is_dropped(daemon, browsers, service):
    owner = daemon.set_up("<img src=x onerror=alert(1)>")
    agent = owner.add_agent()
    add_shop(owner, service)
    file = {"name": "<img src=x onerror=alert(1)>.txt", "content": b64encode(b"file").decode()}
    mail = ask(agent, HOSTILE, subject=HOSTILE, reason=HOSTILE, attachments=[file], bcc=["b@b.eu"])
    body = {HOSTILE: [HOSTILE, {"items": HOSTILE}], "amount": HOSTILE, "dataset": HOSTILE}
    holds = [mail, agent.ask("shop.refund", **body)]
    holds.append(owner.ask("vault.put", name="a", value=HOSTILE * 2, hosts=["a.example"]))
    hidden = ask(agent, "pay\u200bpal \u202etxt.exe\U000e0041")
    page = browsers.signed_in(owner)
    for hold in holds:
        shown = card(page, hold).text_content()
        content = owner.call("gate.get", id=hold["id"])["content"]
        assert [text for text in leaves(content) if text not in shown] == []
    assert card(page, hidden).locator(".unseen").all_inner_texts() == [
        "U+200B",
        "U+202E",
        "U+E0041",
    ]
    screenshots(page, "hostile")
    with page.expect_download() as download:
        card(page, mail).locator("[data-download] button").click()
    assert download.value.path().read_bytes() == b"file"
    owner.approve(mail)
    owner.call("gate.reject", id=holds[1]["id"], note=HOSTILE)
    for path in ("/", "/history", "/mailbox", *(f"/holds/{hold['id']}" for hold in holds)):
        page.goto(path)
        assert page.locator("body script, img[src=x]").count() == 0


def test_many_tabs_share_one_stream_and_raise_one_notification(owner, agent, browsers):
    page = browsers.signed_in(owner, "/waiting")
    raised = []
    page.context.expose_function("raised", raised.append)
    page.context.add_init_script(
        """window.Notification = class {
             static permission = "granted";
             constructor(title, { body }) { raised(`${title}: ${body}`); }
           };"""
    )
    tabs = [page, *(page.context.new_page() for _ in range(6))]
    for tab in tabs:
        with tab.expect_response("**/gate.watch"):
            tab.goto("/vault")
    ask(agent)
    for tab in tabs:
        expect(tab).to_have_title("(1) Vault · Vyre")
    eventually(lambda: page.title() and raised)
    assert raised == ["assistant needs you: Mail to client@example.com"]


def test_a_tab_out_of_view_keeps_one_connection_and_takes_the_rest_back(owner, browsers):
    page, streams = browsers.signed_in(owner, "/waiting"), []
    page.on("request", lambda request: request.url.endswith(".watch") and streams.append(request))

    def show(hidden):
        page.evaluate(
            """(value) => {
                Object.defineProperty(document, "hidden", { value, configurable: true });
                document.dispatchEvent(new Event("visibilitychange"));
            }""",
            hidden,
        )

    def are_open():
        page.title()  # Lets Playwright deliver its events.
        return {request.url.rpartition("/")[2] for request in streams if not request.failure}

    page.goto("/")
    eventually(lambda: "tasks.watch" in are_open())
    show(hidden=True)
    eventually(lambda: are_open() == {"gate.watch"})
    show(hidden=False)
    eventually(lambda: {"gate.watch", "tasks.watch"} <= are_open())
