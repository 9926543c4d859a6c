"""Inputs past a limit that take more than a line to make. Each gives the error that it met."""

import gzip
import io
import json
import time
import zipfile
from base64 import b64encode
from contextlib import suppress

import docx
import openpyxl

from tests.harness.callers import Caller
from tests.harness.chats import add_account
from tests.harness.files import put
from tests.harness.flows import HOOK_SECRET, turn_on
from tests.harness.oauth import OutsideAi
from tests.harness.team import new_code
from tests.harness.upstream import TEXT_INPUT, Upstream
from tests.trust.capped import MIB
from vyre_kernel.limits import HOLDS_PER_PROOF

LONG = "x" * 900_000
NUMBERS = list(range(90_000))
MAIL = {"via": "mailbox", "to": ["client@example.com"], "text": "Hello", "reason": "Asked for"}
DOUBLING_WITH_DEPTH = {"properties": {"in": {"allOf": [{"$ref": "#"}, {"$ref": "#"}]}}}


def nested(levels):
    return {"in": nested(levels - 1)} if levels else 1


def until_refused(space, most, tool, arguments, by=None):
    """Calls with `arguments(number)`. A rate refills meanwhile, so `most` may be well above it."""
    for number in range(most):
        if (error := space.call(tool, by, **arguments(number)))["code"] == "limit":
            break
    return error


def one_more(space, most, tool, arguments, by=None):
    """Makes `most` calls that must succeed, and tries another."""
    for number in range(most):
        (by or space.owner).call(tool, **arguments(number))
    return space.call(tool, by, **arguments(most))


def patiently(caller, tool, arguments):
    """A hold, once the limit on their rate allows."""
    while "a minute" in (reply := caller.post(tool, arguments)).text and reply.status_code == 429:
        time.sleep(0.2)
    return reply


def one_more_signed(space, most, tool, arguments):
    """Has `most` acts done, and tries another: it is refused when asked for, or when it runs."""
    for start in range(0, most, HOLDS_PER_PROOF):
        numbers = range(start, min(start + HOLDS_PER_PROOF, most))
        holds = [patiently(space.owner, tool, arguments(n)).json()["held"] for n in numbers]
        assert {hold["state"] for hold in space.owner.approve_all(*holds)} == {"done"}
    with space.metered():
        reply = patiently(space.owner, tool, arguments(most)).json()
        return reply.get("error") or space.owner.approve(reply["held"])["error"]


def open_holds(space):
    agent = space.owner.add_agent(space.name())
    for number in range(501):
        with space.metered():
            reply = patiently(agent, "gate.request", MAIL | {"text": f"Hello {number}"})
        assert (reply.status_code == 202) == (number < 500)
    return reply.json()["error"]


def failed_sign_ins(space):
    stranger, body = Caller(space.daemon), json.dumps({"code": "wrong", "name": "A"}).encode()
    for _ in range(100):
        error = space.post("/v1/auth/enrol/options", body, stranger, Origin=space.daemon.url)
        if error["code"] == "limit":
            break
    return error


def mail(space, **changes):
    return space.call("gate.request", **MAIL | changes)


def attachments(space, megabytes):
    content = b64encode(bytes(megabytes * MIB)).decode()
    return mail(space, attachments=[{"name": "scan.pdf", "content": content}])


def connection(space, operations):
    name = space.name()
    return {"name": name, "type": "http", "base_url": space.service.url, "operations": operations}


def operation(space, kind="read", schema=None, answer=(200, {}), **arguments):
    """Calls an operation of a new connection."""
    schema = schema or {"properties": {"text": {"type": "string"}}}
    described = {"kind": kind, "method": "GET" if kind == "read" else "POST", "path": "/"}
    settings = connection(space, {"it": described | {"input": schema}})
    space.service.answer = lambda request: answer
    return _connect_and_call(space, settings, arguments)


def _connect_and_call(space, settings, arguments):
    if (error := space.call("connections.add", **settings))["code"] != "accepted":
        return error
    if error := space.owner.approve(space.owner.ask("connections.add", **settings)).get("error"):
        return error
    return space.call(f"{settings['name']}.it", **arguments)


def hub_tool(space, kind="read", *, others=0, all_on=False, schema=None, description="", text=""):
    """Calls a tool of a new MCP server."""
    names = ["it", *(f"other{number}" for number in range(others))]
    tool = {"description": description, "inputSchema": TEXT_INPUT | (schema or {})}
    with Upstream() as server:
        server.tools = {name: {"name": name, **tool} for name in names}
        operations = {name: {"kind": kind} for name in (names if all_on else ["it"])}
        settings = server.connection(name=space.name(), operations=operations)
        return _connect_and_call(space, settings, {"text": text})


def refreshes(space):
    client = OutsideAi(space.daemon)
    tokens = client.connect(space.owner)
    for _ in range(100):
        with space.metered():
            tokens = client.refresh(tokens)
        if "error" in tokens:
            break
    return tokens["error"]


def dripping():
    """A reply that never ends."""
    return 200, iter(lambda: time.sleep(1) or b" ", None), {"Content-Type": "text/plain"}


def doubling_schema(levels):
    twice = {f"s{n}": {"allOf": [{"$ref": f"#/$defs/s{n + 1}"}] * 2} for n in range(levels)}
    return {"$defs": twice | {f"s{levels}": {}}, "properties": {"text": {"$ref": "#/$defs/s0"}}}


def web_page(space, answer):
    space.owner.do("web.enable", hosts=["127.0.0.1"], private_hosts=[space.service.url[7:]])
    space.service.answer = lambda request: answer
    return space.call("web.fetch", url=f"{space.service.url}/{space.name()}")


def openapi(space, text, **choice):
    return space.upload("connections.read_openapi", text.encode(), name="api", **choice)


def openapi_that_multiplies(space, as_aliases):
    """Each of twenty schemas names the next eight times."""
    if as_aliases:
        each = "s{n}: &s{n} {{properties: {{{parts}}}}}"
        parts = [", ".join(f"{key}: *s{n}" for key in "abcdefgh") for n in range(20)]
    else:
        each = "s{n}: {{properties: {{{parts}}}}}"
        parts = [", ".join(f"{key}: {{$ref: '#/s{n}'}}" for key in "abcdefgh") for n in range(20)]
    schemas = [each.format(n=n + 1, parts=part) for n, part in enumerate(parts)]
    body = "{content: {application/json: {schema: {$ref: '#/s20'}}}}"
    paths = f"paths: {{/a: {{post: {{operationId: add, requestBody: {body}}}}}}}"
    lines = ["openapi: 3.0.0", "s0: &s0 {type: string}", *schemas, paths]
    return openapi(space, "\n".join(lines), pick=["add"])


def table(space, content):
    return space.upload("records.preview", content, name="Imported")


def archive(parts):
    """`parts` gives each name its pieces."""
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as writing:
        for name, pieces in parts.items():
            with writing.open(name, "w") as part:
                for piece in pieces:
                    part.write(piece)
    return packed.getvalue()


def parts_of(office_file):
    office_file.save(saved := io.BytesIO())
    with zipfile.ZipFile(saved) as reading:
        return {name: [reading.read(name)] for name in reading.namelist()}


def workbook(**more_parts):
    return archive(parts_of(openpyxl.Workbook()) | more_parts)


def workbook_of_one_long_text(space):
    """Each cell names the same text, which the file holds once."""
    row = b"<row>%b</row>" % (b'<c t="s"><v>0</v></c>' * 100)
    parts = {
        "xl/worksheets/sheet1.xml": [
            b"<worksheet><sheetData>%b</sheetData></worksheet>" % (row * 1000)
        ],
        "xl/sharedStrings.xml": [b"<sst><si><t>%b</t></si></sst>" % (b"x" * 30_000)],
    }
    return table(space, workbook(**parts))


def docx_of_entities():
    """Each entity names the one before ten times."""
    letter = docx.Document()
    letter.add_paragraph("the text")
    parts = parts_of(letter)
    declaration, _, body = parts["word/document.xml"][0].decode().partition("?>")
    entities = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(10))
    kind = f'<!DOCTYPE document [<!ENTITY e0 "ha">{entities}]>'
    text = f"{declaration}?>{kind}{body.replace('the text', '&e10;')}"
    return archive(parts | {"word/document.xml": [text.encode()]})


def expanding(media_type):
    """A reply that unpacks to a gigabyte."""
    packed = gzip.compress(b" " * 8 * MIB) * 128
    return 200, packed, {"Content-Encoding": "gzip", "Content-Type": media_type}


def many_capabilities():
    members = b",".join(b'"%x":0' % number for number in range(2_300_000))
    return b'"_meta":{"io.modelcontextprotocol/clientCapabilities":{%b}}' % members


def task_page(space, text):
    return space.page("/tasks/" + space.owner.call("tasks.request", title="Read", text=text)["id"])


def chat(space):
    add_account(space.owner, space.service, space.name(), models=["scripted"])
    return space.owner.call("threads.add", provider="vyre")["id"]


def agents_in_a_chat(space):
    thread = {"id": chat(space), "provider": "vyre"}
    return one_more(space, 7, "threads.add_agent", lambda n: thread | {"name": f"agent{n}"})


def document(space, name, content, **arguments):
    template = put(space.owner, f"{space.name()}/{name}", content)["id"]
    return space.call("documents.make", template=template, name=f"{space.name()}.pdf", **arguments)


def record_type(space):
    return space.owner.call("records.define", name=space.name(), fields=[{"name": "Name"}])["id"]


def long_list(space):
    name, rows = space.name(), "Name,Town\n" + "Client,Here\n" * 10_001
    space.upload("records.import", rows.encode(), name=name)
    return document(space, "list.md", b"{{ all }}", lists={"all": {"type": name}})


def expression(space, source, **given):
    return space.run({"value": f"${{{{ {source} }}}}"}, **given)


def flows_within_flows(space, levels):
    step = {"value": 1}
    for _ in range(levels):
        name = space.name()
        text = json.dumps({"name": name, "steps": [step]})
        if (error := space.check(text=text))["code"] != "accepted":
            break
        turn_on(space.owner, text)
        step = {"run": name}
    return error


def delivery(space):
    space.owner.do("vault.put", name=(name := space.name()), value=HOOK_SECRET, hosts=[])
    flow = {"name": name, "trigger": {"webhook": {"secret": name}}, "steps": [{"value": 1}]}
    address = turn_on(space.owner, json.dumps(flow))["webhook"]
    return space.endless(address.removeprefix(space.daemon.url), MIB)


def comments(space):
    task = space.owner.call("tasks.request", title="Discuss")["id"]
    return one_more(space, 1000, "tasks.comment", lambda n: {"id": task, "text": "And more"})


def site_of(space, paths):
    folder = space.name()
    for path in paths:
        put(space.owner, f"{folder}/{path}", b"Hello")
    return space.call("publish.draft", site=folder, folder=folder)


def references(length):
    """Markdown in which each use of a link repeats a long address."""
    return f"[a]: https://example.com/{'x' * (length // 2)}\n\n" + "[a] " * (length // 8 - 10)


def key(number):
    return {"agent": f"agent{number}", "sha256": new_code()[1]}


def cut_connection(space, words):
    """What the daemon does with these bytes, which are no whole request or are too many."""
    heard = b""
    with space.metered(), space.connection() as client, suppress(ConnectionError):
        client.sendall(words)
        while piece := client.recv(1 << 16):
            heard += piece
    return {"code": "cut", "message": f"after {heard.count(b'HTTP/1.1 200')} replies"}
