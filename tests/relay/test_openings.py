"""What a stranger's first bytes are taken for."""

import ssl
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.harness.network import client_hello, in_records
from vyre_relay import limits
from vyre_relay.hello import Junk, Short
from vyre_relay.names import Names, read_list
from vyre_relay.openings import Tls, parse

NAME = "vyre.example.test"
HELLO = client_hello(NAME)
ID, OTHER = "a" * 26, "b" * 26


@given(st.integers(40, 600))
def test_a_hello_gives_its_name_however_it_is_split_and_never_asks_for_too_much(size):
    data, have = in_records(HELLO, size), 1
    while True:
        try:
            assert parse(data[:have]) == Tls(NAME)
            break
        except Short as short:
            assert have < short.size <= len(data)
            have = short.size


@given(st.lists(st.tuples(st.integers(0, 299), st.integers(0, 255)), min_size=1, max_size=6))
def test_a_damaged_hello_is_junk_or_short_or_has_a_plain_name(changes):
    data = bytearray(HELLO)
    for place, value in changes:
        data[place] = value
    with suppress(Junk):
        try:
            assert set(parse(bytes(data)).name) <= set("abcdefghijklmnopqrstuvwxyz0123456789.-_")
        except Short as short:
            assert len(data) < short.size <= limits.HELLO_BYTES


@given(st.sampled_from([b"\x16\x03\x01", b"GET /", b"VYRE-RELAY/", b"\x00"]), st.binary())
def test_any_bytes_raise_nothing_else(start, rest):
    with suppress(Junk, Short):
        parse(start + rest)


@pytest.mark.parametrize(
    "data",
    [
        client_hello(None),
        client_hello(NAME, ssl.TLSVersion.TLSv1_2).replace(b"vyre.", b"vyre\n"),
        in_records(HELLO, 1),
        b"\x16\x03\x01\x00\x00" * 100,
        b"\x16\x03\x01\xff\xff",
        b"\x16\x03\x01\x00\x04\x01\xff\xff\xff",
        b"GET /" + b"x" * limits.HEAD_BYTES,
        b"GET /a\rb HTTP/1.1\r\nHost: x\r\n\r\n",
        b"POST / HTTP/1.1\r\n",
        b"SSH-2.0-OpenSSH",
    ],
    ids=range(10),
)
def test_junk_is_refused_at_once(data):
    with pytest.raises(Junk):
        parse(data)


def test_a_name_belongs_to_one_server_only():
    listed = read_list(f"# Us\r\n\r\nVyre.Example.test.\t{ID.upper()}  # app\r\n*.sites.test {ID}")
    closed, open_ = Names(listed, None), Names(listed, "relay.test")
    assert closed.owner(NAME) == closed.owner("shop.sites.test") == ID
    assert closed.owner(f"devices.{ID}.vyre.invalid") == ID
    for name in (f"x.{NAME}", "sites.test", "a.b.sites.test", f"devices.{OTHER}.vyre.invalid"):
        assert closed.owner(name) is None
    assert open_.owner(f"{OTHER}.relay.test") == open_.owner(f"x.{OTHER}-sites.relay.test") == OTHER
    assert open_.owner(f"{ID}.{OTHER}.relay.test") == OTHER
    assert open_.owner("www.relay.test") is open_.owner(f"{ID}relay.test") is None


@pytest.mark.parametrize(
    ("text", "why"),
    [
        (NAME, "line 1: give a name, then the id"),
        (f"\nhttps://{NAME} {ID}", "line 2: give a host name"),
        (f"{NAME} {ID}\n{NAME} {OTHER}", "line 2: .* already listed"),
    ],
)
def test_a_fault_in_the_list_names_its_line(text, why):
    with pytest.raises(ValueError, match=why):
        read_list(text)
