"""The last day: an HTTPS name behind a reverse proxy, and a phone that scans its way in."""

import json
import re
import subprocess
from base64 import b64encode
from hashlib import sha256

from cryptography import x509
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat
from PIL import Image
from playwright.sync_api import expect

from tests.harness.browser import FLAGS, PHONE, Browsers, approve_in_dialog, press
from tests.harness.daemon import eventually
from tests.harness.programs import program
from tests.harness.proxy import free_port, start_proxy
from tests.journey.week import approve, fill, link_in, sees, submit_and_approve, visit

NAME = "vyre.example.test"
IPHONE = "Mozilla/5.0 (iPhone; CPU iPhone OS 18_0 like Mac OS X) Safari/604.1"


def _browsers_that_know_the_name(week):
    """A second Chromium, for which the name leads to loopback and the proxy's key is good."""
    certificate = x509.load_pem_x509_certificate((week.folder / "site.pem").read_bytes())
    key = certificate.public_key().public_bytes(Encoding.DER, PublicFormat.SubjectPublicKeyInfo)
    known = [
        f"--host-resolver-rules=MAP {NAME} 127.0.0.1",
        f"--ignore-certificate-errors-spki-list={b64encode(sha256(key).digest()).decode()}",
    ]
    chromium = week.owner.context.browser.browser_type.launch(
        executable_path=program("chromium"), args=[*FLAGS, *known]
    )
    week.callback(chromium.close)
    browsers = Browsers(chromium)
    browsers.problems = week.browsers.problems
    return browsers


def _decode(picture):
    words = [program("zbarimg"), "--quiet", "--raw", "--nodbus", picture]
    return subprocess.run(words, capture_output=True, text=True).stdout.strip()


def _scan_terminal(week, shown):
    """Only lines in white on black count, as all others depend on the terminal's theme."""
    lines = re.findall(r"\x1b\[97m\x1b\[40m([█▀▄ ]+)", shown)
    rows = [[mark in white for mark in line] for line in lines for white in ("█▀", "█▄")]
    picture = Image.new("1", (len(rows[0]), len(rows)))
    picture.putdata([255 * lit for row in rows for lit in row])
    picture.resize([6 * side for side in picture.size]).save(week.folder / "terminal.png")
    return _decode(week.folder / "terminal.png")


def _scan(week, page):
    """What a camera reads from the screen."""
    picture = week.folder / "screen.png"
    expect(page.get_by_role("img", name="The link as a QR code")).to_be_visible()

    def read():
        page.screenshot(path=picture, full_page=True)
        return _decode(picture)

    return eventually(read)


def move_to_a_name(week):
    assert "needs an HTTPS address" in week.server.refusal("phone")
    code = re.search(r"(\w{4}-){7}\w{4}", week.approved("passkeys", "add", "--moving"))[0]
    sees(week.owner, "The code works for 7 days.")
    port = free_port()
    week.url = f"https://{NAME}:{port}"
    week.vyre("down")
    started = week.server.vyre("up", "--url", week.url, "--json")
    week.server.port = json.loads(started.stdout)["port"]
    assert f"{week.url}/join" in started.stderr
    start_proxy(week.server, week.folder, NAME, port)

    week.browsers = _browsers_that_know_the_name(week)
    week.owner = page = week.browsers.visitor(week.url)
    page.goto("/join")
    fill(page, {"Your name": "Owner", "Code": code})
    press(page, "Create a passkey")
    expect(page.get_by_role("heading", name="Needs you", exact=True)).to_be_visible()

    visit(page, "Team")
    press(page, "Invite")
    fill(page, {"Who it is for": "Colleague"})
    submit_and_approve(page, "Make the link")
    assert _scan(week, page) == page.get_by_text(f"{week.url}/join#").inner_text()
    expect(page.get_by_text("opens only on Vyre's own machine")).to_be_hidden()


def pair_a_phone_by_its_qr_code(week):
    with week.server.terminal("phone") as terminal:
        terminal.expect("Waiting for the phone")
    assert _scan_terminal(week, terminal.shown) == link_in(terminal.shown, "/phone/join#")

    desk = week.owner
    phone = week.browsers.visitor(week.url, viewport=PHONE, user_agent=IPHONE, has_touch=True)
    visit(desk, "Phone")
    press(desk, "Show the QR code")
    phone.goto(_scan(week, desk))
    press(phone, "Continue")
    sees(desk, phone.locator("#words:visible").inner_text())
    press(desk, "The words match")
    approve_in_dialog(desk)
    press(phone, "Create a passkey")
    sees(phone, "On this device")
    visit(desk, "Your account")
    sees(desk, "Made in Safari on iPhone", "passkeys")

    before = len(week.mail.deliveries)
    week.vyre("gate", "request", "--via", "work", "--to", "client@example.com", "--text", "Paid.")
    visit(phone)
    approve(phone.get_by_role("article", name="Mail to client@example.com"))
    assert [sent.text for sent in eventually(lambda: week.mail.deliveries[before:])] == ["Paid.\n"]
