"""An input past each limit that the manual states, and the refusal that it must meet.

A case quotes its limit from its page. Numbers with no case stand in `other_numbers.py`.
"""

import json
from collections.abc import Callable
from typing import NamedTuple

from tests.harness.files import put
from tests.harness.team import new_code
from tests.trust import attempts as a
from tests.trust import crowding
from tests.trust import far_attempts as far
from tests.trust.attempts import LONG, NUMBERS
from tests.trust.capped import MIB, uploading
from tests.trust.stalling import head, request


class Case(NamedTuple):
    quote: str
    code: str
    words: str  # In the message.
    attempt: Callable
    long: bool = False  # It fills a Space or takes seconds, so it has its own daemon, in the soak.


def long(*parts):
    return Case(*parts, long=True)


def call(tool, /, **arguments):
    return lambda space: space.call(tool, **arguments)


def value(source, **given):
    return lambda space: a.expression(space, source, **given)


def check(*steps):
    return lambda space: space.check(*steps)


HOLD = {"id": "h_1", "digest": "0"}
READ = {"kind": "read", "method": "GET", "path": "/"}
SKILL = {"name": "one", "description": "One.", "text": "Do it."}
SPARSE_TABLE = "|a" * 250 + "\n" + "|-" * 250 + "\n" + "a\n" * 250 + "\n"
MANY_VALUES = b'{"args":[%b{}]}'
MCP_CALL = b'{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"system_echo",%b}}'

CASES = {
    "limits": [
        Case(
            "arguments | 1 MiB",
            "too_large",
            "1,048,576",
            lambda s: s.endless("/v1/call/system.echo", MIB),
        ),
        Case(
            "body | 26 MiB",
            "too_large",
            "27,262,976",
            lambda s: s.endless("/v1/call/gate.revise", 26 * MIB),
        ),
        Case(
            "body | 26 MiB",
            "too_large",
            "27,262,976",
            lambda s: s.endless("/mcp", 26 * MIB, s.owner.add_agent(s.name())),
        ),
        Case(
            "body | 64 KiB", "too_large", "65,536", lambda s: s.endless("/v1/auth/login", 64 << 10)
        ),
        Case("100 MiB; an upload counts as 4 MiB", "limit", "100 MiB", crowding.unfinished_bodies),
        long("100 MiB", "refused", "100 MiB", far.bodies_from_a_sandbox),
        Case("port | 1,024", "cut", "to under 1,024", crowding.many_connections),
        Case("32 levels", "invalid", "32 levels", call("system.echo", text=a.nested(32))),
        Case(
            "32 levels",
            "invalid",
            "32 levels",
            lambda s: s.post("/v1/call/system.echo", b"[" * MIB),
        ),
        Case("body | 100,000", "too_large", "100,000", call("system.echo", text=[0] * 100_000)),
        Case(
            "body | 100,000",
            "too_large",
            "100,000",
            lambda s: s.post("/v1/call/gate.revise", MANY_VALUES % (b"{}," * 8 * MIB)),
        ),
        Case(
            "255 characters",
            "invalid",
            "255",
            lambda s: s.post(
                "/v1/call/tasks.request", b'{"title":"A"}', **{"Idempotency-Key": "k" * 256}
            ),
        ),
        long("Open holds, for each agent or person | 500", "limit", "500", a.open_holds),
        long(
            "New holds, for each agent or person | 300",
            "limit",
            "300 a minute",
            lambda s: a.until_refused(s, 500, "gate.request", lambda n: a.MAIL | {"text": f"{n}"}),
        ),
        long(
            "Denied calls, for each agent or person | 300",
            "limit",
            "300 a minute",
            lambda s: a.until_refused(s, 2000, "no.such", lambda n: {}),
        ),
        Case("sign-ins | 30", "limit", "30 a minute", a.failed_sign_ins),
        Case("signature | 100", "invalid", "100", call("gate.challenge", holds=[HOLD] * 101)),
        Case("6 to 16,384", "invalid", "6 characters", call("vault.put", name="a", value="12345")),
        Case(
            "head | 64 KiB",
            "cut",
            "after 0",
            lambda s: a.cut_connection(s, b"GET /v1/health HTTP/1.1\r\nA: " + b"a" * 8 * MIB),
        ),
        long(
            "30 s for a connection's first",
            "cut",
            "after 0",
            lambda s: a.cut_connection(s, b"GET /v1/health HT"),
        ),
        long(
            "64 KiB a minute",
            "cut",
            "after 0",
            lambda s: a.cut_connection(s, head(s.owner, "/v1/call/system.echo", 2)),
        ),
        Case(
            "connection | 8",
            "cut",
            "after 0",
            lambda s: a.cut_connection(s, request(s.owner, "system.status") * 9),
        ),
        Case("100,000 parts", "200", "<pre>[a]", lambda s: a.task_page(s, a.references(50_000))),
        Case("100,000 parts", "200", "<pre>|a", lambda s: a.task_page(s, SPARSE_TABLE * 30)),
        Case(
            "2,000 of one value",
            "invalid",
            "2,000 checks",
            lambda s: a.operation(s, schema=a.doubling_schema(40), text="A"),
        ),
        Case(
            "100,000 of one call",
            "too_large",
            "100,000 checks",
            lambda s: a.operation(s, schema=a.DOUBLING_WITH_DEPTH, **a.nested(30)),
        ),
    ],
    "agents": [
        long(
            "person | 200", "limit", "200", lambda s: a.one_more_signed(s, 200, "keys.add", a.key)
        ),
        Case(
            "50,000 characters",
            "invalid",
            "50000",
            call("agents.add", name="a", instructions="x" * 50_001),
        ),
        Case(
            "50,000 characters",
            "invalid",
            "50000",
            call("agents.add", name="a", skills=[SKILL | {"text": "x" * 50_001}]),
        ),
        Case(
            "characters; 50",
            "invalid",
            "50 items",
            call("agents.add", name="a", skills=[SKILL] * 51),
        ),
    ],
    "audit": [Case("8 segments", "invalid", "8", call("log.list", resource="/".join("a" * 9)))],
    "backup": [long("over 200 folders deep", "left out", "200 deep", far.backup_of_deep_folders)],
    "chats": [
        long("50 waiting", "limit", "50 messages", far.waiting_messages),
        long("32 MB", "refused", "32 MB", far.prompt),
        long("16 for each", "limit", "16 terminals", far.terminals),
        Case(
            "500,000 characters",
            "invalid",
            "500000",
            call("threads.send", id="t", text="x" * 500_001),
        ),
        Case("20 files", "invalid", "20 items", call("threads.send", id="t", files=["f"] * 21)),
        Case(
            "attachment | 50 MB",
            "too_large",
            "50 MB",
            lambda s: s.endless(uploading("threads.attach", id=a.chat(s), name="a"), 50 * MIB),
        ),
        long("in a chat | 8", "conflict", "8", a.agents_in_a_chat),
    ],
    "connections": [
        long("characters; 45 seconds", "upstream", "the limit is 45 s", far.silent_mailbox),
        Case(
            "100 recipients",
            "invalid",
            "100",
            lambda s: a.mail(
                s,
                to=[f"a{n}@example.com" for n in range(60)],
                cc=[f"b{n}@example.com" for n in range(41)],
            ),
        ),
        Case("200,000 characters", "invalid", "200000", lambda s: a.mail(s, text="x" * 200_001)),
        Case("18 MiB", "too_large", "18 MiB", lambda s: a.attachments(s, 19)),
        Case(
            "4 MiB after decompression",
            "upstream",
            "larger than the limit",
            lambda s: a.operation(s, answer=a.expanding("application/json")),
        ),
        long(
            "decompression; 45 seconds",
            "upstream",
            "the limit is 45 s",
            lambda s: a.operation(s, answer=a.dripping()),
        ),
        Case("8 KiB", "too_large", "8,192", lambda s: a.operation(s, text="x" * 8192)),
        Case(
            "256 KiB", "too_large", "262,144", lambda s: a.operation(s, "draft", text="x" * 262_144)
        ),
        Case(
            "Operations | 200",
            "invalid",
            "200",
            lambda s: s.call(
                "connections.add", **a.connection(s, {f"a{n}": READ for n in range(201)})
            ),
        ),
        Case("Version 3", "invalid", "Swagger 2", lambda s: a.openapi(s, "swagger: '2.0'")),
        Case(
            "24 MB",
            "too_large",
            "24 MB",
            lambda s: s.endless(uploading("connections.read_openapi", name="a"), 24 * MIB),
        ),
        Case(
            "2,000,000 values",
            "too_large",
            "2,000,000",
            lambda s: a.openapi(s, f'{{"a": [{"{}," * 7 * MIB}1]}}'),
        ),
        long(
            "2,000,000 values",
            "too_large",
            "2,000,000",
            lambda s: a.openapi(s, "a:\n" + "- 1\n" * 5 * MIB),
        ),
        Case(
            "5,000 operations",
            "too_large",
            "5,000",
            lambda s: a.openapi(
                s,
                json.dumps(
                    {"openapi": "3.0.0", "paths": {f"/{n}": {"get": {}} for n in range(5001)}}
                ),
            ),
        ),
    ],
    "documents": [
        long("10,000; 1,000", "too_large", "1,000 others", far.linked_records),
        long(
            "20 s",
            "too_large",
            "20 s",
            lambda s: a.document(
                s,
                "a.md",
                b"{% for a in range(99999) %}{{ 'a'.center(9000000 + a).count('b') }}{% endfor %}",
            ),
        ),
        Case(
            "template | 25 MB",
            "too_large",
            "25 MB",
            lambda s: a.document(s, "a.md", b"x" * (25 * MIB + 1)),
        ),
        Case(
            "100 MB",
            "too_large",
            "100 MB",
            lambda s: a.document(s, "a.docx", a.archive({"word/document.xml": [bytes(MIB)] * 101})),
        ),
        Case(
            "5,000 parts",
            "too_large",
            "5,000",
            lambda s: a.document(s, "a.docx", a.archive({f"{n}": [] for n in range(5001)})),
        ),
        long("linked records | 10,000", "too_large", "10,000", a.long_list),
        long(
            "Making one document",
            "too_large",
            "1,000,000 times",
            lambda s: a.document(
                s,
                "a.md",
                b"{% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %}",
            ),
        ),
        long(
            "1 GB of memory",
            "too_large",
            "memory",
            lambda s: a.document(s, "a.md", b"{{ 'a'.center(2000000000) }}"),
        ),
    ],
    "files": [
        Case(
            "searched | 4 MB",
            "too_large",
            "4,194,304",
            lambda s: s.endless("/v1/call/files.write", 4 * MIB),
        ),
        Case(
            "searched | 4 MB",
            "conflict",
            "4 MB",
            lambda s: s.call("files.read", id=put(s.owner, "long.txt", b"x" * (4 * MIB + 1))["id"]),
        ),
        Case(
            "preview | 25 MB",
            "200",
            "25 MB",
            lambda s: s.page(f"/v1/files/{put(s.owner, 'a.png', bytes(26 * MIB))['id']}/1/preview"),
        ),
        Case("32 deep", "too_large", "32", call("files.write", name="a/" * 33 + "b", text="")),
        Case("255 bytes", "invalid", "255", call("files.write", name="é" * 128, text="")),
        Case("366 days", "invalid", "366", call("files.link", id="f", days=367)),
    ],
    "flows": [
        Case("100,000 characters", "problem", "100,000", check({"value": "x" * 100_000})),
        Case("500 steps", "problem", "500", check(*[{"value": 1}] * 501)),
        Case("runs others 5 deep", "problem", "5 deep", lambda s: a.flows_within_flows(s, 8)),
        long(
            "500 Flows",
            "limit",
            "500",
            lambda s: a.one_more(
                s, 500, "flows.save", lambda n: {"text": f"{{name: f{n}, steps: [value: 1]}}"}
            ),
        ),
        long(
            "10,000 steps",
            "limit",
            "10,000",
            lambda s: s.run(
                {"for_each": "input.all", "steps": [{"value": 1}] * 11}, all=NUMBERS[:1000]
            ),
        ),
        long(
            "64 MiB",
            "limit",
            "67,108,864",
            lambda s: s.run(*[{"value": "${{ input.text }}"}] * 80, text=LONG),
        ),
        Case(
            "1,000 items",
            "too_large",
            "1,000",
            lambda s: s.run({"for_each": "input.all", "steps": [{"value": 1}]}, all=NUMBERS[:1001]),
        ),
        Case(
            "1,000 characters", "problem", "1,000", check({"value": f"${{{{ 1{' + 1' * 250} }}}}"})
        ),
        Case(
            "4 loops",
            "problem",
            "4 loops",
            check({"value": f"${{{{ {' && '.join(['[1].all(x, true)'] * 5)} }}}}"}),
        ),
        Case(
            "read 8 MiB",
            "too_large",
            "8,388,608",
            lambda s: s.run(
                {"id": "all", "value": ["${{ input.text }}"] * 10},
                {"value": "${{ size(steps.all) }}"},
                text=LONG,
            ),
        ),
        Case(
            "give 26 MiB",
            "too_large",
            "27,262,976",
            lambda s: s.run({"value": "${{ input.text }}" * 5000}, text=LONG),
        ),
        *(
            Case("25,000,000 values", "too_large", "25,000,000", attempt)
            for attempt in (
                value("[1].map(y, input.all.filter(x, x >= 0))", all=NUMBERS),
                value("input.all.all(x, x in input.all)", all=NUMBERS),
                value("+".join(["input.text"] * 90), text=LONG),
                value(r"input.all.all(x, !'a'.matches(r'\w{150}'))", all=NUMBERS[:2000]),
                value("input.text.matches(input.pattern)", text=LONG, pattern="x[xy]{3000}z"),
                lambda s: s.run({"value": ["${{ size(input.all) }}"] * 3000}, all=NUMBERS),
            )
        ),
        Case(
            "2,000,000 at once",
            "too_large",
            "2,000,000",
            value(f"[{','.join(['input'] * 160)}]", all=NUMBERS),
        ),
        Case("at most 1 MiB", "413", "Too Large", a.delivery),
    ],
    "goals": [
        Case(
            "20 criteria", "invalid", "20 items", call("goals.add", title="A", criteria=["B"] * 21)
        )
    ],
    "https": [
        long(
            "At most four",
            "limit",
            "4",
            lambda s: a.one_more_signed(
                s, 4, "expose.add", lambda n: {"name": f"a{n}.example.com", "certificate": False}
            ),
        )
    ],
    "hub": [
        Case("1,000 tools", "upstream", "1,000", lambda s: a.hub_tool(s, others=1000)),
        Case("of which 500", "invalid", "500", lambda s: a.hub_tool(s, others=500, all_on=True)),
        Case(
            "20,000 characters",
            "conflict",
            "20000",
            lambda s: a.hub_tool(s, description="x" * 20_001),
        ),
        Case(
            "64 KiB", "conflict", "65,536", lambda s: a.hub_tool(s, schema={"title": "x" * 65_536})
        ),
        Case("8 KiB", "too_large", "8,192", lambda s: a.hub_tool(s, text="x" * 8192)),
        Case(
            "256 KiB", "too_large", "262,144", lambda s: a.hub_tool(s, "draft", text="x" * 262_144)
        ),
    ],
    "importing": [
        Case(
            "64 MB",
            "too_large",
            "64 MB",
            lambda s: s.endless(uploading("records.import", name="A"), 64 * MIB),
        ),
        long("1,000,000 rows", "too_large", "1,000,000", lambda s: a.table(s, b"a\n" * 1_000_100)),
        Case("500 columns", "too_large", "500", lambda s: a.table(s, b"a," * 500 + b"a\n")),
        Case(
            "500 columns", "too_large", "500", lambda s: a.table(s, b"a,b\n" * 9 + b"," * 3 * MIB)
        ),
        Case(
            "10,000,000 cells",
            "too_large",
            "10,000,000",
            lambda s: a.table(s, b"a," * 499 + b"a\n" + b"b\n" * 20_001 + b"b," * 499 + b"b\n"),
        ),
        Case(
            "4,000,000 characters",
            "too_large",
            "4,000,000",
            lambda s: a.table(s, b"a,b\n" * 99 + b"," * 20 * MIB),
        ),
        long(
            "512 MiB",
            "too_large",
            "expands",
            lambda s: a.table(s, a.workbook(padding=[bytes(MIB)] * 513)),
        ),
        long("1 GiB of memory", "too_large", "expands", a.workbook_of_one_long_text),
    ],
    "notices": [
        Case(
            "at most five",
            "limit",
            "5",
            lambda s: a.one_more_signed(
                s, 5, "notices.add", lambda n: {"kind": "webhook", "url": f"{s.service.url}/{n}"}
            ),
        )
    ],
    "oauth": [
        Case(
            "token is at most 16 KiB",
            "413",
            "Too Large",
            lambda s: s.endless("/oauth/token", 16 << 10),
        ),
        Case("30 times a minute", "limit", "30 a minute", a.refreshes),
        Case(
            "10 redirect addresses",
            "invalid",
            "10 items",
            call("oauth.register", redirect_uris=[f"https://example.com/{n}" for n in range(11)]),
        ),
    ],
    "projects": [
        long(
            "200,000 changed",
            "too_large",
            "200,000",
            lambda s: far.snapshot(s, "seq 200001 | xargs touch"),
        ),
        long(
            "files, 2 GB",
            "too_large",
            "2,048 MB",
            lambda s: far.snapshot(s, "truncate -s 100M $(seq 21)"),
        ),
        long("merge | 2 GB", "too_large", "2,048 MB", far.endless_upload),
        long("20,000 branches", "upstream", "20,000", far.many_branches),
        long(
            "100 MB packed",
            "too_large",
            "100 MB",
            lambda s: far.push(
                s, "head -c 101M /dev/urandom | split -b 60M && git add . && git commit -qm Noise"
            ),
        ),
        long("5,000 commits", "too_large", "5,000", lambda s: far.push(s, far.MANY_COMMITS)),
        long("2,000 files", "cut", "2,000 files", far.diff_of_many_files),
        long("32 at once", "limit", "32 commands", far.commands_at_once),
        long("1,024 each", "refused", "1024 characters", far.proxied_header),
        long(
            "project | 1,000",
            "limit",
            "1,000",
            lambda s: a.one_more(s, 1000, "projects.add", lambda n: {"name": f"Project {n}"}),
        ),
        Case(
            "10,000; 100",
            "invalid",
            "100 items",
            lambda s: s.call(
                "projects.approve_hosts",
                project="p",
                hosts=[f"a{n}.example.com" for n in range(101)],
            ),
        ),
        Case("30 minutes", "invalid", "1800", call("workspaces.run", command="true", seconds=1801)),
    ],
    "publishing": [
        long("32 deep", "too_large", "32 deep", lambda s: far.site(s, f"mkdir -p {'a/' * 34}")),
        long(
            "1 GB",
            "too_large",
            "1,024 MB",
            lambda s: far.site(s, "truncate -s 100M index.html $(seq 10)"),
        ),
        long("5,000 files", "too_large", "5,000", lambda s: a.site_of(s, map(str, range(5001)))),
        Case(
            "preview | 4 MB",
            "too_large",
            "4,194,304",
            lambda s: s.endless("/v1/call/publish.draft", 4 * MIB),
        ),
        Case(
            "links | 500,000",
            "too_large",
            "500,000",
            call("publish.draft", site="links", markdown=a.references(400_000)),
        ),
        long(
            "links | 500,000",
            "too_large",
            "500,000",
            call("publish.draft", site="stars", markdown="*a* " * 1_000_000),
        ),
        long(
            "Sites | 1,000",
            "limit",
            "1,000",
            lambda s: a.one_more(
                s, 1000, "publish.draft", lambda n: {"site": f"s{n}", "markdown": "A"}
            ),
        ),
    ],
    "records": [
        Case(
            "120 fields",
            "invalid",
            "120",
            call("records.define", name="A", fields=[{"name": f"F{n}"} for n in range(121)]),
        ),
        Case(
            "200 choices",
            "invalid",
            "200",
            call(
                "records.define",
                name="A",
                fields=[{"name": "F", "kind": "choice", "choices": [f"C{n}" for n in range(201)]}],
            ),
        ),
        Case(
            "32,000 characters",
            "invalid",
            "32,000",
            lambda s: s.call("records.add", type=a.record_type(s), values={"name": "x" * 32_001}),
        ),
        Case("500 records", "invalid", "500", call("records.list", type="A", limit=501)),
        Case(
            "12 words",
            "invalid",
            "12",
            lambda s: s.call(
                "records.list", type=a.record_type(s), search=" ".join("abcdefghijklm")
            ),
        ),
    ],
    "research": [
        Case(
            "4 MB",
            "upstream",
            "larger than the limit",
            lambda s: a.web_page(s, a.expanding("text/html")),
        ),
        long("45 seconds", "upstream", "45 seconds", lambda s: a.web_page(s, a.dripping())),
        Case(
            "8 redirects",
            "upstream",
            "8 times",
            lambda s: a.web_page(s, (302, b"", {"Location": "/again"})),
        ),
    ],
    "rules": [
        long(
            "500 rules",
            "limit",
            "500",
            lambda s: a.one_more_signed(
                s,
                500,
                "rules.add",
                lambda n: {"name": f"R{n}", "effect": "never", "tools": ["web.fetch"]},
            ),
        ),
        Case(
            "1,000 characters",
            "invalid",
            "1,000",
            call("rules.add", name="A", effect="never", when="true" + " && true" * 125),
        ),
    ],
    "tasks": [
        Case(
            "50,000 characters",
            "invalid",
            "50000",
            call("tasks.request", title="A", text="x" * 50_001),
        ),
        Case(
            "200 kB", "invalid", "200", call("tasks.request", title="A", data={"a": "x" * 200_001})
        ),
        long("kB; 1,000", "limit", "1,000", a.comments),
    ],
    "team": [
        Case(
            "366 days",
            "invalid",
            "366",
            call("team.invite", name="A", role="guest", sha256=new_code()[1], days=367),
        )
    ],
    "vault": [
        Case("6 to 16,384", "invalid", "16384", call("vault.put", name="a", value="x" * 16_385)),
        Case(
            "500 variables",
            "too_large",
            "500",
            call("vault.read_env", text="".join(f"A{n}=1\n" for n in range(501))),
        ),
        Case("256 KiB", "invalid", "262144", call("vault.read_env", text="#" * 262_145)),
    ],
    # What could expand or backtrack, and is harmless or refused with no limit to state.
    None: [
        Case(
            "Aliases in a Flow",
            "problem",
            "Aliases",
            lambda s: s.check(text="name: a\nsteps: [&a {value: 1}, *a]"),
        ),
        Case("Nested YAML", "problem", "levels deep", lambda s: s.check(text="[" * 90_000)),
        Case("Nested OpenAPI", "invalid", "levels deep", lambda s: a.openapi(s, "[" * MIB)),
        Case("Slots that never close", "problem", "not closed", check({"value": "${{" * 33_000})),
        Case(
            "Nested CEL",
            "problem",
            "not valid CEL",
            check({"value": f"${{{{ {'(' * 490}1{')' * 490} }}}}"}),
        ),
        Case("Aliases in OpenAPI", "accepted", "", lambda s: a.openapi_that_multiplies(s, True)),
        Case(
            "References in OpenAPI", "accepted", "", lambda s: a.openapi_that_multiplies(s, False)
        ),
        Case("Backtracking in CEL", "done", "", value("input.text.matches('(x+x+)+y')", text=LONG)),
        Case(
            "Backtracking in a schema",
            "invalid",
            "does not match",
            lambda s: a.operation(
                s, schema={"properties": {"text": {"pattern": "^(x+x+)+y$"}}}, text="x" * 5000
            ),
        ),
        Case(
            "References in an MCP server's schema",
            "conflict",
            "2,000 checks",
            lambda s: a.hub_tool(s, schema=a.doubling_schema(40), text="A"),
        ),
        Case(
            "Entities in a DOCX",
            "invalid",
            "",
            lambda s: a.document(s, "a.docx", a.docx_of_entities()),
        ),
        long(
            "An MCP client's capabilities",
            "accepted",
            "",
            lambda s: s.post("/mcp", MCP_CALL % a.many_capabilities(), s.owner.add_agent(s.name())),
        ),
    ],
}
