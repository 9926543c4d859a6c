import base64
import gzip
import itertools
import ssl
from urllib.parse import parse_qsl

import pytest
import trustme

from tests.harness.service import Service
from vyre_modules import modules
from vyre_modules.connections.cards import summarize
from vyre_modules.connections.http_settings import Card
from vyre_modules.connections.manage import RESERVED


def test_an_argument_never_leaves_its_segment(founder, service, connect):
    tool = connect(path="/things/{id}/parts", input={"properties": {"q": {}}})
    for given in ("../admin", "a?b#c", "%2e%2e", "ü \r\n", "a\\b"):
        founder.call(tool, id=given)
    founder.call(tool, id=7, q=["a&b=c", True])
    assert [request.target.removeprefix("/things/") for request in service.requests] == [
        *("..%2Fadmin/parts", "a%3Fb%23c/parts", "%252e%252e/parts"),
        *("%C3%BC%20%0D%0A/parts", "a%5Cb/parts", "7/parts?q=a%26b%3Dc&q=true"),
    ]
    for bad in ({"id": ""}, {"id": "."}, {"id": ".."}, {}, {"id": "a", "undeclared": 1}):
        assert founder.error(tool, **bad)["code"] == "invalid"
    assert founder.error(tool, id="x" * 9000)["code"] == "too_large"
    assert len(service.requests) == 6


def test_a_read_gives_any_status_follows_no_redirect_and_keeps_no_cookie(founder, service, connect):
    tool = connect()
    for status in (302, 404, 500):
        headers = {"Location": f"{service.url}/elsewhere", "Set-Cookie": "a=b"}
        service.answer = lambda request, reply=(status, b"words", headers): reply
        assert founder.call(tool) == {"status": status, "body": "words"}
    assert [(r.target, r.headers["Cookie"]) for r in service.requests] == [("/things", None)] * 3


@pytest.mark.parametrize("method", ["POST", "PUT", "DELETE"])
def test_a_status_decides_an_act_and_no_library_tries_again(founder, service, connect, method):
    tool = connect("change", method)
    outcomes = {201: "done", 400: "held", 429: "held", 303: "unknown", 503: "unknown", 0: "unknown"}
    for status, state in outcomes.items():
        service.answer = lambda request, status=status: (status, {}) if status else None
        assert founder.approve(founder.ask(tool, n=status))["state"] == state
    assert [request.json["n"] for request in service.requests] == list(outcomes)


@pytest.mark.parametrize(
    "reply",
    [
        lambda: (200, itertools.repeat(b"x" * 65536)),
        lambda: (200, gzip.compress(bytes(50_000_000), 1), {"Content-Encoding": "gzip"}),
    ],
    ids=["endless", "compressed"],
)
def test_a_reply_past_the_limit_fails_a_read_and_is_noted_on_an_act(
    founder, service, connect, reply
):
    service.answer = lambda request: reply()
    assert "larger than the limit" in founder.error(connect())["message"]
    assert "larger than the limit" in founder.do(connect("send", "POST"))["incomplete"]


def test_a_certificate_is_checked(founder, connect):
    authority, tls = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    with Service(tls) as secure:
        hold = founder.approve(
            founder.ask(connect("send", "POST", settings={"base_url": secure.url}))
        )
        assert (hold["state"], secure.requests) == ("held", [])
        trusting = {"base_url": secure.url, "ca": authority.cert_pem.bytes().decode()}
        assert founder.call(connect(settings=trusting))["status"] == 200


def test_a_basic_password_is_sent_and_its_echo_is_scrubbed(founder, service, connect):
    service.answer = lambda request: (200, {"echo": request.headers["Authorization"]})
    login = {"basic": {"username": "shop", "password": "{{vault:basic}}"}}
    echo = founder.call(connect(settings=login | {"secrets": {"basic": "pass:wörd-1"}}))["body"][
        "echo"
    ]
    pair = base64.b64encode("shop:pass:wörd-1".encode()).decode()
    assert service.requests[0].headers["Authorization"] == f"Basic {pair}"
    assert "{{vault:basic}}" in echo


def test_a_nested_form_is_encoded_and_no_name_reaches_another_field(founder, service, connect):
    tool = connect("spend", "POST", encoding="nested_form", query=["expand"])
    founder.do(tool, items=[{"price": "a&b", "n": 2}], meta={"x": True}, expand="all")
    (request,) = service.requests
    assert request.target == "/things?expand=all"
    sent = {"items[0][price]": "a&b", "items[0][n]": "2", "meta[x]": "true"}
    assert dict(parse_qsl(request.body.decode())) == sent
    assert "bracket" in founder.error(tool, meta={"x][y": 1})["message"]


def test_a_200_is_judged_by_the_success_test(founder, service, connect):
    tool = connect("send", "POST", success={"field": "ok", "error": "error", "unknown": ["fatal"]})
    for body, state in [
        ({"ok": True}, "done"),
        ({"ok": False, "error": "no_channel"}, "held"),
        ({"ok": False, "error": "fatal"}, "unknown"),
        (b"<html>", "unknown"),
    ]:
        service.answer = lambda request, body=body: (200, body)
        assert founder.approve(founder.ask(tool, n=str(body)))["state"] == state


def test_every_try_of_one_request_has_one_idempotency_key(founder, service, connect):
    tool = connect("spend", "POST", idempotency_header="Idempotency-Key")
    service.answer = lambda request: None
    held = founder.approve(founder.ask(tool, amount=1))
    service.answer = lambda request: (200, {})
    founder.approve(founder.call("gate.settle", id=held["id"], happened=False))
    founder.do(tool, amount=1)
    first, again, other = (request.headers["Idempotency-Key"] for request in service.requests)
    assert first == again != other


@pytest.mark.parametrize(
    ("units", "amount", "currency", "shown"),
    [
        ("minor", 125050, "usd", "1,250.50 USD"),
        ("minor", 1250, "jpy", "1,250 JPY"),
        ("minor", 1250, "kwd", "1.250 KWD"),
        ("minor", 500, "isk", "5.00 ISK"),
        ("minor", 1250, None, "1250 in the smallest unit"),
        ("major", "12.5", "EUR", "12.50 EUR"),
        ("major", 0.125, "EUR", "0.125 EUR"),
    ],
)
def test_money_is_shown_in_its_own_units(units, amount, currency, shown):
    card = Card(
        amount={"field": "a", "units": units, "currency_field": "c", "decimals": {"ISK": 2}}
    )
    summary = summarize(card, {"a": amount, "c": currency})
    assert (summary.amount, bool(summary.amount_note)) == (shown, currency is None)
    assert currency or summary.amount_note.startswith("That is 12.50 in a currency with cents")


def test_a_change_of_the_connection_stops_what_was_asked_before(founder, service, connect):
    held = founder.ask(connect("send", "POST"))
    connect("send", "POST", "/other")
    assert (founder.approve(held)["state"], service.requests) == ("held", [])


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"base_url": "http://api.example.com"}, "must start with https://"),
        ({"base_url": "https://a:b@api.example.com"}, "leave the user name"),
        ({"headers": {"X-Api-Key": "plain"}}, "looks like a credential"),
        ({"headers": {"Host": "other"}}, "set by Vyre"),
        ({"name": "vault"}, "kept for Vyre"),
        ({"test": "missing"}, "test: name one"),
        ({"people": ["Nobody"]}, "no person or group"),
    ],
)
def test_bad_settings_name_their_cause(founder, service, name, change, words):
    operations = {"it": {"kind": "read", "method": "GET", "path": "/"}}
    settings = {"name": name, "type": "http", "base_url": service.url, "operations": operations}
    assert words in founder.error("connections.add", **settings | change)["message"]


def test_every_group_of_vyre_s_own_tools_is_kept_from_connections():
    groups = {tool.name.partition(".")[0] for module in modules() for tool in module.tools}
    assert groups - RESERVED == set()
