import pytest
from jsonschema import Draft202012Validator

from tests.harness.callers import Caller
from tests.harness.lab import Lab
from vyre_kernel.contract import Notifier, limits

ECHO, TEXT = "/v1/call/system.echo", {"text": ""}
PATHS = [ECHO, "/mcp", "/v1/auth/login/options", "/v1/health", "/hooks/x", "/"]


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    with Lab(tmp_path_factory.mktemp("http")) as lab:
        lab.owner = lab.set_up()
        lab.agent = lab.owner.add_agent()
        yield lab
    assert lab.complaints() == []


@pytest.mark.parametrize(
    "headers",
    [
        *({"Origin": o} for o in ("https://example.com", "null", "http://localhost:1", "")),
        *({"Host": h} for h in ("example.com", "localhost.example.com", "localhost:1@example.com")),
        {"Host": "example.com", "Origin": "http://example.com"},
        {"Host": "example.com", "X-Forwarded-Host": "localhost"},
    ],
    ids=str,
)
def test_another_site_cannot_drive_the_daemon(shared, headers):
    for caller in (shared.owner, shared.agent):
        replies = [caller.http.post(path, json={}, headers=headers) for path in PATHS]
        assert {reply.status_code for reply in replies} == {401}


def test_a_cookie_needs_an_origin_and_is_not_a_key(shared):
    ((name, token),) = shared.owner.http.cookies.items()
    for headers in ({"Cookie": f"{name}={token}"}, {"Authorization": f"Bearer {token}"}, {}):
        assert Caller(shared, headers).post("system.echo", TEXT).status_code == 401
    as_cookie = {"Cookie": f"{name}={shared.agent.key}", "Origin": shared.url}
    assert Caller(shared, as_cookie).post("system.echo", TEXT).status_code == 401


def test_no_get_calls_a_tool(shared):
    assert shared.owner.http.get("/v1/call/notes.add").status_code == 404
    assert shared.notes() == []


@pytest.mark.parametrize(
    ("body", "status", "words"),
    [
        (b"{", 422, "not valid JSON"),
        (b'{"text":"\xff"}', 422, "not valid JSON"),
        (b'{"text":"\\ud800"}', 422, "not valid JSON"),
        (b'{"text":NaN}', 422, "not valid JSON"),
        (b"[]", 422, "must be a JSON object"),
        (b'{"text":1}', 422, "text: Input should be a valid string"),
        (b'{"txet":""}', 422, "txet: no such field"),
        (b'{"text":%b}' % (b"[" * 31 + b"]" * 31), 422, "text:"),
        (b'{"text":%b}' % (b"[" * 32 + b"]" * 32), 422, "more than 32 levels"),
        (b"[" * 500_000, 422, "more than 32 levels"),
        (b'{"text":[%b1]}' % (b"1," * 100_000), 413, "more than 100,000 values"),
        (b" " * (limits.MIB + 1), 413, "at most 1,048,576 bytes"),
        (b" " * (26 * limits.MIB + 1), 413, "limit of 27,262,976 bytes"),
    ],
    ids=lambda part: len(part) if isinstance(part, bytes) else None,
)
def test_bad_input_is_refused_with_its_cause(shared, body, status, words):
    reply = shared.agent.http.post(ECHO, content=body)
    assert reply.status_code == status
    assert words in reply.json()["error"]["message"]


def test_a_number_that_cannot_be_signed_exactly_is_refused(shared):
    assert shared.agent.error("bank.pay", amount=2**53 + 1)["code"] == "invalid"


def test_a_line_break_never_becomes_a_header_nor_an_argument_a_path(owner, service):
    mail = {"via": "mailbox", "to": ["client@example.com"], "text": "Hi", "reason": "Due"}
    for end in ("\n", "\r", "\r\n", "\u2028"):
        line = f"client@example.com{end}Bcc: other@example.com"
        for field, value in {"subject": line, "to": [line], "cc": [line], "bcc": [line]}.items():
            assert owner.error("gate.request", **mail | {field: value})["message"].startswith(field)
    operations = {"get": {"kind": "read", "method": "GET", "path": "/orders/{id}"}}
    owner.do("connections.add", name="s", type="http", base_url=service.url, operations=operations)
    assert {owner.error("s.get", id=name)["code"] for name in ("", ".", "..")} == {"invalid"}
    owner.call("s.get", id="../a?b#c")
    assert [request.target for request in service.requests] == ["/orders/..%2Fa%3Fb%23c"]


def test_each_tool_has_a_valid_schema_in_openapi_and_each_reference_resolves(owner, agent):
    document = owner.http.get("/v1/openapi.json").json()
    for schema in document["components"]["schemas"].values():
        Draft202012Validator.check_schema(schema)
    pending = [document]
    while pending:
        node = pending.pop()
        if isinstance(node, dict) and isinstance(node.get("$ref"), str):
            target = document
            for step in node["$ref"].split("/")[1:]:
                assert step in target, node["$ref"]
                target = target[step]
        if isinstance(node, dict | list):
            pending += node.values() if isinstance(node, dict) else node
    names = [path["post"]["operationId"] for path in document["paths"].values()]
    assert len(set(names)) == len(names) == len(owner.call("system.tools")["tools"])
    paths = agent.http.get("/v1/openapi.json").json()["paths"]
    assert "/v1/call/gate.request" in paths and "/v1/call/gate.approve" not in paths


def test_a_write_with_an_idempotency_key_happens_once_in_a_day(lab):
    key = {"Idempotency-Key": "k" * 255}
    assert [lab.owner.post("notes.add", **key).status_code for _ in "12"] == [200, 200]
    assert len(lab.notes()) == 1
    lab.advance(limits.DAY)
    lab.owner.post("notes.add", **key)
    assert len(lab.notes()) == 2
    assert lab.owner.post("notes.add", **{"Idempotency-Key": "k" * 256}).status_code == 422


def test_one_askers_flood_of_holds_is_refused_and_crowds_out_nobody(lab):
    agent = lab.owner.add_agent()
    holds = [agent.ask("bank.pay", amount=n) for n in range(300)]
    assert "300 a minute" in agent.error("bank.pay", amount=300)["message"]
    lab.advance(limits.MINUTE)
    holds += [agent.ask("bank.pay", amount=n) for n in range(300, 500)]
    assert "500 of your requests" in agent.error("bank.pay", amount=500)["message"]
    lab.owner.ask("bank.pay", amount=1)
    listed = [{"id": hold["id"], "digest": hold["digest"]} for hold in holds[:101]]
    assert lab.owner.error("gate.challenge", holds=listed)["code"] == "invalid"
    assert len(lab.owner.approve_all(*holds[:100])) == len(lab.paid) == 100


def test_denials_and_failed_sign_ins_are_limited_and_lock_nobody_out(lab):
    assert [lab.owner.post("no.such").status_code for _ in range(301)] == [404] * 300 + [429]
    post, before = lab.owner.http.post, lab.space.store.size
    tries = [post("/v1/auth/login", json={"credential": {}}).status_code for _ in range(31)]
    assert (tries, lab.space.store.size) == ([403] * 30 + [429], before)
    assert post("/v1/auth/login", content=b" " * (64 * limits.KIB + 1)).status_code == 413
    lab.owner.sign_in()
    lab.owner.call("system.echo", **TEXT)


def test_a_secret_has_a_length_that_can_be_scrubbed(owner):
    def status(length):
        return owner.post(
            "vault.put", {"name": "a", "value": "x" * length, "hosts": []}
        ).status_code

    assert [status(length) for length in (5, 6, 16_384, 16_385)] == [422, 202, 202, 422]


def test_a_reader_that_falls_too_far_behind_is_told_to_end():
    notifier = Notifier()
    with notifier.listen() as queue:
        for number in range(2000):
            notifier.publish(number)
    assert [queue.get_nowait() for _ in range(queue.qsize())] == [*range(1000), None]
