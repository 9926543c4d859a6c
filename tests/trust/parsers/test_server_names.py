"""The name that the relay routes by, against the one that OpenSSL would then serve."""

import ssl
from contextlib import suppress

from hypothesis import given
from hypothesis import strategies as st

from tests.harness.network import client_hello, in_records
from tests.trust.parsers.damage import edited
from vyre_relay.hello import Junk, Short
from vyre_relay.openings import Tls, parse

NAME = "vyre.example.test"
VERSIONS = (ssl.TLSVersion.TLSv1_2, ssl.TLSVersion.TLSv1_3)
LABEL = st.text("aZ09_-", max_size=30).map("a".__add__)
OPENINGS = (
    *(client_hello(NAME, version) for version in VERSIONS),
    b"GET /.well-known/acme-challenge/abc HTTP/1.1\r\nHost: vyre.example.test:80\r\n\r\n",
    b"VYRE-RELAY/1 control abc\n",
)


def name_that_openssl_reads(hello):
    names, context, received = [], ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), ssl.MemoryBIO()
    context.sni_callback = lambda connection, name, context: names.append(name)
    received.write(hello)
    with suppress(ssl.SSLError):
        context.wrap_bio(received, ssl.MemoryBIO(), server_side=True).do_handshake()
    return names[0].lower().removesuffix(".") if any(names) else None


def outcome(data):
    try:
        return parse(data)
    except (Junk, Short) as refusal:
        return type(refusal)


@given(st.lists(LABEL, min_size=1, max_size=6), st.sampled_from(VERSIONS), st.integers(60, 600))
def test_any_name_that_a_client_sends_is_read_as_openssl_reads_it(labels, version, size):
    hello = in_records(client_hello(".".join(labels), version), size)
    assert parse(hello).name == name_that_openssl_reads(hello) == ".".join(labels).lower()


@given(
    st.sampled_from(OPENINGS[:2]),
    st.lists(st.tuples(st.integers(0, 220), st.integers(0, 127)), min_size=1, max_size=3),
)
def test_a_damaged_hello_is_never_routed_by_one_name_and_served_as_another(hello, changes):
    hello = bytearray(hello)
    for place, value in changes:
        hello[place % len(hello)] = value
    if isinstance(routed := outcome(bytes(hello)), Tls):
        assert name_that_openssl_reads(hello) in (routed.name, None)


@given(st.sampled_from(OPENINGS).flatmap(lambda good: edited(good, (b"\r\n", b"\n", b"\xff\xff"))))
def test_an_opening_means_the_same_however_little_of_it_has_come(data):
    whole = outcome(data)
    assert all(outcome(data[:size]) in (Short, whole) for size in range(1, len(data)))
