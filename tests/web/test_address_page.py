"""The Address page, with no authority and no relay."""

from playwright.sync_api import expect

from tests.harness.browser import check_accessible, press


def test_an_address_for_joined_computers_needs_no_command(daemon, owner, browsers):
    page = browsers.signed_in(owner, "/address")
    press(page, "Only for computers")
    page.get_by_label("Host or IP address").fill("127.0.0.1")
    check_accessible(page)
    press(page, "Add")

    expect(page.locator("#approval")).to_contain_text("connect at https://127.0.0.1:7443")
    expect(page.locator("#approval")).to_contain_text("listens on port 7443")
