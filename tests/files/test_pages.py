import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from playwright.sync_api import expect

from tests.harness.browser import approve_in_dialog, press, screenshots
from tests.harness.files import put


@pytest.fixture
def outside():
    """Another origin on loopback, which counts the connections that it gets."""

    class Counting(HTTPServer):
        connections = 0

        def verify_request(self, request, address):
            self.connections += 1
            return False

    with Counting(("127.0.0.1", 0), BaseHTTPRequestHandler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def test_a_file_goes_from_upload_to_link_to_erasure(me, browsers, stranger):
    page = browsers.signed_in(me, "/files")
    press(page, "New folder")
    page.get_by_label("Folder name").fill("Offers")
    press(page, "Add folder")
    expect(page.get_by_role("heading", name="Offers")).to_be_visible()
    press(page, "Upload")
    chosen = {"name": "<b>plan.md", "mimeType": "text/markdown", "buffer": b"# The plan"}
    page.get_by_label("Files", exact=True).set_input_files([chosen])
    press(page, "Upload files")
    expect(page.get_by_role("link", name="<b>plan.md")).to_be_visible()
    screenshots(page, "folder")
    page.get_by_role("link", name="<b>plan.md").click()
    expect(page.frame_locator("iframe").get_by_role("heading")).to_have_text("The plan")

    press(page, "Share by link")
    press(page, "Make link")
    approve_in_dialog(page)
    assert stranger.http.get(page.locator(".copyable pre").inner_text()).text == "# The plan"
    screenshots(page, "file")
    page.get_by_role("link", name="Share with the team").click()
    expect(page.locator("[name=resource] option:checked")).to_have_text("<b>plan.md")
    page.go_back()
    press(page, "Move to bin")
    expect(page.get_by_text("No files here yet")).to_be_visible()
    page.goto("/files/bin")
    press(page, "Erase")
    approve_in_dialog(page)
    expect(page.get_by_text("The bin is empty")).to_be_visible()


def test_a_template_is_filled_from_its_page(boss, browsers):
    boss.call("records.define", name="Suppliers", fields=[{"name": "Name"}])
    boss.call("records.add", type="Suppliers", values={"name": "Mill"})
    template = put(boss, "order.md", b"# Order from {{ name }}")
    page = browsers.signed_in(boss, f"/files/{template['id']}")
    page.get_by_role("link", name="Fill in").click()
    page.get_by_role("link", name="Suppliers").click()
    press(page, "Make document")
    expect(page.frame_locator("iframe").get_by_alt_text("Page 1")).to_be_visible()


def test_a_site_goes_live_from_its_page(me, browsers):
    page = browsers.signed_in(me, "/sites")
    press(page, "New site")
    page.get_by_label("Name", exact=True).fill("menu")
    page.get_by_label("Markdown").check()
    page.get_by_label("Text of the page").fill("# Soup")
    press(page, "Take snapshot")
    press(page, "Go live")
    approve_in_dialog(page)
    expect(page.get_by_text("Live at")).to_be_visible()
    screenshots(page, "site")


def test_a_preview_runs_no_script_and_reaches_nothing_outside(me, browsers, outside):
    away = f"http://127.0.0.1:{outside.server_port}"
    html = f"""<h1>Calm</h1><script>document.querySelector("h1").textContent = "Ran"</script>
        <link rel=preconnect href="{away}"><link rel="stylesheet" href="/style.css">
        <link rel="stylesheet" href="{away}/a.css"><img src="{away}/a.png">
        <iframe src="{away}"></iframe><meta http-equiv="refresh" content="0;{away}">"""
    file = put(me, "www/index.html", html.encode())["id"]
    put(me, "www/style.css", b"h1 { color: rgb(1, 2, 3) }")
    draft = me.call("publish.draft", site="calm", folder="www")
    page = browsers.signed_in(me, "/files")
    for address in (f"/v1/files/{file}/1/preview", draft["preview"]):
        page.goto(address, wait_until="networkidle")
        expect(page.get_by_role("heading")).to_have_text("Calm")
    expect(page.get_by_role("heading")).to_have_css("color", "rgb(1, 2, 3)")
    assert outside.connections == 0
    assert any("Blocked script" in problem for problem in browsers.problems)
    browsers.problems.clear()
