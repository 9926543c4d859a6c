"""Who may use a connection, with whose login."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.harness.daemon import eventually
from tests.harness.team import invite, make_group

OPERATIONS = {
    "me": {"kind": "read", "method": "GET", "path": "/me"},
    "post": {"kind": "send", "method": "POST", "path": "/posts"},
}


def add(person, name, service, **more):
    settings = {"type": "http", "base_url": service.url, "operations": OPERATIONS, **more}
    person.do("connections.add", name=name, **settings)


def add_oauth(person, name, provider, **more):
    secrets = {"client": provider.client_secret}
    add(person, name, provider, oauth=provider.oauth(), secrets=secrets, **more)


def listed(person, name):
    return next(
        (c for c in person.call("connections.list")["connections"] if c["name"] == name), None
    )


@pytest.fixture(scope="module")
def colleague(founder):
    return invite(founder, name="Colleague")


def test_a_shared_connection_exists_only_for_those_it_is_shared_with(
    founder, colleague, service, name
):
    agent = colleague.add_agent(name)
    add(
        founder, name, service, headers={"X-Key": "{{vault:team}}"}, secrets={"team": "team-secret"}
    )
    assert (
        colleague.error(f"{name}.me") == colleague.error("missing.me") == agent.error(f"{name}.me")
    )
    assert listed(colleague, name) is None

    make_group(founder, "Sales", colleague)
    founder.do("connections.share", name=name, people=["sales"])
    assert agent.call(f"{name}.me")["status"] == 200
    assert "secrets" not in listed(colleague, name)
    (secret,) = [s for s in founder.call("vault.list")["secrets"] if s["name"] == "team"]
    assert (secret["used_by"], secret["people"]) == ([name], ["Sales"])
    held = agent.ask(f"{name}.post")

    founder.do("connections.share", name=name, people=[])
    assert agent.error(f"{name}.me")["code"] == "not_found"
    assert colleague.approve(held)["state"] == "withdrawn"
    assert len(service.requests) == 1


def test_nobody_gets_another_person_s_secret_sent_or_learns_of_it(
    founder, colleague, service, name
):
    add(founder, name, service, accounts="personal", headers={"X-Key": "{{vault:token}}"})
    founder.do("vault.put", name="token", value="the-vault-s-own", hosts=["127.0.0.1"])
    founder.do("connections.link", name=name, secrets={"token": "the-founder-s-token"})
    assert "Link yours first" in colleague.error(f"{name}.me")["message"]
    for value in ("{{vault:token}} as text", "the-colleague-s-token"):
        colleague.do("connections.link", name=name, secrets={"token": value})
        colleague.call(f"{name}.me")
    founder.do(f"{name}.post")
    sent = [request.headers["X-Key"] for request in service.requests]
    assert sent == ["{{vault:token}} as text", "the-colleague-s-token", "the-founder-s-token"]
    assert not [s for s in founder.call("vault.list")["secrets"] if "/" in s["name"]]
    for tool in ("vault.list", "vault.versions", "vault.reveal", "connections.add"):
        assert colleague.error(tool, name="token") == colleague.error("missing.tool")

    held = colleague.ask(f"{name}.post")
    colleague.call("connections.unlink", name=name)
    assert (colleague.approve(held)["state"], len(service.requests)) == ("held", 3)


def test_secrets_stay_out_for_everyone_when_a_member_gave_the_value(
    founder, colleague, service, name
):
    add(founder, name, service, accounts="personal", headers={"X-Key": "{{vault:token}}"})
    colleague.do("connections.link", name=name, secrets={"token": "a-member-s-own-password"})
    service.answer = lambda request: (200, {"echo": request.headers["X-Key"]})
    hidden = colleague.call(f"{name}.me")["body"]["echo"]
    assert hidden.endswith("/token}}")
    assert colleague.do(f"{name}.post")["body"]["echo"] == hidden
    assert founder.call("system.echo", text="a-member-s-own-password") == {"text": hidden}
    assert b"own-password" not in founder.post("log.export").content


def test_a_member_blocks_no_word_and_an_admin_ends_a_longer_block_at_once(
    founder, colleague, service, name
):
    add(founder, name, service, accounts="personal", headers={"X-Key": "{{vault:token}}"})
    refusal = colleague.error(
        "connections.link", name=name, secrets={"token": "invoices".ljust(20)}
    )
    assert refusal["message"].startswith("secrets.token: a secret of your own needs 16")
    address = "accounts@client.example"
    mail = {"via": "mailbox", "to": [address], "text": "Hello", "reason": "Due"}
    held = founder.ask("gate.request", **mail)
    colleague.do("connections.link", name=name, secrets={"token": address})
    assert founder.approve(held)["state"] == "held"  # Its card did not show the recipient.

    secret = founder.call("system.echo", text=address)["text"][len("{{vault:") : -2]
    whose = {one["name"]: one["person"] for one in founder.call("vault.list")["personal"]}
    assert whose[secret] == colleague.name
    assert colleague.error("vault.revoke", name=secret)["code"] == "not_found"
    founder.do("vault.put", name="the-team-s", value="not-a-personal-one", hosts=[])
    assert founder.error("vault.revoke", name="the-team-s")["code"] == "not_found"
    founder.call("vault.revoke", name=secret)
    assert founder.approve(held)["state"] == "done"
    assert "error" in colleague.post(f"{name}.me").json() and not service.requests


def test_a_new_address_and_a_departure_each_unlink(founder, service, name):
    personal = {"accounts": "personal", "headers": {"X-Key": "{{vault:token}}"}}
    add(founder, name, service, **personal)
    leaver = invite(founder, name="Leaver")
    for person in (founder, leaver):
        person.do("connections.link", name=name, secrets={"token": f"the-token-of-{person.name}"})
    add(founder, name, service, **personal, test="me")
    assert listed(founder, name)["linked"] == 2
    founder.do("team.remove", person=leaver.id)
    eventually(lambda: listed(founder, name)["linked"] == 1)
    add(founder, name, service, **personal, base_url=f"{service.url}/v2")
    assert listed(founder, name)["status"] == "unlinked"


def test_a_sign_in_is_signed_for_bound_to_its_person_and_works_once(
    founder, colleague, provider, name
):
    add_oauth(founder, name, provider, accounts="personal")
    assert colleague.error("connections.authorize", name=name)["code"] == "conflict"
    for person in (founder, colleague):
        person.do("connections.link", name=name)
    founder.call("connections.authorize", name=name)
    answer = provider.consent(colleague.call("connections.authorize", name=name)["url"])

    assert founder.error("connections.finish", name=name, **answer)["code"] == "conflict"
    colleague.call("connections.finish", name=name, **answer)
    assert colleague.error("connections.finish", name=name, **answer)["code"] == "conflict"
    assert colleague.error("connections.authorize", name=name)["code"] == "conflict"

    assert colleague.call(f"{name}.me")["status"] == 200
    assert "is not finished" in founder.error(f"{name}.me")["message"]
    assert answer["code"] not in str(founder.events())


def test_a_member_cannot_replace_a_shared_login(founder, colleague, provider, name):
    add_oauth(founder, name, provider, people=["members"])
    for tool in ("connections.link", "connections.authorize"):
        assert colleague.error(tool, name=name)["code"] == "not_found"


def test_parallel_calls_renew_once_and_no_token_is_ever_shown(daemon, owner, provider):
    add_oauth(owner, "shop", provider)
    provider.sign_in(owner, "shop")
    agent = owner.add_agent()
    provider.access.clear()
    with ThreadPoolExecutor(12) as pool:
        replies = list(pool.map(lambda _: agent.call("shop.me"), range(12)))
    assert {reply["status"] for reply in replies} == {200}
    assert len(provider.issued) == 4

    daemon.kill()
    daemon.start()
    provider.access.clear()
    assert agent.call("shop.me")["status"] == 200
    files = b"".join(f.read_bytes() for f in daemon.home.rglob("*") if f.is_file())
    assert not [
        token for token in provider.issued if token.encode() in files or token in str(replies)
    ]


def test_an_act_renews_a_token_that_is_due_and_is_sent_once(founder, provider, name):
    provider.life = 0
    add_oauth(founder, name, provider)
    provider.sign_in(founder, name)
    held = founder.ask(f"{name}.post")
    provider.access.clear()
    provider.down = True
    assert founder.approve(held)["state"] == "held"
    assert listed(founder, name)["status"] == "ready"
    provider.down = False
    assert founder.approve(held)["state"] == "done"
    assert [request.target for request in provider.requests].count("/posts") == 1


def test_an_expired_login_raises_one_reconnect_card(founder, colleague, provider, name):
    add_oauth(founder, name, provider, accounts="personal")
    colleague.do("connections.link", name=name)
    provider.sign_in(colleague, name)
    provider.access.clear()
    provider.refresh.clear()
    for _ in range(2):
        assert "has expired" in colleague.error(f"{name}.me")["message"]
    waiting = colleague.call("gate.list", state="held", mine=True)["holds"]
    (card,) = [hold for hold in waiting if hold["content"]["title"] == f"Reconnect {name}"]

    assert colleague.approve(card)["state"] == "done"
    provider.sign_in(colleague, name)
    assert colleague.call(f"{name}.me")["status"] == 200


def test_a_client_secret_goes_by_basic_authentication_alone_if_asked(founder, provider, name):
    oauth = provider.oauth() | {"client_auth": "basic"}
    add(founder, name, provider, oauth=oauth, secrets={"client": provider.client_secret})
    provider.sign_in(founder, name)
    provider.access.clear()
    assert founder.call(f"{name}.me")["status"] == 200
    sent = [request for request in provider.requests if request.target == "/token"]
    assert [b"client_" in request.body for request in sent] == [False, False]
