"""The link that `vyre connect --url` prints, followed in a browser."""

import json

from playwright.sync_api import expect

from tests.harness.browser import approve_in_dialog, press, screenshots
from tests.harness.callers import Agent


def test_the_printed_link_makes_the_printed_key_work(daemon, owner, page):
    words = ("connect", "codex", "--name", "Desk agent", "--url", daemon.url, "--json")
    printed = json.loads(daemon.vyre(*words).stdout)
    agent = Agent(daemon, printed["key"])
    page.goto(printed["approve_url"])
    expect(page.locator("#linked-key [name=agent]")).to_have_value("Desk agent")
    screenshots(page, "key-link")
    assert agent.error("system.echo", text="early")["code"] == "unauthenticated"
    press(page, "Continue")
    approve_in_dialog(page)
    assert agent.call("system.echo", text="now") == {"text": "now"}


def test_the_link_outlives_signing_in(daemon, owner, browsers):
    printed = json.loads(daemon.vyre("connect", "claude", "--url", daemon.url, "--json").stdout)
    page = browsers.signed_in(owner)
    page.context.clear_cookies()
    page.goto(printed["approve_url"])
    page.get_by_role("button", name="Sign in").click()
    expect(page.locator("#linked-key [name=agent]")).to_have_value("claude")
