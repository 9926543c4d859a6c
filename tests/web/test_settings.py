"""The vault, connections and keys, through their forms."""

import shutil
from hashlib import sha256

from playwright.sync_api import expect

from tests.harness.browser import approve_in_dialog, check_accessible, press, screenshots
from tests.harness.callers import Agent
from tests.harness.team import invite


def fill(within, **fields):
    for name, value in fields.items():
        within.locator(f"[name={name}]:visible").last.fill(str(value))


def test_a_bad_field_is_named_a_cancelled_act_leaves_nothing_and_no_value_shows(owner, page):
    page.goto("/vault")
    screenshots(page, "vault-empty")
    press(page, "New secret")
    fill(page, name="token", value="a very secret value", hosts="a.example, https://b.example")
    press(page, "Store")
    expect(page.locator(".field:has([name=hosts]) .error")).to_contain_text("Give a host name")
    fill(page, hosts="a.example, b.example")
    press(page, "Store")
    with page.expect_response("**/gate.withdraw"):
        press(page.locator("#approval"), "Cancel")
    assert [hold["state"] for hold in owner.call("gate.list")["holds"]] == ["withdrawn"]
    expect(page.locator("form[aria-busy]")).to_have_count(0)
    press(page, "Store")
    approve_in_dialog(page)
    expect(page.locator(".entry")).to_contain_text("For a.example, b.example")
    assert "very secret" not in page.content()
    assert page.locator("#new-secret [name=value]").input_value() == ""
    screenshots(page, "vault")
    press(page, "Erase")
    approve_in_dialog(page)
    expect(page.get_by_text("No secrets yet")).to_be_visible()


def test_a_mail_account_and_its_password_take_one_touch_and_survive_a_change(
    owner, page, mail_server
):
    settings = mail_server.settings()
    page.goto("/connections/new/smtp")
    page.get_by_text("Private certificate authority").click()
    fill(page, **{name: settings[name] for name in ("name", "from", "port", "username", "ca")})
    fill(page, host="smtp://nowhere", secret=mail_server.password)
    press(page, "Add connection")
    expect(page.locator("[name=host]")).to_have_attribute("aria-invalid", "true")
    screenshots(page, "smtp")
    fill(page, host=settings["host"])
    press(page, "Add connection")
    approve_in_dialog(page)
    page.get_by_role("link", name="Change").click()
    assert len(owner.call("gate.list")["holds"]) == 1
    fill(page, **{"from": "Desk <desk@example.com>"})
    press(page, "Save")
    approve_in_dialog(page)
    press(page, "Test")
    expect(page.get_by_text("It works. Nothing was sent.")).to_be_visible()
    expect(page.locator("[data-key=work]")).to_contain_text("desk@example.com")
    screenshots(page, "connections")


def test_an_api_gets_its_token_and_goes_only_to_the_chosen_agent(owner, agent, page, service):
    other = owner.add_agent("other")
    page.goto("/connections/new/http")
    fill(page, name="shop", base_url=service.url, secret="shop token 1")
    fill(page, operation="refund", path="refunds")
    press(page, "Add an operation")
    fill(page, operation="order", path="/orders/{id}")
    page.get_by_label("What it does").last.select_option("read")
    page.get_by_label("Method").last.select_option("GET")
    page.get_by_label("Only the agents that I choose").check()
    page.get_by_label("assistant").check()
    press(page, "Add connection")
    expect(page.locator(".operation").first).to_contain_text("Give a path such as")
    check_accessible(page)
    screenshots(page, "http")
    page.locator("[name=path]").first.fill("/refunds")
    press(page, "Add connection")
    expect(page.locator("#approval")).to_contain_text("Read, never asks")
    screenshots(page, "approval")
    approve_in_dialog(page)
    page.get_by_role("link", name="Change").click()
    press(page, "Save")
    approve_in_dialog(page)
    assert agent.call("shop.order", id="7")["status"] == 200
    assert service.requests[0].headers["Authorization"] == "Bearer shop token 1"
    assert other.error("shop.order", id="7")["code"] == "not_found"


def test_a_key_is_shown_once_never_sent_and_can_be_narrowed_and_revoked(daemon, page):
    sent = []
    page.on("request", lambda request: sent.append(request.post_data or ""))
    page.goto("/keys")
    screenshots(page, "keys-empty")
    press(page, "New key")
    fill(page, agent="My Codex")
    press(page, "Make the key")
    approve_in_dialog(page)
    page.get_by_label("Set up").select_option("codex")
    key = page.locator("#key").inner_text()
    expect(page.locator("#configuration")).to_contain_text(f'Authorization = "Bearer {key}"')
    screenshots(page, "key")
    agent = Agent(daemon, key)
    assert agent.call("gate.list")["holds"] == []
    press(page, "Done")
    expect(page.locator("body")).not_to_contain_text(key)
    assert key not in "".join(sent)

    page.get_by_role("link", name="Change tools").click()
    page.get_by_label("Only the tools that I choose").check()
    page.locator("summary", has_text="Gate").click()
    page.locator("[value='gate.list']").uncheck()
    screenshots(page, "tools")
    press(page, "Save")
    approve_in_dialog(page)
    assert agent.error("gate.list")["code"] == "not_found"
    assert agent.call("system.echo", text="hi") == {"text": "hi"}
    press(page, "Revoke")
    press(page.locator("#confirmation"), "Revoke")
    expect(page.get_by_text("No agent has a key yet")).to_be_visible()
    assert agent.error("system.echo", text="hi")["code"] == "unauthenticated"


def test_a_link_from_the_cli_asks_for_nothing_by_itself(owner, page):
    key = "vyre_" + "k" * 43
    page.goto(f"/keys#agent=my%20laptop&sha256={sha256(key.encode()).hexdigest()}")
    expect(page.locator("#linked-key [name=agent]")).to_have_value("my laptop")
    assert owner.call("gate.list")["holds"] == []
    press(page, "Continue")
    approve_in_dialog(page)
    assert Agent(owner.daemon, key).call("system.echo", text="hi") == {"text": "hi"}


def test_paused_agents_are_announced_until_an_owner_signs(daemon, owner, browsers, tmp_path):
    daemon.stop()
    shutil.copytree(daemon.home / "data", tmp_path / "older")
    daemon.start()
    owner.add_agent()
    daemon.stop()
    shutil.rmtree(daemon.home / "data")
    shutil.copytree(tmp_path / "older", daemon.home / "data")
    daemon.vyre("recover", "--yes")
    daemon.start()
    owner.sign_in()
    page = browsers.signed_in(owner)
    expect(page.get_by_text("Agents are paused.")).to_be_visible()
    screenshots(page, "paused")
    press(page, "Resume")
    approve_in_dialog(page)
    expect(page.locator("#paused, .hold")).to_have_count(0)
    assert owner.call("system.status")["paused"] is False


def test_only_an_owner_is_shown_anothers_passkeys_and_removes_one(owner, page):
    member, admin = invite(owner, "member"), invite(owner, "admin")
    address = f"/team/people/{member.id}"
    assert "Made in" not in admin.http.get(address).raise_for_status().text
    page.goto(address)
    check_accessible(page)
    screenshots(page, "person")
    press(page, "Remove the passkey made in Browser")
    expect(page.locator("#approval")).to_contain_text("the passkeys of Member")
    screenshots(page, "person-passkey")
    approve_in_dialog(page)
    expect(page.get_by_text("They have none.")).to_be_visible()
    assert owner.call("passkeys.list", person=member.id)["passkeys"] == []
    assert len(owner.call("passkeys.list")["passkeys"]) == 1
