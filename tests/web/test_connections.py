"""Presets, imports, sign-ins, reveals and notices, through their forms."""

from pathlib import Path

from playwright.sync_api import expect

from tests.harness.browser import approve_in_dialog, check_accessible, press, screenshots

SHOP = Path(__file__).parents[1] / "connections/shop.yaml"


def test_a_preset_takes_one_touch_and_its_card_leads_with_the_amount(owner, page):
    page.goto("/connections")
    press(page, "New connection")
    screenshots(page, "new-connection")
    page.get_by_role("link", name="Stripe").click()
    page.get_by_label("API key").fill("rk_test_123456")
    check_accessible(page)
    screenshots(page, "preset")
    press(page, "Add connection")
    approve_in_dialog(page)
    expect(page.locator("main")).to_contain_text("stripe.refund")
    before = owner.call("connections.list")["connections"][1]["settings"]
    page.get_by_role("link", name="Change").click()
    press(page, "Save")
    approve_in_dialog(page)
    expect(page.locator("[data-key=stripe]")).to_be_visible()
    assert owner.call("connections.list")["connections"][1]["settings"] == before

    line = {"customer": "cus_1", "amount": 125050, "currency": "usd", "description": "March"}
    page.goto(owner.ask("stripe.add_charge", **line)["url"])
    expect(page.locator(".amount-figure")).to_have_text("1,250.50 USD")
    screenshots(page, "charge")


def test_an_openapi_file_fills_the_form_and_a_person_corrects_a_kind(owner, page, service):
    page.goto("/connections/new/http")
    page.locator("[name=name]").fill("shop")
    press(page, "Import an OpenAPI file")
    page.locator("#openapi [type=file]").set_input_files(SHOP)
    page.get_by_label("Find operations").fill("refund")
    page.locator("[value=create_refund]").check()
    screenshots(page, "openapi")
    press(page, "Take these")
    expect(page.get_by_label("What it does")).to_have_value("spend")
    page.get_by_label("What it does").select_option("send")
    page.locator("[name=base_url]").fill(service.url)
    page.locator("[name=secret]:visible").fill("the-shop-key")
    screenshots(page, "imported")
    press(page, "Add connection")
    approve_in_dialog(page)
    hold = owner.approve(owner.ask("shop.create_refund", amount=5, notify=True))
    (request,) = service.requests
    assert (hold["kind"], request.target) == ("send", "/refunds?notify=true")
    assert request.headers["X-Api-Key"] == "the-shop-key"


def test_a_person_signs_in_and_reconnects_from_needs_you(owner, page, provider):
    page.goto("/connections/new/http")
    page.get_by_label("Each person links their own").check()
    page.get_by_label("Signs in with").select_option("oauth")
    oauth = {
        f"oauth.{key}": provider.oauth()[key] for key in ("authorize_url", "token_url", "client_id")
    }
    fields = {"name": "shop", "base_url": provider.url, "secret": provider.client_secret}
    for name, value in {**fields, **oauth, "operation": "me", "path": "/me"}.items():
        page.locator(f"[name='{name}']:visible").fill(value)
    page.get_by_label("What it does").select_option("read")
    press(page, "Add connection")
    approve_in_dialog(page)
    page.get_by_role("link", name="shop").click()
    screenshots(page, "unlinked")
    press(page, "Link my account")
    approve_in_dialog(page)
    expect(page.get_by_text("Signed in.")).to_be_visible()
    assert owner.call("shop.me")["status"] == 200

    provider.access.clear()
    provider.refresh.clear()
    owner.error("shop.me")
    page.goto("/")
    expect(page.locator(".hold")).to_contain_text("Reconnect shop")
    screenshots(page, "reconnect")
    press(page, "Approve")
    page.get_by_role("link", name="Sign in").click()
    expect(page.get_by_text("Signed in.")).to_be_visible()
    assert owner.call("shop.me")["status"] == 200


def test_a_env_file_is_imported_and_a_value_is_shown_once(owner, page):
    page.goto("/vault")
    press(page, "Import .env")
    text = b"SHOP_KEY=the-shop-key\nNODE_ENV=production\nPORT=80\n"
    file = {"name": ".env", "mimeType": "text/plain", "buffer": text}
    page.locator("#import-env [type=file]").set_input_files(file)
    page.get_by_label("Hosts of SHOP_KEY").fill("api.example.com")
    screenshots(page, "env")
    press(page, "Store these")
    approve_in_dialog(page)
    expect(page.locator(".entry")).to_contain_text("For api.example.com")
    page.get_by_role("link", name="SHOP_KEY").click()
    screenshots(page, "secret")
    press(page, "Show the value")
    approve_in_dialog(page)
    expect(page.locator("#revealed pre")).to_have_text("the-shop-key")
    press(page, "Close")
    expect(page.locator("#revealed pre")).to_have_text("")


def test_a_notice_is_added_and_tested(page, service):
    page.goto("/notices")
    press(page, "New notice")
    page.get_by_label("Slack webhook").fill(f"{service.url}/services/secret")
    screenshots(page, "notice")
    press(page, "Add")
    approve_in_dialog(page)
    press(page, "Test")
    expect(page.get_by_text("Sent.")).to_be_visible()
    assert service.requests[0].json["text"].startswith("Something needs you")
