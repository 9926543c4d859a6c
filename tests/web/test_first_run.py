"""Set-up, sign-in and recovery."""

from playwright.sync_api import expect

from tests.harness.browser import (
    add_authenticator,
    check_accessible,
    give_passkey,
    press,
    screenshots,
)


def open_set_up(page, daemon):
    page.goto("/setup#" + (daemon.home / "keys/setup.code").read_text())
    page.get_by_label("Your name").fill("Owner")


def test_a_newcomer_is_led_to_a_first_message_in_the_mailbox(daemon, browsers):
    page = browsers.visitor(daemon.url)
    open_set_up(page, daemon)
    screenshots(page, "setup")
    press(page, "Create a passkey")
    expect(page.locator("#recovery-code")).to_contain_text("-")
    check_accessible(page)
    screenshots(page, "recovery-code")
    page.get_by_label("I have put it somewhere safe").check()
    press(page, "Continue")
    expect(page.get_by_role("heading", name="Get started")).to_be_visible()
    screenshots(page, "guide")
    press(page, "Try it")
    press(page, "Approve")
    page.get_by_role("link", name="Open the mailbox").click()
    expect(page.get_by_role("heading", name="Hello from Vyre")).to_be_visible()
    check_accessible(page)
    screenshots(page, "mailbox")

    press(page, "Sign out")
    expect(page.get_by_role("heading", name="Sign in to Vyre")).to_be_visible()
    screenshots(page, "sign-in")
    press(page, "Sign in with a passkey")
    expect(page.get_by_role("heading", name="Needs you", exact=True)).to_be_visible()


def test_a_failed_passkey_does_not_spend_the_code_and_a_security_key_works(daemon, browsers):
    page = browsers.visitor(daemon.url, authenticator=False)
    add_authenticator(page, isUserVerified=False)
    open_set_up(page, daemon)
    press(page, "Create a passkey")
    expect(page.locator("#no-passkey")).to_contain_text("A security key", use_inner_text=True)
    expect(page.locator("#no-passkey")).to_be_visible()
    screenshots(page, "no-passkey")
    gone = {"authenticatorId": page.authenticator}
    page.devtools.send("WebAuthn.removeVirtualAuthenticator", gone)
    add_authenticator(page, "usb", defaultBackupEligibility=False, defaultBackupState=False)
    press(page, "Create a passkey")
    expect(page.locator("#recovery-code")).to_contain_text("-")


def test_a_recovery_code_makes_a_new_passkey_and_a_wrong_one_says_so(owner, browsers):
    page = browsers.visitor(owner.daemon.url)
    page.goto("/")
    page.get_by_role("link", name="Use your recovery code").click()
    code = page.get_by_role("textbox", name="Recovery code")
    code.fill("AAAA-BBBB")
    press(page, "Create a passkey")
    expect(page.locator(".field .error")).to_contain_text("That code is wrong")
    code.fill(owner.recovery_code.lower())
    press(page, "Create a passkey")
    expect(page.locator("#recovery-code")).to_contain_text("-")
    expect(page.locator("#recovery-code")).not_to_have_text(owner.recovery_code)
    assert owner.error("system.status")["code"] == "unauthenticated"


def test_a_signed_out_visitor_on_the_ip_address_ends_up_at_the_hold(owner, agent, browsers):
    hold = agent.ask("gate.request", via="mailbox", to=["a@example.com"], text="Words", reason="")
    page = browsers.visitor(owner.daemon.url)
    give_passkey(page, owner)
    page.goto(hold["url"].replace("localhost", "127.0.0.1") + "#kept", wait_until="commit")
    page.wait_for_url(hold["url"] + "#kept")
    assert "Words" not in page.content()
    press(page, "Sign in with a passkey")
    press(page, "Approve")
    expect(page.locator(".hold-header .badge")).to_have_text("Done")
    assert page.url == hold["url"] + "#kept"
    assert owner.do("vault.put", name="both", value="still signs", hosts=[])["version"] == 1
