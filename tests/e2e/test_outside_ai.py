"""An outside AI connects by OAuth, and gets no more than a person signed for."""

import json
import queue
import ssl
from concurrent.futures import ThreadPoolExecutor
from hashlib import sha256
from urllib.parse import parse_qs, urlencode, urlsplit

import httpx2
import pytest
import trustme
from playwright.sync_api import expect

from tests.harness.browser import approve_in_dialog, check_accessible, press, run_async, screenshots
from tests.harness.callers import Agent, Caller
from tests.harness.oauth import REDIRECT, OutsideAi
from tests.harness.service import Service
from tests.harness.space import LocalSpace
from vyre_adapters import tls
from vyre_kernel import egress
from vyre_kernel.limits import DAY, HOUR, MINUTE


@pytest.fixture
def space(tmp_path):
    with LocalSpace(tmp_path / "home", "oauth") as running:
        running.owner = running.set_up()
        yield running
        assert running.complaints() == []


def agents(person):
    return {key["agent"]: key for key in person.call("keys.list")["keys"]}


def test_the_official_client_gets_consent_in_a_browser_and_calls_a_tool(daemon, owner, browsers):
    from mcp import ClientSession
    from mcp.client.oauth import BrowserAuth
    from mcp.client.streamable_http import streamable_http_client

    opened = queue.Queue()

    async def open_url(url):
        opened.put(url)

    async def client():
        auth = BrowserAuth("Desk <b>AI</b>", open_url=open_url)
        async with (
            httpx2.AsyncClient(auth=auth, timeout=60, trust_env=False) as http,
            streamable_http_client(f"{daemon.url}/mcp", http_client=http) as streams,
            ClientSession(*streams) as session,
        ):
            await session.initialize()
            listed = [tool.name for tool in (await session.list_tools()).tools]
            return listed, await session.call_tool("system_echo", {"text": "hello"})

    page = browsers.signed_in(owner)
    page.context.clear_cookies()
    with ThreadPoolExecutor(1) as thread:
        running = thread.submit(run_async, client())
        page.goto(opened.get(timeout=60))
        page.get_by_role("button", name="Sign in").click()
        expect(page.locator("h1")).to_have_text("Desk <b>AI</b> asks to act under you")
        expect(page.locator("#consent")).to_contain_text("a program on your own computer")
        check_accessible(page)
        screenshots(page, "oauth-consent")
        assert agents(owner) == {}
        page.locator("[value='gate.request']").uncheck()
        press(page, "Continue")
        expect(page.locator("#approval")).to_contain_text("nobody has checked it")
        screenshots(page, "oauth-card")
        press(page.locator("#approval"), "Approve")
        page.wait_for_url(lambda url: not url.startswith(daemon.url))
        listed, result = running.result(60)

    assert result.structured_content == {"text": "hello"}
    assert "gate_get" in listed and "gate_request" not in listed
    assert not agents(owner)["Desk b AI b"]["offer_new_connections"]


def test_an_admin_registers_a_client_and_a_person_declines(daemon, owner, browsers, service):
    page = browsers.signed_in(owner, "/oauth")
    press(page, "Register a client")
    page.get_by_label("Name", exact=True).fill("Office AI")
    page.get_by_label("Redirect addresses").fill(f"{service.url}/back?tenant=1")
    page.get_by_label("It needs a client secret").check()
    press(page, "Register")
    approve_in_dialog(page)
    expect(page.locator("#secret")).not_to_be_empty()
    secret = page.locator("#secret").text_content()
    press(page, "Done")
    expect(page.locator(".entry")).to_contain_text("Office AI")
    check_accessible(page)
    screenshots(page, "oauth-clients")
    (client,) = json.loads(daemon.vyre("oauth", "list", "--json").stdout)["clients"]
    assert client["secret_sha256"] == sha256(secret.encode()).hexdigest()

    request = OutsideAi(daemon, client["client_id"]).request
    page.goto("/oauth/authorize?" + urlencode(request(redirect_uri=f"{service.url}/other")))
    expect(page.locator("main")).to_contain_text("has not registered this address")
    page.goto("/oauth/authorize?" + urlencode(request(redirect_uri=client["redirect_uris"][0])))
    page.get_by_role("link", name="Cancel").click()
    page.wait_for_url(f"{service.url}/**")
    answer = parse_qs(urlsplit(service.requests[0].target).query)
    assert answer["error"] == ["access_denied"] and "code" not in answer
    assert (answer["state"], answer["iss"], answer["tenant"]) == (["a b&c"], [daemon.url], ["1"])
    assert agents(owner) == {} and owner.call("gate.list", state="held")["holds"] == []


def test_a_401_leads_to_both_discovery_documents(space):
    http = Caller(space).http
    challenge = http.post("/mcp", json={}).headers["www-authenticate"]
    resource = http.get(challenge.split('"')[1]).json()
    assert resource["resource"] == f"{space.url}/mcp" and "error" not in challenge
    server = http.get("/.well-known/oauth-authorization-server").json()
    assert [server["issuer"]] == resource["authorization_servers"]
    assert server["code_challenge_methods_supported"] == ["S256"]
    assert not server["client_id_metadata_document_supported"]
    assert "invalid_token" in Agent(space, "wrong").http.post("/mcp").headers["www-authenticate"]


def test_a_request_with_a_wrong_part_gets_no_consent(space):
    ai = OutsideAi(space, redirect_uris=[REDIRECT, "https://ai.example.com/back"])
    review = space.owner.call
    for change, error in (
        ({"code_challenge_method": "plain"}, "invalid_request"),
        ({"code_challenge": ""}, "invalid_request"),
        ({"response_type": "token"}, "unsupported_response_type"),
        ({"resource": "https://other.example.com/mcp"}, "invalid_target"),
    ):
        asked = review("oauth.review", **ai.request(**change))
        assert asked["objection"] and f"error={error}" in asked["if_declined"]
    for uri in (
        *("https://ai.example.com/back/", "https://ai.example.com:8443/back", REDIRECT + "?x=1"),
        *("https://ai.example.com.example.org/back", "http://localhost:7777/callback", None),
        "http://127.0.0.1:1@example.org/callback",
    ):
        error = space.owner.error("oauth.review", **ai.request(redirect_uri=uri))
        assert error["message"].startswith("redirect_uri"), uri
    any_port = ai.request(redirect_uri="http://127.0.0.1:50123/callback")
    assert review("oauth.review", **any_port)["objection"] is None


def test_registration_takes_only_safe_addresses_and_stores_nothing(space):
    http, events = Caller(space).http, space.rows("SELECT count(*) FROM events")
    for uris in (
        *(["javascript://x/%0aalert(1)"], ["http://example.com/back"], [], "https://example.com"),
        *(["https://example.com/#x"], ["https://a.example\\@b.example/"], [REDIRECT] * 11),
        [f"https://example.com/{'a' * 400}{n}" for n in range(5)],
    ):
        reply = http.post("/oauth/register", json={"redirect_uris": uris})
        assert (reply.status_code, reply.json()["error"]) == (400, "invalid_redirect_uri"), uris
    assert http.post("/oauth/register", content=b"[").json()["error"] == "invalid_client_metadata"
    assert http.post("/oauth/register", content=b" " * 20_000).status_code == 413
    ai = OutsideAi(space, redirect_uris=[REDIRECT, "cursor://editor/oauth/callback"])
    assert space.rows("SELECT count(*) FROM events") == events
    space.owner.do("oauth.configure", dynamic=False)
    assert http.post("/oauth/register", json={"redirect_uris": [REDIRECT]}).status_code == 404
    assert "does not know" in space.owner.error("oauth.review", **ai.request())["message"]


def test_a_code_works_once_and_only_with_its_verifier_client_and_address(space):
    ai = OutsideAi(space)
    hold = space.owner.ask("oauth.consent", **ai.agreement(space.owner))
    assert ai.redeem()["error"] == "invalid_grant"
    space.owner.approve(hold)
    for wrong in ({"code_verifier": "x" * 50}, {"client_id": OutsideAi(space).id}):
        assert ai.redeem(**wrong)["error"] == "invalid_grant"
    assert ai.redeem(redirect_uri=REDIRECT + "2")["error"] == "invalid_grant"
    assert ai.redeem(resource="https://other.example.com")["error"] == "invalid_target"
    tokens = ai.redeem()
    assert ai.works(tokens)
    assert ai.redeem()["error"] == "invalid_grant"
    assert not ai.works(tokens) and agents(space.owner) == {}

    ai.consent(space.owner)
    space.advance(3 * MINUTE)
    assert ai.redeem()["error"] == "invalid_grant"


def test_parallel_refreshes_all_work_and_a_later_reuse_ends_the_grant(space):
    ai = OutsideAi(space)
    first = ai.connect(space.owner)
    assert not ai.works({"access_token": first["refresh_token"]})
    assert ai.refresh({"refresh_token": first["access_token"]})["error"] == "invalid_grant"
    space.advance(HOUR)
    assert not ai.works(first)
    with ThreadPoolExecutor(5) as threads:
        siblings = list(threads.map(ai.refresh, [first] * 5))
    assert all(map(ai.works, siblings))
    space.restart()
    space.advance(MINUTE)
    newest = ai.refresh(siblings[3])
    assert ai.works(newest)
    space.advance(MINUTE)
    assert ai.refresh(siblings[0])["error"] == "invalid_grant"
    assert not ai.works(newest) and ai.refresh(newest)["error"] == "invalid_grant"
    assert len(space.owner.events("oauth.reused")) == 1


def test_tokens_expire_and_do_not_pile_up(space):
    ai = OutsideAi(space)
    tokens = ai.connect(space.owner)
    for _ in range(5):
        space.advance(20 * DAY)
        tokens = ai.refresh(tokens)
    assert space.rows("SELECT count(*) FROM credentials WHERE principal LIKE 'agent:%'") == [(3,)]
    space.advance(30 * DAY)
    assert ai.refresh(tokens)["error"] == "invalid_grant"


def test_every_way_of_revoking_ends_both_tokens_and_none_is_stored(space):
    owner = space.owner
    client = owner.do("oauth.register", client_name="Office AI", redirect_uris=[REDIRECT])
    ai, seen = OutsideAi(space, client["client_id"]), []

    def hand_back(token):
        ai.http.post("/oauth/revoke", data={"client_id": ai.id, "token": token})

    for revoke in (
        lambda tokens: owner.call("keys.revoke", agent=ai.name),
        lambda tokens: hand_back(tokens["access_token"]),
        lambda tokens: hand_back(tokens["refresh_token"]),
        lambda tokens: ai.consent(owner),
        lambda tokens: owner.add_agent(ai.name),
        lambda tokens: owner.call("oauth.unregister", **client),
    ):
        tokens = ai.connect(owner)
        assert ai.works(tokens)
        seen += [ai.code, tokens["access_token"], tokens["refresh_token"]]
        revoke(tokens)
        assert not ai.works(tokens) and ai.refresh(tokens)["error"] == "invalid_grant"
    space.stop()
    stored = b"".join(file.read_bytes() for file in space.home.rglob("*") if file.is_file())
    assert b"Office AI" in stored and not [token for token in seen if token.encode() in stored]


def test_a_client_with_a_secret_must_show_it(space):
    ai = OutsideAi(space, token_endpoint_auth_method="client_secret_basic")
    secret = ai.registration["client_secret"]
    ai.consent(space.owner)
    assert ai.redeem()["error"] == ai.redeem(client_secret="wrong")["error"] == "invalid_client"
    tokens = ai.redeem(auth=(ai.id, secret))
    assert ai.refresh(tokens)["error"] == "invalid_client"
    assert ai.works(ai.refresh(tokens, client_secret=secret))


def test_consent_never_goes_beyond_the_request_or_the_role(space):
    member, ai = space.add_person("Member"), OutsideAi(space)
    scope = "system_echo gate.list log.export keys.add offline_access"
    tokens = ai.connect(member, scope=scope)
    assert tokens["scope"] == "gate.list system.echo"
    wider = ai.agreement(member, scope=scope, tools=["gate.request"])
    assert member.error("oauth.consent", **wider)["message"].startswith("tools")
    ai.consent(member, scope="read")
    assert [key["watch_only"] for key in agents(member).values()] == [True]
    assert agents(space.owner) == {}
    assert member.error("oauth.configure", documents=True)["code"] == "not_found"
    guest = space.add_person("Guest", "role:guest")
    assert guest.error("oauth.consent", **ai.agreement(guest))["code"] == "not_found"
    member.add_agent("By key")
    assert (
        member.error("oauth.consent", **ai.agreement(member, agent="By key"))["code"] == "conflict"
    )


def test_the_scope_read_leaves_out_the_feed_of_every_request_s_words(space):
    ai = OutsideAi(space)
    asked = space.owner.call("oauth.review", **ai.request(scope="read"))["tools"]
    assert "log.checkpoint" in asked and "log.feed" not in asked
    assert space.owner.call("oauth.review", **ai.request(scope="log.feed"))["tools"] == ["log.feed"]


def test_a_clients_document_is_fetched_only_by_leave_from_a_public_address(space, monkeypatch):
    authority, server = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(server)
    trusting = tls.context(authority.cert_pem.bytes().decode())
    monkeypatch.setattr(tls, "context", lambda _: trusting)
    with Service(server) as site:
        ai, owner = OutsideAi(space, f"{site.url}/client.json"), space.owner

        def refusal():
            return owner.error("oauth.review", **ai.request())["message"]

        assert "does not know" in refusal()
        owner.do("oauth.configure", documents=True)
        assert "private address" in refusal() and site.requests == []

        monkeypatch.setattr(egress, "is_public", lambda address: address == "127.0.0.1")
        for unopened in ({"Sec-Fetch-Dest": "image"}, {"Sec-Purpose": "prefetch"}):
            page = owner.http.get("/oauth/authorize", params=ai.request(), headers=unopened)
            assert "Open this address yourself" in page.text and site.requests == []
        document = {"client_id": ai.id, "client_name": "Web AI", "redirect_uris": [REDIRECT]}
        for answer, why in (
            ((200, {**document, "client_id": site.url}), "another client"),
            ((200, {**document, "token_endpoint_auth_method": "client_secret_post"}), "none"),
            ((200, iter(lambda: b" " * 4096, None)), "larger than the limit"),
            ((302, b"", {"Location": "/elsewhere"}), "302"),
        ):
            site.answer = lambda request, answer=answer: answer
            assert why in refusal()
        site.answer = lambda request: (200, document)
        assert ai.works(ai.connect(owner)) and ai.name == "Web AI"
