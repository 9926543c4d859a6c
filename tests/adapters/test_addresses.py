"""Names are resolved by a fake, and every address that it gives is a server of the test's own."""

import asyncio
import gzip
import socket
from types import SimpleNamespace

import pytest

from vyre_adapters import http, imap, smtp
from vyre_adapters.http import HttpClient, Login
from vyre_kernel.contract import Kind, Permit, Refused, Route, Scrubber, Upstream
from vyre_kernel.egress import is_public

NAME, SECRET = "shop.example.com", "a-secret-value"


def permit(port, host=NAME, private=False, signed_host=True):
    scrubber = Scrubber()
    scrubber.learn([("key", SECRET)])
    call = SimpleNamespace(
        tool=SimpleNamespace(kind=Kind.READ),
        ended=False,
        step_aside=lambda: None,
        now=0,
        scrubber=scrubber,
        db=SimpleNamespace(writing=False),
    )
    route = Route(host=host, port=port, private=private, secrets={"key": None})
    return Permit(
        call,
        route,
        SimpleNamespace(release=lambda *_: SECRET),
        signed_host,
    )


@pytest.fixture
def lookups(monkeypatch):
    asked = []

    def resolve(host, port, *more, **options):
        asked.append(host)
        return [(socket.AF_INET, socket.SOCK_STREAM, 6, "", ("127.0.0.1", port))]

    monkeypatch.setattr(socket, "getaddrinfo", resolve)
    return asked


def with_client(work):
    async def run():
        async with HttpClient() as client:
            return await work(client)

    return asyncio.run(run())


def test_a_public_name_never_reaches_a_private_address_even_through_the_pool(service, lookups):
    async def work(client):
        url = f"http://{NAME}:{service.port}/"
        assert (await client.request(permit(service.port, private=True), "GET", url))[
            "status"
        ] == 200
        assert lookups == [NAME]
        with pytest.raises(Refused, match="private address"):
            await client.request(permit(service.port), "GET", url)

    with_client(work)
    assert [request.headers["Host"] for request in service.requests] == [f"{NAME}:{service.port}"]


def test_an_address_that_nobody_signed_is_checked_too(service):
    unsigned = permit(service.port, "127.0.0.1", signed_host=False)
    with pytest.raises(Refused, match="private address"):
        with_client(lambda client: client.request(unsigned, "GET", service.url))
    assert service.requests == []


def test_a_mail_server_s_name_is_checked(mail_server, lookups):
    server = SimpleNamespace(**{**mail_server.settings(), "host": NAME, "password": "unused"})
    with pytest.raises(Refused, match="private address"):
        asyncio.run(smtp.check(permit(server.port), server, "office@example.com"))


@pytest.mark.parametrize(
    "address",
    ["10.1.2.3", "100.64.0.1", "0.0.0.0", "fe80::1%1", "::ffff:10.1.2.3", "64:ff9b::a01:203"],
)
def test_no_spelling_of_a_private_address_counts_as_public(address):
    assert not is_public(address)


def test_an_imap_server_s_name_is_checked(service, lookups):
    server = SimpleNamespace(host=NAME, port=service.port, security="tls", ca=None)
    with pytest.raises(Refused, match="private address"):
        asyncio.run(imap.run(permit(server.port), server, ("a", "b"), imap.Mailbox.folders))


def test_a_silent_imap_server_is_given_up_on():
    with socket.create_server(("127.0.0.1", 0)) as silent:
        server = SimpleNamespace(host="127.0.0.1", port=silent.getsockname()[1], security="none")
        allowed = permit(server.port, server.host)
        with pytest.raises(Upstream, match="did not answer in time"):
            asyncio.run(imap.run(allowed, server, ("a", "b"), imap.Mailbox.folders, seconds=0.1))


def test_a_reply_is_scrubbed_across_chunks_and_only_a_login_is_filled(service):
    service.answer = lambda request: (200, iter([b"one\nkey a-sec", b"ret-value\nend"]))

    async def work(client):
        allowed = permit(service.port, "127.0.0.1")
        login, headers = Login({"x-api-key": "{{vault:key}}"}), {"X-Note": "{{vault:key}}"}
        return await client.request(allowed, "GET", service.url, headers=headers, login=login)

    assert with_client(work)["body"] == "one\nkey {{vault:key}}\nend"
    sent = service.requests[0].headers
    assert (sent["X-Api-Key"], sent["X-Note"]) == (SECRET, "{{vault:key}}")


def test_a_proxy_can_pass_a_compressed_reply_on_unchanged(service):
    packed = gzip.compress(b"words")
    service.answer = lambda request: (200, packed, {"Content-Encoding": "gzip"})

    async def work(client):
        allowed = permit(service.port, "127.0.0.1")
        async with client.stream(allowed, "GET", service.url, decompress=False) as got:
            return got.header("content-encoding"), await got.read()

    assert with_client(work) == ("gzip", packed)


def test_a_silent_service_is_given_up_on(monkeypatch):
    monkeypatch.setattr(http, "REPLY_SECONDS", 0.1)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        port = silent.getsockname()[1]
        allowed, url = permit(port, "127.0.0.1"), f"http://127.0.0.1:{port}/"
        with pytest.raises(Upstream, match="did not answer in time"):
            with_client(lambda client: client.request(allowed, "GET", url))
