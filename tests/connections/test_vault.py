import pytest

from tests.harness.callers import Caller


def sent(person, service, tool):
    person.call(tool)
    return service.requests[-1].headers["X-Key"]


def test_a_rotation_is_followed_at_once_and_can_be_undone(founder, service, connect, name):
    founder.do("vault.put", name=name, value="first-value", hosts=["127.0.0.1"])
    tool = connect(settings={"headers": {"X-Key": f"{{{{vault:{name}}}}}"}})
    assert founder.call("vault.versions", name=name)["versions"][0]["last_used"] is None
    assert sent(founder, service, tool) == "first-value"
    founder.do("vault.put", name=name, value="second-value")
    assert sent(founder, service, tool) == "second-value"
    assert founder.call("system.echo", text="first-value")["text"] == f"{{{{vault:{name}}}}}"
    founder.do("vault.change", name=name, version=1)
    assert sent(founder, service, tool) == "first-value"
    founder.do("vault.change", name=name, hosts=["api.example.com"])
    assert "no secret" in founder.error(tool)["message"]
    versions = founder.call("vault.versions", name=name)["versions"]
    assert [one["version"] for one in versions] == [4, 3, 2, 1] and versions[-1]["last_used"]


def test_a_value_is_revealed_once_to_the_browser_that_signed_and_stored_nowhere(daemon, owner):
    owner.do("vault.put", name="key", value="shown-only-once", hosts=[])
    other = Caller(daemon, {"Origin": daemon.url})
    options = other.http.post("/v1/auth/login/options", json={}).json()
    other.http.post("/v1/auth/login", json={"credential": owner.passkey.sign(options)})
    held = other.ask("vault.reveal", name="key")
    take = {"name": "key", "hold": held["id"]}
    assert owner.post("vault.collect", take).status_code == 404

    assert owner.approve(held)["result"] == {"hold": held["id"]}

    assert other.post("vault.collect", take).status_code == 404
    reply = owner.post("vault.collect", take)
    assert (reply.text, reply.headers["cache-control"]) == ("shown-only-once", "no-store")
    assert owner.post("vault.collect", take).status_code == 404
    assert len(owner.events("secret.revealed")) == 1
    assert not [
        f for f in daemon.home.rglob("*") if f.is_file() and b"shown-only" in f.read_bytes()
    ]


ENV = """# Shop
export SHOP_KEY="quoted # value"
NODE_ENV=production
DATABASE_URL=postgres://app:db-password@db/app  # the main one
SHORT_TOKEN=abc
OTHER_TOKEN=${SHOP_KEY}
"""


@pytest.mark.parametrize(
    "text",
    [ENV, "\ufeff" + ENV.replace("\n", "\r\n"), ENV.replace("\n", "\r")],
    ids=["lf", "bom", "cr"],
)
def test_one_touch_imports_what_is_secret_and_says_what_it_left(founder, text):
    result = founder.do("vault.import", text=text, hosts={"SHOP_KEY": ["api.example.com"]})
    assert result["stored"] == ["DATABASE_URL", "SHOP_KEY"]
    assert result["left_out"].keys() == {"NODE_ENV", "SHORT_TOKEN", "OTHER_TOKEN"}
    echo = founder.call("system.echo", text="production: quoted # value.")["text"]
    assert echo == "production: {{vault:SHOP_KEY}}."
    assert "db-password" not in str(founder.events())


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('A_KEY=fine-value\n\nB_KEY="never closed', "line 3 is not NAME=value"),
        ("A_KEY=one-value\nA_KEY=other-value", "line 2 gives A_KEY a second value"),
        ("sk_live_pasted_alone", "line 1 is not NAME=value"),
        ("A_KEY=gr\ufffd\ufffde-value", "nothing in it looks like a secret"),
        ("PORT=8080", "nothing in it looks like a secret"),
    ],
)
def test_an_unclear_env_file_names_the_line(founder, text, words):
    assert words in founder.error("vault.import", text=text)["message"]
