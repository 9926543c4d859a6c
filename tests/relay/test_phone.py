"""Adding a phone, installing the app, and Web Push."""

import json
import time
from base64 import urlsafe_b64decode
from hashlib import sha256

import jwt
import pytest
from cryptography.hazmat.primitives.asymmetric import ec
from playwright.sync_api import expect

from tests.harness.browser import PHONE, approve_in_dialog, check_accessible, press, screenshots
from tests.harness.callers import Caller, Person
from tests.harness.daemon import eventually
from tests.harness.team import invite

CODE = "A" * 32
MAIL = {"via": "mailbox", "to": ["client@example.com"], "text": "Merger", "reason": "Due"}


def test_a_phone_gets_in_only_by_a_fresh_code_and_its_own_persons_signature(founder):
    member, stranger = invite(founder), Caller(founder.daemon).http
    offer = {"name": "Phone", "sha256": sha256(CODE.encode()).hexdigest()}
    stale, ticket = (member.call("team.expect_phone")["request"] for _ in range(2))
    for wrong in (stale, "é"):
        assert stranger.post("/v1/pair", json={**offer, "ticket": wrong}).status_code == 409
    words = stranger.post("/v1/pair", json={**offer, "ticket": ticket}).json()["words"]
    assert "has been used" in stranger.post("/v1/pair", json={**offer, "ticket": ticket}).text
    assert founder.error("team.pair", request=ticket)["code"] == "not_found"

    held = member.ask("team.pair", request=ticket)
    enrol = {"code": CODE, "name": "Phone"}
    assert stranger.post("/v1/auth/enrol/options", json=enrol).status_code == 401
    assert member.approve(held)["content"]["words"] == words
    assert Person(founder.daemon, CODE, "Phone").id == member.id
    assert stranger.post("/v1/auth/enrol/options", json=enrol).status_code == 401
    as_key = {"Authorization": f"Bearer {CODE}"}
    assert stranger.post("/v1/call/system.status", json={}, headers=as_key).status_code == 401


@pytest.mark.parametrize(
    ("arguments", "why"),
    [
        ({}, "name: give the public host name"),
        ({"name": "https://vyre.example.test"}, "name: give a host name"),
        ({"name": "192.0.2.1"}, "do not work on an IP address"),
        ({"name": "app.localhost"}, "give a public host name"),
        ({"relay": "relay.test", "port": 8443}, "listens on none"),
        ({"name": "vyre.example.test", "authority": "http://localhost/"}, "must start with https"),
    ],
)
def test_a_name_that_cannot_work_is_refused_before_anyone_signs(founder, arguments, why):
    assert why in founder.error("expose.add", **arguments)["message"]


def test_a_push_is_empty_and_signed_for_the_key_that_the_browser_subscribed_with(
    founder, browsers, service
):
    subscribed = []

    def check_vapid(request):
        fields = dict(
            part.split("=", 1) for part in request.headers["Authorization"][6:].split(", ")
        )
        point = urlsafe_b64decode(subscribed[0] + "=")
        key = ec.EllipticCurvePublicKey.from_encoded_point(ec.SECP256R1(), point)
        claims = jwt.decode(fields["t"], key, ["ES256"], audience=service.url)
        good = fields["k"] == subscribed[0] and claims["exp"] < time.time() + 86400
        return (201 if good and claims["sub"] and request.headers["TTL"] else 403), {}

    service.answer = check_vapid
    page = browsers.signed_in(founder, "/phone", viewport=PHONE, permissions=["notifications"])
    # Chromium subscribes only at its maker's service, so the test stands in for that one step.
    page.expose_function("subscribed", subscribed.append)
    page.evaluate(
        """endpoint => void (PushManager.prototype.subscribe =
               async (given) => (await subscribed(given.applicationServerKey), { endpoint }))""",
        f"{service.url}/push/endpoint-secret",
    )
    check_accessible(page)
    screenshots(page, "phone")
    press(page, "Notify me here")
    approve_in_dialog(page)
    (notice,) = founder.call("notices.list")["notices"]
    founder.call("notices.test", id=notice["id"])
    (request,) = service.requests
    assert (request.target, request.body) == ("/push/endpoint-secret", b"")
    assert "endpoint-secret" not in json.dumps(founder.events())
    service.answer = lambda request: (410, {})
    assert "Turn them on there again" in founder.error("notices.test", id=notice["id"])["message"]

    service.answer = check_vapid
    member = invite(founder, "admin")
    member.do("notices.add", kind="push", url=f"{service.url}/push/2", device="P", wait_seconds=1)
    member.ask("gate.request", **MAIL)
    assert eventually(lambda: service.requests[2:])[0].body == b""


def test_the_app_installs_shows_a_push_and_keeps_nothing_for_when_it_is_offline(founder, browsers):
    page = browsers.signed_in(founder, "/phone", permissions=["notifications"])
    page.evaluate("navigator.serviceWorker.ready.then(() => null)")
    faults = page.devtools.send("Page.getInstallabilityErrors")["installabilityErrors"]
    assert [fault for fault in faults if fault["errorId"] != "in-incognito"] == []
    manifest = page.request.get("/manifest.webmanifest").json()
    assert [page.request.get(icon["src"]).body()[1:4] for icon in manifest["icons"]] == [b"PNG"] * 2

    (worker,) = page.context.service_workers
    worker.evaluate("dispatchEvent(new PushEvent('push', { data: 'Pay 100' }))")
    shown = "registration.getNotifications().then((all) => all.map((n) => n.title + n.body))"
    assert eventually(lambda: worker.evaluate(shown)) == ["Something needs you in Vyre"]

    page.goto("/")
    founder.daemon.stop()
    try:
        page.goto("/")
        expect(page.get_by_role("heading")).to_have_text("Vyre cannot be reached")
        browsers.problems[:] = [one for one in browsers.problems if "status of 503" not in one]
    finally:
        founder.daemon.start()
