"""The chat pages in a real browser, with the real Claude Code behind them."""

from playwright.sync_api import expect

from tests.harness.browser import approve_in_dialog, check_accessible, screenshots
from tests.harness.chats import MODEL_KEY, Chat
from tests.harness.daemon import eventually
from tests.harness.models import Pause, Say, Shell, Tool, Write

ANSWER = (
    "I wrote **totals.py**:\n\n```python\ndef total(rows):\n    return sum(rows)\n```\n\n"
    "| Month | Total |\n|---|---|\n| March | 42 |\n\n"
    "<script>alert(1)</script> ![pixel](https://example.com/p.png)"
)
MAIL = {"to": ["client@example.com"], "subject": "March", "text": "It is 42.", "reason": "Asked"}


def test_a_person_chats_approves_and_reviews_the_changes(studio, browsers):
    models, pause = studio.models, Pause()
    models.script(
        Write("src/totals.py", "def total(rows):\n    return sum(rows)\n"),
        Shell("python3 -c 'print(6 * 7)'"),
        Tool("gate_request", via="mailbox", **MAIL),
        Say(ANSWER, thinking="Add them up."),
        Say("The mail went out. ", pause),
    )
    page = browsers.signed_in(studio.owner, "/chats")
    page.get_by_label("Message").fill("Total the <b>March</b> figures, and mail the client.")
    page.keyboard.press("Enter")

    expect(page.locator(".chat-text pre")).to_contain_text("def total")
    expect(page.locator(".chat-text td").last).to_have_text("42")
    expect(page.locator(".chat-bubble")).to_contain_text("<b>March</b>")
    assert page.locator("#chat-log :is(script, img, b)").count() == 0
    expect(page.locator("#chat-head")).to_contain_text("440 tokens")
    check_accessible(page)
    screenshots(page, "chat")
    page.locator(".hold").get_by_role("button", name="Approve").click()
    expect(page.locator(".chat-text").last).to_contain_text("The mail went out.")
    assert len(studio.owner.call("mailbox.list")["messages"]) == 1

    box = page.get_by_role("textbox", name="Message")
    box.fill("Never mind this.")
    box.press("Enter")
    page.get_by_role("button", name="Take back").click()
    expect(page.locator(".chat-queued")).to_have_count(0)
    page.get_by_role("button", name="Stop").click()
    expect(page.locator("#chat-items")).to_contain_text("Stopped.")

    page.get_by_role("button", name="Review").click()
    bench = page.locator("#chat-bench")
    expect(bench).to_contain_text("return sum(rows)")
    check_accessible(page)
    screenshots(page, "chat-changes")
    bench.get_by_role("link", name="Files").click()
    bench.get_by_role("button", name="src").click()
    bench.get_by_role("button", name="totals.py").click()
    expect(bench.locator(".chat-source")).to_contain_text("def total")
    bench.get_by_role("link", name="Run").click()
    bench.get_by_label("Command").fill("ls src")
    page.keyboard.press("Enter")
    expect(bench.locator("#chat-run pre")).to_contain_text("totals.py")
    page.get_by_role("button", name="Review").click()
    bench.get_by_role("button", name="Undo").click()
    page.locator("#confirmation").get_by_role("button", name="Undo").click()
    expect(bench).to_contain_text("No changes")

    box.fill("Half a thought")
    chat = Chat(studio.owner, page.url.rpartition("/")[2])
    eventually(lambda: chat.call("get")["draft"])
    page.reload()
    expect(box).to_have_value("Half a thought")
    page.get_by_role("button", name="Settings").click()
    screenshots(page, "chat-settings")
    page.get_by_label("Title").fill("March")
    page.get_by_role("button", name="Save", exact=True).click()
    expect(page.locator("h1")).to_have_text("March")
    page.goto("/chats")
    check_accessible(page)
    screenshots(page, "chats")
    page.get_by_label("Search chats").fill("went")
    page.keyboard.press("Enter")
    expect(page.locator(".entry")).to_contain_text("The mail went out.")


def test_a_question_is_answered_from_needs_you_and_a_file_is_attached(studio, browsers):
    options = [{"label": label, "description": f"In {label}"} for label in ("Red", "Blue")]
    which = {"question": "Which?", "header": "Colour", "options": options, "multiSelect": False}
    studio.models.script(Tool("AskUserQuestion", questions=[which]), Shell("touch blue"))
    chat = Chat(studio.owner, ask_first=True, text="Paint it.")
    page = browsers.signed_in(studio.owner)

    page.get_by_label("Blue").check()
    check_accessible(page)
    screenshots(page, "question")
    page.get_by_role("button", name="Answer", exact=True).click()
    chat.until("question_end")
    page.goto(f"/chats/{chat.id}")
    page.get_by_role("button", name="Allow").click()

    chat.finish()
    assert '=\\"Blue\\"' in studio.models.heard
    image = {"name": "page.png", "mimeType": "image/png", "buffer": page.screenshot()}
    page.locator("#chat-picker").set_input_files([image])
    page.get_by_role("button", name="Send").click()
    page.wait_for_function("() => document.querySelector('#chat-log img')?.naturalWidth > 0")
    chat.finish()


def test_an_account_is_added_with_a_passkey_and_its_key_is_never_shown(studio, browsers):
    page = browsers.signed_in(studio.owner, "/models")
    page.get_by_role("button", name="New account").click()
    form = page.locator("#new-account")
    form.get_by_label("Name").fill("work")
    form.get_by_label("API key").fill(f"{MODEL_KEY}-2")
    form.get_by_role("button", name="Add").click()
    approve_in_dialog(page)

    expect(page.locator(".entry").first).to_contain_text("work")
    assert MODEL_KEY not in page.content()
    check_accessible(page)
    screenshots(page, "models")
    studio.owner.call("providers.remove", account="work")
