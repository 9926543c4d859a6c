from playwright.sync_api import expect

from tests.harness.browser import approve_in_dialog, check_accessible, press, screenshots
from tests.harness.daemon import eventually
from tests.harness.files import put

CLIENTS = """Name;Email;Status;Owed;Due;IBAN
Acme;acme@example.com;Open;€ 1.200,50;01/02/2027;NL91 ABNA 0417 1643 00
Bolt;bolt@example.com;Paid;€ 80,00;03/02/2027;
<b>Cork</b>;cork@example.com;Open;€ 5,25;04/02/2027;
"""


def look(page, name):
    check_accessible(page)
    screenshots(page, f"records-{name}")


def test_a_spreadsheet_is_imported_edited_shared_and_mailed_from_the_browser(owner, member, page):
    page.set_default_timeout(10_000)
    page.goto("/records")
    page.get_by_role("link", name="Import a spreadsheet").click()
    file = {"name": "Clients.csv", "mimeType": "text/csv", "buffer": CLIENTS.encode()}
    page.get_by_label("File", exact=True).set_input_files(file)
    expect(page.locator("#preview")).to_contain_text("Row 2, Due: 01/02/2027 could be")
    page.locator("[name=date_order]").select_option("dmy")
    expect(page.locator("#preview")).to_contain_text("3 rows are ready")
    page.get_by_label("Column Status").select_option("choice")
    look(page, "import")
    press(page, "Import")
    page.get_by_role("link", name="Owed").click()
    expect(page.locator("tbody td:first-child")).to_have_text(["<b>Cork</b>", "Bolt", "Acme"])

    page.get_by_role("link", name="Board").click()
    paid = page.locator("[data-lane=Paid]")
    page.locator(".panel", has_text="Cork").drag_to(paid)
    expect(paid).to_contain_text("Cork")

    page.get_by_role("link", name="Fields").click()
    press(page, "Add a field")
    dialog = page.locator("#add-field")
    dialog.get_by_label("Field name").fill("Parent")
    dialog.locator("[name=kind]").select_option("link")
    dialog.locator("[name=to]").select_option(label="Clients")
    press(dialog, "Add field")
    expect(page.locator(".entries")).to_contain_text("Link to a record · Clients")

    page.get_by_role("link", name="Sharing").click()
    page.locator("[name=to]").select_option(label="Member")
    page.locator("[name='where.status']").select_option("Open")
    press(page, "Share")
    approve_in_dialog(page)
    expect(page.locator(".entries")).to_contain_text("Every record where Status is Open")
    (acme,) = member.call("records.list", type="Clients")["records"]

    page.goto(f"/records/{acme['id']}")
    press(page, "Edit")
    page.get_by_label("Owed").fill("1.005")
    press(page, "Save")
    expect(page.locator("#edit")).to_contain_text("Has more than the 2 decimals")
    page.get_by_label("Owed").fill("99")
    page.get_by_label("Parent").fill("bol")
    option = page.locator("#links-parent option")
    expect(option).to_have_count(1)
    page.get_by_label("Parent").fill(option.get_attribute("value"))
    press(page, "Save")
    expect(page.locator(".entries")).to_contain_text("Parent: empty → Bolt")
    assert "0417 1643" not in page.content()
    press(page, "Reveal")
    expect(page.locator(".facts")).to_contain_text("0417 1643")

    mail = {"via": "mailbox", "to": ["acme@example.com"], "subject": "Refund", "reason": "Asked"}
    hold = owner.ask("gate.request", **mail, text=["We pay to ", acme["values"]["iban"], " today."])
    page.goto(hold["url"])
    expect(page.locator(".mail-text vyre-sealed")).to_contain_text("NL91 ABNA 0417 1643 00")
    expect(page.locator(".hold")).to_contain_text("Sealed values go to acme@example.com")
    look(page, "card")


def test_a_file_field_and_a_sealed_value_in_a_payment_work_in_the_browser(
    owner, member, page, service
):
    fields = [
        {"name": "Name"},
        {"name": "Deed", "kind": "file"},
        {"name": "IBAN", "kind": "sealed"},
    ]
    owner.call("records.define", name="Payees", fields=fields)
    values = {"name": "Acme", "iban": "NL91 ABNA 0417 1643 00"}
    record = owner.call("records.add", type="Payees", values=values)["id"]
    deed, other = (put(owner, name, b"Signed")["id"] for name in ("deed.txt", "other.txt"))
    page.goto(f"/records/{record}")
    press(page, "Edit")
    page.get_by_label("Deed").fill(f"{owner.daemon.url}/files/{deed}")
    press(page, "Save")
    page.locator(".facts").get_by_role("link", name="Open file").click()
    expect(page.get_by_role("heading", name="deed.txt")).to_be_visible()

    owner.do("records.share", type="Payees", to=member.id, access="edit")
    assert member.error("files.get", id=deed)["code"] == "not_found"
    edit = {"id": record, "version": 2}
    assert (
        "no such file" in member.error("records.update", **edit, values={"deed": other})["message"]
    )
    member.call("records.update", **edit, values={"name": "Acme", "deed": deed})
    owner.call("files.add_folder", name="Deeds")
    assert (
        "no such file" in owner.error("records.update", **edit, values={"deed": "Deeds"})["message"]
    )
    by_path = {"name": "Bolt", "deed": "other.txt"}
    assert "no such file" in owner.error("records.add", type="Payees", values=by_path)["message"]

    account = {"type": "object", "properties": {"account": {"type": "string"}}}
    pay = {"pay": {"kind": "spend", "method": "POST", "path": "/pay", "input": account}}
    owner.do("connections.add", name="bank", type="http", base_url=service.url, operations=pay)
    page.goto(owner.ask("bank.pay", account={"sealed": f"{record}.iban"})["url"])
    notice = page.locator(".banner", has_text=f"Sealed values go to {service.url}/pay")
    expect(notice).to_contain_text("IBAN of Acme")
    expect(notice).to_contain_text(values["iban"])
    look(page, "payment")
    press(page, "Approve")
    assert eventually(lambda: service.requests)[0].json == {"account": values["iban"]}
