import json
from pathlib import Path

import pytest

SHOP = (Path(__file__).parent / "shop.yaml").read_text()
KINDS = {
    "get_order": "read",
    "drop_order": "delete",
    "get_orders_id_cancel": "change",
    "create_refund": "spend",
}


def read(person, content, *pick):
    arguments = json.dumps({"name": "shop", "pick": pick})
    return person.http.post(
        "/v1/upload/connections.read_openapi", params={"args": arguments}, content=content
    ).json()


def with_body(schema, **schemas):
    body = {"content": {"application/json": {"schema": schema}}}
    paths = {"/a": {"post": {"operationId": "it", "requestBody": body}}}
    return json.dumps({"openapi": "3.1.0", "paths": paths, "schemas": schemas})


def test_picked_operations_become_tools_once_a_person_signs(founder, service):
    proposal = read(founder, SHOP, "get_order", "create_refund")["result"]
    assert {one["name"]: one["kind"] for one in proposal["operations"]} == KINDS
    assert proposal["settings"]["base_url"] == "https://eu.example.com/v1"
    assert founder.error("shop.get_order", id=1)["code"] == "not_found"
    settings = proposal["settings"] | {"base_url": service.url}
    founder.do("connections.add", **settings, secrets={"shop": "the-shop-key"})

    founder.call("shop.get_order", id=1, country="NO")
    founder.do("shop.create_refund", amount=5, note=None, notify=True, parent={"any": 1})

    got, posted = service.requests
    assert (got.target, got.headers["X-Api-Key"]) == ("/orders/1?country=NO", "the-shop-key")
    assert (posted.target, posted.json["amount"]) == ("/refunds?notify=true", 5)
    assert posted.headers["Idempotency-Key"]
    assert founder.error("shop.create_refund", amount=0)["code"] == "invalid"
    assert founder.error("shop.drop_order", id=1)["code"] == "not_found"


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_reads_the_same(founder, encoding):
    for text, pick in ((SHOP, "get_order"), (with_body({"description": "ü"}), "it")):
        saved = text.replace("\n", "\r\n").encode(encoding)
        assert read(founder, saved, pick)["result"] == read(founder, text, pick)["result"]


def test_a_remote_reference_is_refused_and_not_fetched(founder, service):
    error = read(founder, with_body({"$ref": f"{service.url}/schema.json"}), "it")["error"]
    assert "points outside the file" in error["message"] and service.requests == []


def test_references_that_multiply_stay_small(founder):
    schemas = {
        f"s{n}": {"properties": {f"p{i}": {"$ref": f"#/schemas/s{n + 1}"} for i in range(20)}}
        for n in range(30)
    }
    result = read(founder, with_body({"$ref": "#/schemas/s0"}, **schemas, s30={}), "it")["result"]
    schema = result["settings"]["operations"]["it"]["input"]
    assert len(schema["properties"]) == 20 and len(json.dumps(schema)) < 20_000


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("", "not an OpenAPI 3 file"),
        ('{"swagger": "2.0"}', "Swagger 2"),
        ("openapi: 3.0.0\npaths: {a: [}\n", "at line 2"),
        ("openapi: 3.0.0\npaths: 7", "no operations"),
        ("[" * 100_000, "nested more than"),
        ("a: " + "[" * 100_000, "nest"),
        (b"\x89PNG\xff", "UTF-8"),
        (with_body({"$ref": "#/schemas/a"}, a={"$ref": "#/schemas/a"}), "circle"),
        (with_body({"$ref": "#/nothing"}), "points at nothing"),
        (b" " * (25 << 20), "24 MB"),
    ],
    ids=range(10),
)
def test_a_broken_or_huge_file_names_its_cause(founder, content, words):
    assert words in read(founder, content, "it")["error"]["message"]
