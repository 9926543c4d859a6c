from playwright.sync_api import expect

from tests.harness.browser import check_accessible, screenshots


def test_the_health_page_shows_what_waits(page, owner):
    owner.ask("gate.request", via="mailbox", to=["client@example.com"], text="Hi", reason="Asked")
    page.goto("/health")
    expect(page.get_by_text("1 waiting, 0 under way")).to_be_visible()
    check_accessible(page)
    screenshots(page, "health")
