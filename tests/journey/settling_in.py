"""The first days: people, connections and the list of clients."""

from playwright.sync_api import expect

from tests.harness.browser import press
from tests.harness.daemon import eventually
from tests.journey.week import approve, fill, link_in, sees, submit_and_approve, visit

SHOP_TOKEN = "shop-token-0123456789"
CLIENTS = (
    "Name;Email;Status;Owed;Due\r\n"
    "Müller GmbH;mueller@example.com;Open;1.234,50 €;31.01.2027\r\n"
    "Café Nord;cafe@example.com;Paid;20,00 €;01.02.2027\r\n"
    "Acme;acme@example.com;Open;5,00 €;03.02.2027\r\n"
).encode("cp1252")


def set_up(week):
    assert "`vyre up`" in week.server.refusal("team", "list")
    printed = week.vyre("up", "--port", 0)
    week.url = link_in(printed, "localhost")
    week.owner = week.newcomer(link_in(printed, "/setup#"), "Owner")
    press(week.owner, "Try it")
    approve(week.owner.get_by_role("article"))
    eventually(lambda: "Hello from Vyre" in week.vyre("mailbox", "list"))


def invite_a_member_and_a_guest(week):
    printed = week.vyre("team", "invite", "Bookkeeper")
    assert "opens only on Vyre's own machine" in printed
    link = link_in(printed, "/join#")
    early = week.browsers.visitor(week.url)
    early.goto(link)
    fill(early, {"Your name": "Bookkeeper"})
    press(early, "Create a passkey")
    sees(early, "not approved yet")
    early.close()
    week.approved("gate", "approve")
    week.member = week.newcomer(link, "Bookkeeper")

    visit(week.owner, "Team")
    press(week.owner, "Invite")
    guest = "Guest: has only what is shared, for a time"
    fill(week.owner, {"Who it is for": "Client", "Role": guest})
    submit_and_approve(week.owner, "Make the link")
    week.guest = week.newcomer(week.owner.get_by_text("/join#").inner_text(), "Client")
    roles = [line.split()[:2] for line in week.vyre("team", "list").splitlines()[1:]]
    assert sorted(roles) == [["Bookkeeper", "member"], ["Client", "guest"], ["Owner", "owner"]]


def connect_mail_with_a_wrong_password_first(week):
    authority = week.folder / "ca.pem"
    week.mail.authority.cert_pem.write_to_path(authority)
    server = ("--host", "127.0.0.1", "--port", week.mail.port)
    account = ("--from", "office@example.com", "--username", week.mail.username, "--for", "members")
    adding = ("connections", "add", "smtp", "work", *server, *account)
    week.approved(*adding, stdin="not the password")
    sees(week.owner, "New agents with the default tools")
    assert "`--ca FILE`" in week.server.refusal("connections", "test", "work")
    week.approved(*adding, "--ca", authority, stdin="not the password")
    assert "Did you mean work?" in week.server.refusal("connections", "test", "wrok")
    assert "`vyre vault put work`" in week.server.refusal("connections", "test", "work")

    mail = ("--to", "client@example.com", "--subject", "Hello", "--text", "We have moved.")
    request = link_in(week.vyre("gate", "request", "--via", "work", *mail), "/holds/")
    week.approved("vault", "put", "work", stdin=week.mail.password)
    assert "work works" in week.vyre("connections", "test", "work")
    week.owner.goto(request)
    press(week.owner, "Approve")
    press(week.owner, "Bring up to date")
    expect(week.owner.get_by_role("button", name="Bring up to date")).to_have_count(0)
    approve(week.owner.get_by_role("article"))
    assert [sent.text for sent in eventually(lambda: week.mail.deliveries)] == ["We have moved.\n"]


def connect_an_api(week):
    page = week.owner
    visit(page, "Connections")
    press(page, "New connection")
    page.get_by_role("link", name="HTTP API").click()
    fill(page, {"Name": "shop", "Address": week.shop.url, "Token": SHOP_TOKEN})
    refund = {"Operation name": "refund", "What it does": "Spends (asks you)", "Path": "/refunds"}
    fill(page, refund)
    submit_and_approve(page, "Add connection")

    week.approved("call", "shop.refund", "-f", "order=007", "-F", "amount=20")
    (request,) = eventually(lambda: week.shop.requests)
    assert (request.target, request.json) == ("/refunds", {"order": "007", "amount": 20})
    assert request.headers["Authorization"] == f"Bearer {SHOP_TOKEN}"


def import_clients_as_excel_saves_them(week):
    file, page = week.folder / "Clients.csv", week.owner
    file.write_bytes(CLIENTS)
    visit(page, "Records", "Import a spreadsheet")
    page.get_by_label("File", exact=True).set_input_files(file)
    sees(page, "Excel's plain CSV is cp1252", "encoding")
    fill(page, {"Encoding": "Western Europe, Americas (cp1252)"})
    sees(page, "Müller GmbH", "import")
    press(page, "Import")
    expect(page.get_by_role("heading", name="Clients", exact=True)).to_be_visible()
    shown = week.vyre("records", "show", "Clients/Müller GmbH")
    assert "1234.50" in shown and "2027-01-31" in shown

    assert "mean Bookkeeper?" in week.server.refusal("records", "share", "Clients", "Bookeeper")
    week.approved("records", "share", "Clients", "Bookkeeper", "--access", "edit")
    week.approved("records", "share", "Clients", "Client", "--where", "email=acme@example.com")
    visit(week.member, "Records", "Clients")
    sees(week.member, "Café Nord")
    the_guest_sees_only_their_own_record(week)


def the_guest_sees_only_their_own_record(week):
    visit(week.guest, "Records", "Clients")
    sees(week.guest, "Acme", "guest")
    expect(week.guest.get_by_text("Café Nord")).to_have_count(0)
