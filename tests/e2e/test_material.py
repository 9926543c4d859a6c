"""Agents work on the team's records, files and sites, and only what a person signed leaves."""

import json

from playwright.sync_api import expect

from tests.harness.browser import check_accessible, press, screenshots
from tests.harness.files import pdf_text, put, visit
from tests.harness.mcp_client import McpClient

CLIENTS = """\
Name;Email;Owed;Due;IBAN
Bäckerei & Söhne;bakery@example.com;1.234,50;31.01.2020;DE89370400440532013000
Garage;garage@example.com;80,00;15.02.2020;GB29NWBK60161331926819
Florist;florist@example.com;12,00;28.02.2999;FR1420041010050500013M02606
"""
IBANS = {line.split(";")[1]: line.split(";")[4] for line in CLIENTS.splitlines()[1:]}
REMINDER = """\
# Payment reminder

Dear {{ name }},

Our invoice was due on {{ due | date }}, and is still open.

| Item | Amount |
| --- | --: |
| Open balance | {{ owed | money }} |

We will collect it from **{{ iban }}** within:

- seven days, or
- fourteen, if you ask.
"""


def remind(mcp):
    """What the agent does. It gives all that the agent was told."""
    overdue = [{"field": "due", "op": "lt", "value": "2021-01-01"}]
    told = [mcp.call("records_list", type="Clients", where=overdue)]
    for client in told[0]["records"]:
        name = f"Reminders/{client['title']}.pdf"
        letter = mcp.call("documents_make", template="reminder.md", name=name, record=client["id"])
        told.append(mcp.error("files_read", id=letter["id"]))
        asked = mcp.call(
            "gate_request",
            via="work",
            to=[client["values"]["email"]],
            subject="Payment reminder",
            text="Please see the attached letter.",
            reason="Overdue",
            attachments=[{"file": letter["id"], "sha256": letter["sha256"]}],
        )
        told += [letter, asked, mcp.call("files_write", name=name, text="swapped afterwards")]
    return told


def test_each_overdue_client_gets_their_own_pdf_and_the_agent_sees_no_sealed_value(
    owner, mail_server, page
):
    mail_server.connect(owner)
    options = {"args": json.dumps({"name": "Clients"})}
    imported = owner.http.post("/v1/upload/records.import", params=options, content=CLIENTS)
    assert imported.status_code == 200, imported.text
    put(owner, "reminder.md", REMINDER.encode())
    tools = ["records.list", "documents.make", "files.read", "files.write"]
    agent = owner.add_agent(tools=[*tools, "gate.request", "gate.list"])
    with McpClient(owner.daemon.url, agent.key) as mcp:
        told = remind(mcp)
        assert mail_server.deliveries == []

        page.reload()
        card = page.locator(".hold", has_text="garage@example.com")
        expect(card).to_contain_text("IBAN of Garage")
        for folded in page.locator(".files-folded").all():
            folded.locator("summary").click()
            expect(folded.frame_locator("iframe").get_by_alt_text("Page 1")).to_be_visible()
        page.evaluate("scrollTo(0, 0)")
        screenshots(page, "reminders")
        owner.approve_all(*owner.call("gate.list", state="held")["holds"])
        told.append(mcp.call("gate_list"))

    letters = {}
    for delivery in mail_server.deliveries:
        (attachment,) = delivery.message.iter_attachments()
        assert attachment.get_content_type() == "application/pdf"
        letters[delivery.recipients[0]] = pdf_text(attachment.get_content())
    assert len(mail_server.deliveries) == 2
    assert sorted(letters) == ["bakery@example.com", "garage@example.com"]
    for words in ("Dear Bäckerei & Söhne,", "31 January 2020", "1,234.50"):
        assert words in letters["bakery@example.com"]
    seen = json.dumps(told) + owner.post("log.export").text
    for address, iban in IBANS.items():
        assert [to for to, letter in letters.items() if iban in letter] in ([address], [])
        assert (iban in letters.get(address, iban)) and iban not in seen


def test_what_goes_live_is_the_approved_snapshot_whatever_became_of_the_folder(owner, page):
    agent = owner.add_agent(tools=["files.write", "publish.draft", "publish.go_live"])
    with McpClient(owner.daemon.url, agent.key) as mcp:
        mcp.call("files_write", name="www/index.md", text="# Open on Mondays")
        draft = mcp.call("publish_draft", site="shop", folder="www")
        mcp.call("publish_go_live", site="shop", snapshot=draft["snapshot"], reason="New hours")
        mcp.call("files_write", name="www/index.md", text="# Closed for good")
        mcp.call("files_write", name="www/extra.md", text="Unseen")
        mcp.call("publish_draft", site="shop", folder="www")
    assert visit(owner, "shop").status_code == 404

    page.reload()
    address = f"http://shop.sites.localhost.:{owner.daemon.port}/"
    card = page.locator(".hold", has_text="Publish the site shop")
    expect(card).to_contain_text(address)
    card.locator("summary", has_text="index.html").click()
    expect(card).to_contain_text("Open on Mondays")
    check_accessible(page)
    screenshots(page, "going-live")
    press(card, "Approve")
    expect(card.get_by_role("button", name="Approve")).to_have_count(0)

    page.goto(address)
    expect(page.get_by_role("heading")).to_have_text("Open on Mondays")
    assert visit(owner, "shop", "/extra.html").status_code == 404
    page.evaluate("document.cookie = 'planted=1; Domain=localhost'")
    assert "planted" not in {cookie["name"] for cookie in page.context.cookies(owner.daemon.url)}
