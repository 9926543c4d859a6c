"""Each preset, against a stand-in on loopback that refuses what the real service would."""

import base64
import re
from urllib.parse import parse_qsl, urlsplit

import pytest

from tests.harness.smtp import MailServer

SECRET = "the-service-s-secret"
ACCOUNT, KEY, NUMBER = "AC" + "0" * 32, "SK" + "1" * 32, "+15005550006"


def prepared(person, preset, secret=SECRET, **answers):
    made = person.call("connections.from_preset", preset=preset, answers=answers)
    return made["settings"] | {"secrets": dict.fromkeys(made["secrets"].values(), secret)}


def add(person, service, settings, real_host):
    assert urlsplit(settings["base_url"])[:2] == ("https", real_host)
    settings["base_url"] = service.url + urlsplit(settings["base_url"]).path
    person.do("connections.add", **settings)


def form_of(request):
    is_form = request.headers["Content-Type"] == "application/x-www-form-urlencoded"
    return dict(parse_qsl(request.body.decode())) if is_form else {}


def slack(request):
    method = urlsplit(request.target).path.removeprefix("/api/")
    if request.headers["Authorization"] != f"Bearer {SECRET}":
        return 200, {"ok": False, "error": "invalid_auth"}
    if request.method == "GET" and request.body:
        return 400, b""
    if method == "chat.postMessage" and request.json["channel"] != "#general":
        return 200, {"ok": False, "error": "channel_not_found"}
    known = method in ("auth.test", "chat.postMessage", "conversations.history")
    return 200, {"ok": True} if known else {"ok": False, "error": "unknown_method"}


def test_slack(founder, service):
    service.answer = slack
    add(founder, service, prepared(founder, "slack", "a-wrong-token"), "slack.com")
    assert "invalid_auth" in founder.error("connections.test", name="slack")["message"]
    founder.do("vault.put", name="slack-token", value=SECRET)
    founder.call("connections.test", name="slack")
    assert founder.call("slack.history", channel="C123")["ok"]
    refused = founder.approve(founder.ask("slack.post", channel="#gone", text="Hello"))
    assert refused["state"] == "held" and "channel_not_found" in refused["error"]["message"]
    founder.do("slack.post", channel="#general", text="Hello")


def stripe(request):
    if request.headers["Authorization"] != f"Bearer {SECRET}":
        return 401, {"error": {"message": "Invalid API Key"}}
    if request.target == "/v1/balance":
        return 200, {"object": "balance"}
    form = form_of(request)
    needed = {"/v1/refunds": "payment_intent", "/v1/invoiceitems": "customer"}[request.target]
    if needed not in form or "metadata" in form or not form.get("amount", "1").isdigit():
        return 400, {"error": {"message": "Invalid request"}}
    if int(form.get("amount", 1)) > 5000:
        return 400, {"error": {"message": "Amount is greater than the charge"}}
    return 200, {"form": form, "key": request.headers["Idempotency-Key"]}


def test_stripe(founder, service):
    service.answer = stripe
    add(founder, service, prepared(founder, "stripe"), "api.stripe.com")
    founder.call("connections.test", name="stripe")
    body = founder.do("stripe.refund", payment_intent="pi_1", metadata={"order": "7"})["body"]
    assert body["form"] == {"payment_intent": "pi_1", "metadata[order]": "7"} and body["key"]
    refused = founder.approve(founder.ask("stripe.refund", payment_intent="pi_1", amount=9000))
    assert refused["state"] == "held" and "greater than" in refused["error"]["message"]
    assert founder.error("stripe.refund", payment_intent="pi_1", amount=12.5)["code"] == "invalid"
    for currency, shown in {"usd": "12.00 USD", "jpy": "1,200 JPY", "isk": "12.00 ISK"}.items():
        line = {"customer": "cus_1", "amount": 1200, "currency": currency, "description": "Work"}
        done = founder.approve(founder.ask("stripe.add_charge", **line))
        assert (done["state"], done["content"]["summary"]["amount"]) == ("done", shown)
    assert founder.error("stripe.add_charge", **line | {"currency": "ugx"})["code"] == "invalid"


def twilio(request):
    if (
        request.headers["Authorization"]
        != "Basic " + base64.b64encode(f"{KEY}:{SECRET}".encode()).decode()
    ):
        return 401, {"code": 20003}
    if urlsplit(request.target).path != f"/2010-04-01/Accounts/{ACCOUNT}/Messages.json":
        return 404, {"code": 20404}
    if request.method == "GET":
        return 200, {"messages": []}
    form = form_of(request)
    right = re.fullmatch(r"\+\d+", form.get("To", "")) and form["From"] == NUMBER and form["Body"]
    return (201, form) if right else (400, {"code": 21211})


def test_twilio(founder, service):
    service.answer, answers = twilio, {"account": ACCOUNT, "number": NUMBER, "key": KEY}
    wrong = founder.error(
        "connections.from_preset", preset="twilio", answers=answers | {"account": "../x"}
    )
    assert wrong["message"].startswith("answers.account")
    add(founder, service, prepared(founder, "twilio", **answers), "api.twilio.com")
    founder.call("connections.test", name="twilio")
    text = {"To": "+15005550001", "From": NUMBER, "Body": "1 + 1 & Grüße"}
    assert founder.do("twilio.send", **text) == {"status": 201, "body": text}


def github(request):
    headers = request.headers
    if not headers["User-Agent"] or headers["X-GitHub-Api-Version"] != "2022-11-28":
        return 403, {}
    if headers["Authorization"] != f"Bearer {SECRET}":
        return 401, {"message": "Bad credentials"}
    if (request.method, request.target) == ("POST", "/repos/team/app/issues"):
        return (201, request.json) if "title" in request.json else (422, {})
    if (request.method, request.target) == ("PUT", "/repos/team/app/pulls/1/merge"):
        return 409, {"message": "Head branch was modified"}
    return (200, {}) if request.target == "/user" else (404, {})


def test_github(founder, service):
    service.answer, repository = github, {"owner": "team", "repo": "app"}
    add(founder, service, prepared(founder, "github"), "api.github.com")
    founder.call("connections.test", name="github")
    assert founder.do("github.open_issue", **repository, title="Bug")["body"] == {"title": "Bug"}
    stale = founder.approve(founder.ask("github.merge", **repository, number=1, sha="0" * 40))
    assert stale["state"] == "held" and "was modified" in stale["error"]["message"]


def calendar(request):
    path = request.target.removeprefix("/calendar/v3")
    if (request.method, path) == ("POST", "/calendars/primary/events?sendUpdates=all"):
        return (200, request.json) if request.json.keys() >= {"start", "end"} else (400, {})
    if (request.method, path) == ("DELETE", "/calendars/primary/events/e1"):
        return (400, {}) if request.body else (204, b"")
    return (200, {"items": []}) if path == "/users/me/calendarList" else (404, {})


def test_google_calendar(founder, provider):
    provider.api = calendar
    settings = prepared(founder, "calendar", provider.client_secret, client_id=provider.client_id)
    settings["oauth"] |= {name: provider.oauth()[name] for name in ("authorize_url", "token_url")}
    add(founder, provider, settings, "www.googleapis.com")
    founder.do("connections.link", name="calendar")
    provider.sign_in(founder, "calendar")
    assert provider.asked["access_type"] == "offline"
    guides = {one["name"]: one["guide"] for one in founder.call("connections.presets")["presets"]}
    assert guides["calendar"][-1].endswith(provider.asked["redirect_uri"])
    founder.call("connections.test", name="calendar")
    event = {"summary": "Call", "start": {"date": "2027-03-01"}, "end": {"date": "2027-03-02"}}
    added = founder.do("calendar.add_event", calendarId="primary", sendUpdates="all", **event)
    assert added["body"] == event
    founder.do("calendar.cancel_event", calendarId="primary", eventId="e1")


@pytest.mark.parametrize("preset", ["gmail", "fastmail"])
def test_mail(founder, imap_server, preset):
    with MailServer("tls") as smtp:
        smtp.username = "member@example.com"
        settings = prepared(founder, preset, smtp.password, address=smtp.username)
        imap = settings["imap"]
        assert (settings["host"], settings["port"]) == (f"smtp.{preset}.com", 465)
        assert (imap["host"], imap["port"]) == (f"imap.{preset}.com", 993)
        settings |= {name: smtp.settings()[name] for name in ("host", "port", "ca")}
        imap |= {name: imap_server.settings()[name] for name in ("host", "port", "ca")}
        founder.do("connections.add", **settings)
        founder.call("connections.test", name=preset)
        founder.do("gate.request", via=preset, to=["client@example.com"], text="Hello", reason="")
        assert [delivery.sender for delivery in smtp.deliveries] == [smtp.username]
    made = founder.call(
        "connections.from_preset", preset=preset, name=f"my{preset}", accounts="personal"
    )
    founder.do("connections.add", **made["settings"])
