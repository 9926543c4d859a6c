"""Placeholders, webhooks' signatures, join codes and pairing links."""

import hmac
import string
from base64 import urlsafe_b64encode
from contextlib import suppress
from types import SimpleNamespace

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from tests.harness.flows import HOOK_SECRET, signed
from tests.trust.parsers.damage import edited
from vyre_adapters.devices.uplink import Server, Way, read_code
from vyre_kernel.egress import Permit
from vyre_kernel.errors import Invalid, Refused
from vyre_kernel.flows.definition import Webhook
from vyre_kernel.flows.signatures import is_signed
from vyre_kernel.kinds import Kind
from vyre_kernel.shapes import Route
from vyre_kernel.vault import Vault
from vyre_modules.team.offers import Offering, Offers

VALUES = {"a": "{{vault:b}}", "b": r"\1 \g<0> }}"}
PARTS = ("{{vault:", "{{vault:a}}", "{{vault:b}}", "}}", "{", "}", "a", "b", ".", " ", "é", "\n")
ALPHANUMERIC = set(string.ascii_letters + string.digits)
NOW, BODY = 1_800_000_000, b'{"id": "1.2"}'
SERVER, TICKET = Server([Way("vyre.example.test", 443, "devices.test")], "0" * 64), "A" * 32
CODE = SERVER.start_of_code() + TICKET


def filled_by_hand(setting):
    """None if it names a secret that was not signed."""
    filled, *rest = setting.split("{{vault:")
    for part in rest:
        name, closed, after = part.partition("}}")
        is_name = name[:1] in ALPHANUMERIC and set(name) <= ALPHANUMERIC | set("_.-")
        if not (closed and is_name and len(name) <= 64):
            filled += "{{vault:" + part
        elif name in VALUES:
            filled += VALUES[name] + after
        else:
            return None
    return filled


@given(st.lists(st.sampled_from(PARTS), max_size=12).map("".join))
def test_only_whole_placeholders_are_filled_and_a_value_is_never_read_for_more(setting):
    call = SimpleNamespace(scrubber=None, tool=SimpleNamespace(kind=Kind.READ), now=0)
    vault = SimpleNamespace(release=lambda name, *terms: VALUES[name])
    route = Route(host="example.test", port=443, secrets=dict.fromkeys(VALUES))
    try:
        filled = Permit(call, route, vault).fill(setting)
    except Refused:
        filled = None
    assert filled == filled_by_hand(setting)


def delivery(style):
    """Its headers, and the texts that they must hold."""
    if style == "standard":
        headers = signed(BODY, when=NOW)
        return headers, list(headers.values())
    stamp = f"{NOW}." if style == "stripe" else ""
    mac = hmac.digest(HOOK_SECRET.encode(), stamp.encode() + BODY, "sha256").hex()
    if style == "stripe":
        return {"stripe-signature": f"t={NOW},v1={mac}"}, [f"t={NOW}", f"v1={mac}"]
    return {"x-hub-signature-256": f"sha256={mac}"}, [f"sha256={mac}"]


@pytest.mark.parametrize("style", ["standard", "github", "stripe"])
@given(data=st.data())
def test_a_damaged_delivery_passes_only_with_its_body_time_and_signature_whole(style, data):
    vault = Vault.__new__(Vault)
    vault.current, vault._values = {"hook": SimpleNamespace(version=1)}, {("hook", 1): HOOK_SECRET}
    hook, (headers, needed) = Webhook(secret="hook", style=style), delivery(style)
    assert is_signed(vault, hook, headers, BODY, NOW * 1000)
    body = data.draw(edited(BODY))
    assert is_signed(vault, hook, headers, body, NOW * 1000) == (body == BODY)
    name = data.draw(st.sampled_from(sorted(headers)))
    marks = (b",", b" ", b".", b"=", b"\xb2", b"t=1,", b"v1,")
    headers[name] = data.draw(edited(headers[name].encode(), marks)).decode("latin-1")
    if is_signed(vault, hook, headers, BODY, NOW * 1000):
        assert all(text in " ".join(headers.values()) for text in needed)


@given(st.lists(st.tuples(st.integers(0, len(CODE)), st.sampled_from(" \n\r\t\"'`\u200b\xa0"))))
def test_a_join_code_survives_any_wrapping_and_quoting(marks):
    code = CODE
    for place, mark in marks:
        code = code[:place] + mark + code[place:]
    assert read_code(code) == (SERVER, TICKET)


def code_of(packed):
    return f"vyre1.{urlsafe_b64encode(packed).decode().rstrip('=')}.{TICKET}"


@given(edited(CODE, (".", "-", "=")) | edited(b'[[["a",443,"b"]],"00"]').map(code_of))
@example(code_of(b'[[["a",443,"b"]],"00",' + b"[" * 2900))
def test_a_damaged_join_code_is_refused_or_names_a_server_in_full(code):
    with suppress(Invalid):
        server, ticket = read_code(code)
        assert read_code(server.start_of_code() + ticket) == (server, ticket)
        assert all(way.host.isprintable() and 0 < way.port < 65536 for way in server.ways)


@given(st.data())
def test_a_damaged_pairing_link_offers_no_other_key(data):
    offers = Offers()
    link = offers.add(Offering(name="Laptop", sha256="ab" * 32), NOW)
    offer = offers._in_link(link)
    assert offer.applicant.sha256 == "ab" * 32
    assert offers._in_link(data.draw(edited(link, ("A", "=", "-")))) in (offer, None)
