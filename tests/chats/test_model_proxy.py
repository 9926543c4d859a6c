"""The model proxy, as a program in a chat's sandbox meets it, and the accounts behind it."""

import json
import re
from contextlib import contextmanager

import httpx2
import pytest

from tests.harness.chats import MODEL_KEY, Chat, add_account, of_type, said
from tests.harness.models import INPUT_TOKENS, OUTPUT_TOKENS, Fail, Say, Shell
from tests.harness.space import LocalSpace
from tests.harness.team import invite
from vyre_adapters.sandbox.sockets import address
from vyre_kernel.chain import Chain

SECRET = "shop-secret-0123456789"
PROMPT = {"model": "m", "max_tokens": 5, "messages": [{"role": "user", "content": "Hello"}]}
REMOTE = "https://files.example.com/a"


@contextmanager
def socket_of(chat):
    """A client on the chat's own socket, which its first turn opens."""
    chat.turn("Wake up.")
    (session,) = chat.call("get")["sessions"]
    door = chat.person.daemon.home / "sessions" / session.partition(":")[2] / "door"
    with address(door) as path:
        transport = httpx2.HTTPTransport(uds=path)
        with httpx2.Client(
            transport=transport, base_url="http://sandbox", trust_env=False
        ) as client:
            yield client


@pytest.fixture(scope="module")
def inside(studio):
    studio.owner.do("vault.put", name="shop", value=SECRET, hosts=[])
    with socket_of(Chat(studio.owner)) as client:
        yield client


def saying(*blocks):
    return {"messages": [{"role": "user", "content": list(blocks)}]}


@pytest.mark.parametrize(
    ("field", "change"),
    [
        ("url", saying({"type": "image", "source": {"type": "url", "url": REMOTE}})),
        ("url", saying({"type": "image_url", "image_url": {"url": REMOTE}})),
        ("image_url", saying({"type": "input_image", "image_url": REMOTE})),
        ("file_url", saying({"type": "input_file", "file_url": REMOTE})),
        ("file_data", saying({"type": "file", "file": {"file_data": REMOTE}})),
        ("tools", {"tools": [{"type": "web_search_20250305", "name": "web_search"}]}),
        ("tools", {"tools": [{"type": "mcp", "server_url": REMOTE}]}),
        ("tools", {"input": [{"type": "additional_tools", "tools": [{"type": "web_search"}]}]}),
        ("mcp_servers", {"mcp_servers": [{"type": "url", "url": REMOTE}]}),
        ("web_search_options", {"web_search_options": {}}),
        ("model", {"model": "openai/gpt-5:online"}),
        ("model", {"model": "gpt-4o-search-preview"}),
        ("model", {"model": None}),
    ],
)
def test_a_prompt_cannot_make_the_provider_reach_the_web(studio, inside, field, change):
    before = len(studio.models.requests)
    reply = inside.post("/model/v1/messages", json=PROMPT | change)
    assert reply.status_code == 400
    assert reply.json()["error"]["message"].startswith(f"{field}: ")
    assert len(studio.models.requests) == before


def test_an_address_in_a_tools_own_arguments_is_only_text(inside):
    used = {"type": "tool_use", "id": "1", "name": "web_fetch", "input": {"url": REMOTE}}
    schema = {"properties": {"url": {"type": "string"}, "tools": [{"type": "web_search"}]}}
    tools = {"tools": [{"name": "web_fetch", "input_schema": schema}]}
    assert inside.post("/model/v1/messages", json=PROMPT | saying(used) | tools).status_code == 200


@pytest.mark.parametrize("path", ["/model/v1/files", "/model/v1/responses", "/v1/call/vault.list"])
def test_only_the_providers_own_model_routes_pass(studio, inside, path):
    before = len(studio.models.requests)
    assert inside.post(path, json=PROMPT).status_code == 404
    assert len(studio.models.requests) == before


@pytest.mark.parametrize("body", [b"", b"[]", b"{", b'{"model": "m", "a": ' + b"[" * 100_000])
def test_a_broken_prompt_gets_a_clear_error(inside, body):
    reply = inside.post("/model/v1/messages", content=body)
    assert (reply.status_code, reply.json()["error"]["code"]) == (400, "invalid")


def test_a_secret_reaches_neither_the_model_nor_the_sandbox(studio, inside):
    studio.models.toolless = True
    studio.models.script(Say("It is ", SECRET[:9], SECRET[9:14], SECRET[14:], "."))
    prompt = PROMPT | saying({"type": "text", "text": f"Use {SECRET}"}) | {"stream": True}
    headers = {"x-api-key": "dummy", "x-extra": "1", "anthropic-version": "2023-06-01"}

    reply = inside.post("/model/v1/messages?beta=true", json=prompt, headers=headers)

    studio.models.toolless, sent = False, studio.models.prompts[-1]
    assert sent.json["messages"][0]["content"][0]["text"] == "Use {{vault:shop}}"
    assert (sent.target, sent.headers["anthropic-version"]) == ("/v1/messages", "2023-06-01")
    assert "x-extra" not in sent.headers and "x-api-key" not in sent.headers
    events = [json.loads(line[5:]) for line in reply.text.splitlines() if line.startswith("data:")]
    text = "".join(event.get("delta", {}).get("text", "") for event in events)
    assert text == "It is {{vault:shop}}."


def test_a_secret_that_a_command_prints_or_a_person_types_is_not_stored_in_the_chat(studio, inside):
    chat = Chat(studio.owner)
    studio.models.script(Shell(f"printf %s {SECRET[:9]}; echo {SECRET[9:]}"))
    frames = chat.turn(f"My password is {SECRET}")
    assert of_type(frames, "tool_end")[0]["output"].strip() == "{{vault:shop}}"
    assert SECRET not in studio.models.heard
    for file in (studio.home / "data").glob("vyre.db*"):
        assert SECRET.encode() not in file.read_bytes()


def test_an_anthropic_account_sends_its_key_and_stops_at_its_budget(studio):
    owner, models, each = studio.owner, studio.models, INPUT_TOKENS + OUTPUT_TOKENS
    add_account(owner, models, "small", type="anthropic", apis=None, monthly_tokens=each)
    chat = Chat(owner, account="small")
    chat.turn("One.")
    assert models.prompts[-1].headers["x-api-key"] == MODEL_KEY
    before = len(models.requests)

    (error,) = of_type(chat.turn("Two.", "failed"), "error")

    assert f"has used its budget of {each} tokens" in error["message"]
    assert len(models.requests) == before
    (line,) = [
        line for line in owner.call("providers.usage")["usage"] if line["account"] == "small"
    ]
    assert (line["input_tokens"], line["output_tokens"]) == (INPUT_TOKENS, OUTPUT_TOKENS)
    owner.do("providers.update", account="small", monthly_tokens=0, key="sk-newer-0123456789")
    assert said(chat.turn("Three.")) == "Done."
    assert models.prompts[-1].headers["x-api-key"] == "sk-newer-0123456789"

    chat.call("update", budget=2 * each)
    assert "This chat has used its budget" in json.dumps(chat.turn("Four.", "failed"))
    owner.call("providers.remove", account="small")
    assert "Choose another" in of_type(chat.turn("Five.", "failed"), "error")[0]["message"]
    assert not [one for one in owner.call("vault.list")["secrets"] if "small" in one["name"]]


def test_a_rejected_key_and_a_rate_limit_each_give_one_line_and_the_chat_goes_on(studio):
    chat = Chat(studio.owner)
    for status, words in ((401, "rejected the key"), (429, "limit was reached")):
        studio.models.script(Fail(status))
        (error,) = of_type(chat.turn(f"Try {status}.", "failed"), "error")
        assert words in error["message"]
    studio.models.script(Say("Back."))
    assert said(chat.turn("Again.")) == "Back."


def test_a_members_account_is_theirs_alone_and_reaches_only_the_public_internet(studio):
    owner, member = studio.owner, invite(studio.owner)
    own = {"name": "mine", "type": "anthropic", "key": " sk-members-0123456789\n"}
    local = {"base_url": studio.models.url}
    for beyond in ({"shared": True}, {"private": True}, local):
        assert member.error("providers.add", **own | beyond)["code"] == "not_found"
    hold = member.ask("providers.add", **own)
    assert "sk-members" not in json.dumps(member.call("gate.get", id=hold["id"]))
    assert member.approve(hold)["state"] == "done"

    def names(person):
        return {account["name"] for account in person.call("providers.list")["accounts"]}

    assert {"mine", "models"} <= names(member) and "mine" not in names(owner)
    assert owner.error("threads.add", account="mine")["message"].startswith("account: ")
    assert member.error("providers.remove", account="models")["code"] == "not_found"
    assert member.call("providers.usage")["usage"] == []
    assert re.fullmatch(
        r" {{vault:pa_\w+/key}}\n", owner.call("system.echo", text=own["key"])["text"]
    )
    for tool, given in (("add", own | {"name": "word"}), ("update", {"account": "mine"})):
        refusal = member.error(f"providers.{tool}", **given | {"key": "invoices"})
        assert refusal["message"].startswith("key: a secret of your own needs 16")


def test_an_accounts_own_key_is_sent_and_is_scrubbed_from_what_comes_back(tmp_path, models):
    modules = ("gate", "providers", "system")
    with LocalSpace(tmp_path / "home", *modules) as space:
        space.set_up()
        member = space.add_person("Member")
        space.grant(member.id, ["admin"], "providers/accounts")  # The model is on loopback.
        add_account(member, models, shared=False)
        models.toolless = True
        models.script(Say(MODEL_KEY[:9], MODEL_KEY[9:], "."))

        async def prompt():
            async def body():
                yield json.dumps(PROMPT | {"stream": True}).encode()

            chain, wanted = Chain((member.id,)), {"account": "models", "route": "messages"}
            gateway, wanted = space.space.gateways["providers"], wanted | {"purpose": "test"}
            reply = await gateway.call(chain, "providers.relay", wanted, body=body())
            return b"".join([chunk async for chunk in reply.download.chunks]).decode()

        heard = space.run(prompt)

    assert models.prompts[0].headers["Authorization"] == f"Bearer {MODEL_KEY}"
    assert "/key}}" in heard and MODEL_KEY[:9] not in heard and MODEL_KEY[9:] not in heard


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ({"type": "anthropic"}, "key: required"),
        ({"type": "compatible"}, "base_url: required"),
        ({"type": "anthropic", "key": "sk-ant-oat01-abcdefgh"}, "vyre connect"),
        ({"type": "openai", "key": "sk-one\nsk-two"}, "key: has a space"),
        (
            {"type": "compatible", "base_url": "http://example.com"},
            "base_url: must start with https",
        ),
    ],
)
def test_a_bad_account_is_refused_with_the_field_and_the_cause(studio, given, words):
    assert words in studio.owner.error("providers.add", name="bad", **given)["message"]


def test_an_accounts_models_come_from_its_provider(studio, service):
    add_account(studio.owner, service, "listed", shared=False, apis=["responses"], models=["b"])
    service.answer = lambda request: (200, {"data": [{"id": "a"}, {"id": "b"}]})
    assert studio.vyre("providers", "models", "listed").stdout.split() == ["a", "b"]
    assert service.requests[0].target == "/v1/models"
    assert "Name an account: listed or " in studio.vyre("providers", "models", check=False).stderr
    assert Chat(studio.owner, provider="codex").facts["agents"][0]["model"] == "b"
    service.answer = lambda request: (401, {})
    assert "rejected the key" in studio.owner.error("providers.models", account="listed")["message"]
    studio.vyre("providers", "remove", "listed", "--yes")
    assert "listed" not in studio.vyre("providers", "list").stdout
