import zipfile
from io import BytesIO

import docx
import pytest
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls
from PIL import Image

from tests.harness.daemon import eventually
from tests.harness.files import fetch, pdf_text, put
from tests.harness.space import LocalSpace
from vyre_adapters import press

IBAN = "DE89370400440532013000"
AWKWARD = 'R&D <b> *star* #read("x") {{ 7*7 }} {_{ [a](b) | `c`'


@pytest.fixture(scope="module")
def invoice(boss):
    fields = [{"name": "Name"}, {"name": "Phone"}, {"name": "IBAN", "kind": "sealed"}]
    clients = boss.call("records.define", name="Customers", fields=fields)["id"]
    client = boss.call("records.add", type=clients, values={"name": "Bakery", "iban": IBAN})["id"]
    fields = [
        {"name": "Title"},
        {"name": "Amount", "kind": "money", "currency": "EUR"},
        {"name": "Due", "kind": "date"},
        {"name": "Client", "kind": "link", "to": clients},
    ]
    boss.call("records.define", name="Invoices", fields=fields)
    for title, amount in (("Flour", "0.10"), ("Ovens", "1200.20")):
        values = {"title": title, "amount": amount, "due": "2027-03-01", "client": client}
        last = boss.call("records.add", type="Invoices", values=values)["id"]
    return last


def order(person, template, name="out.pdf", **sources):
    if not isinstance(template, str):
        saved = BytesIO()
        template.save(saved)
        file = put(person, "template.docx", saved.getvalue())
    else:
        file = put(person, "template.md", template.encode())
    return {"template": file["id"], "name": name, **sources}


def made(person, *arguments, **sources):
    return fetch(
        person, person.call("documents.make", **order(person, *arguments, **sources))["id"]
    )


def words(document):
    return [paragraph.text for paragraph in docx.Document(BytesIO(document)).paragraphs]


def test_sums_are_exact_and_links_are_followed(boss, invoice):
    template = (
        "\ufeff# To {{ client }}\r\n\r\nDue {{ due | date }}: {{ (amount * 1.19) | money }}\r\n\r\n"
        "| What | Sum |\r\n|---|--:|\r\n{% for row in rows %}\r\n"
        "| {{ row.title }} | {{ row.amount }} |\r\n{% endfor %}\r\n\r\n"
        "1. Total {{ rows | sum(attribute='amount') | money('.', ',') }}\r\n"
    )
    lists = {"rows": {"type": "Invoices", "sort": "title"}}
    assert pdf_text(made(boss, template, record=invoice, lists=lists)) == (
        "To Bakery Due 1 March 2027: 1,428.24 What Sum Flour 0.10 Ovens 1200.20 1. Total 1.200,30"
    )


def test_a_value_never_becomes_markup(me):
    word = docx.Document()
    word.add_paragraph("{{ text }}")
    for template in ("{{ text }}", word):
        assert pdf_text(made(me, template, values={"text": AWKWARD})) == AWKWARD
        assert words(made(me, template, "out.docx", values={"text": AWKWARD})) == [AWKWARD]


def test_a_template_as_word_saves_it_fills_like_a_clean_one(boss, invoice):
    word, picture = docx.Document(), BytesIO()
    Image.new("RGB", (120, 40), "teal").save(picture, "PNG")
    word.sections[0].header.paragraphs[0].text = "For {{ client.name }}"
    word.add_picture(picture)
    word.add_heading("Invoice")
    split = word.add_paragraph()
    for piece in ("Dear {", "{\u00a0cli", "ent.name }", "}, {{ note | default(\u201ehi\u201c) }}"):
        split.add_run(piece).bold = True
    word.add_paragraph("{% if title == \u201cOvens\u201d and amount > 5 %}Hot{% endif %}")
    for step in ("Pay", "Smile"):
        word.add_paragraph(step, "List Number")
    table = word.add_table(3, 1)
    for row, text in zip(
        table.rows, ("{%tr for n in ns %}", "{{ n }}", "{%tr endfor %}"), strict=True
    ):
        row.cells[0].text = text
    sources = {"record": invoice, "values": {"ns": ["seven", "eight"]}}
    assert "Dear Bakery, hi" in words(made(boss, word, "word.docx", **sources))
    assert sorted(pdf_text(made(boss, word, "word.pdf", **sources)).split()) == sorted(
        [
            "For",
            "Bakery",
            "Invoice",
            "Dear",
            "Bakery,",
            "hi",
            "Hot",
            "1.",
            "Pay",
            "2.",
            "Smile",
            "seven",
            "eight",
        ]
    )
    eventually(lambda: len(boss.call("files.search", query="smile")["files"]) >= 3)
    assert "1. Pay" in boss.call("files.read", id="word.pdf")["text"]

    word.add_paragraph().add_run()._r.append(parse_xml(f"<w:footnoteReference {nsdecls('w')}/>"))
    assert "footnote" in boss.error("documents.make", **order(boss, word, **sources))["message"]


def test_every_missing_value_is_listed_and_nothing_is_made(boss, invoice):
    template = (
        "{{ client.phone }} {{ vat * 2 }} {{ paid | date }} {% for x in lines %}{% endfor %}"
        "{% if optional %}no{% endif %} {{ other | default('') }} {{ sender.street }}"
    )
    refusal = boss.error("documents.make", **order(boss, template, "none.pdf", record=invoice))
    assert refusal["message"].endswith("values: client.phone, vat, paid, lines, sender.")
    assert boss.error("files.get", id="none.pdf")["code"] == "not_found"


@pytest.mark.parametrize(
    ("template", "cause"),
    [
        ("{% for a in range(9999) %}{% for b in range(9999) %}{% endfor %}{% endfor %}", "loops"),
        ("{% macro m() %}{{ m() }}{% endmacro %}{{ m() }}", "calls itself"),
        ("{{ 'a' | center(4000000000) }}", "memory"),
        ("{{ ''.__class__ }}", "not available"),
        ("{% include 'other.md' %}", "template: "),
        ("one\n{% if %}", "line 2"),
        ("\n", "is empty"),
        ("\U0010fffd", "font"),
    ],
)
def test_a_template_that_runs_away_or_is_broken_says_why(boss, template, cause):
    assert cause in boss.error("documents.make", **order(boss, template))["message"]


def test_an_archive_that_expands_is_refused(me):
    packed = BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("word/document.xml", bytes(101 << 20))
    for content, cause in ((packed.getvalue(), "unpacks to more"), (b"\xd0\xcf", "old .doc")):
        file = put(me, "bad.docx", content)["id"]
        assert cause in me.error("documents.make", template=file, name="a.pdf")["message"]


def test_a_sealed_value_is_in_the_document_and_out_of_the_agents_reach(boss, invoice):
    reading = ["files.read", "files.download", "files.link", "files.to_workspace", "publish.draft"]
    agent = boss.add_agent("clerk", tools=["documents.make", *reading])
    peeking = order(boss, "{% if client.iban[0] == 'D' %}yes{% endif %}", record=invoice)
    assert "is sealed" in agent.error("documents.make", **peeking)["message"]

    asked = order(boss, "Pay to {{ client.iban }}", "Sealed/index.docx", record=invoice)
    first, second = (agent.call("documents.make", **asked) for _ in "12")
    assert first["sha256"] != second["sha256"]  # Or guessing values would confirm one.
    assert first["sealed"] == ["IBAN of Bakery"]
    assert words(fetch(boss, first["id"])) == [f"Pay to {IBAN}"]
    put(boss, "Sealed/index.md", b"Hello")
    workspace = boss.call("workspaces.add")["id"]
    for tool, arguments in {
        "files.read": {"id": first["id"]},
        "files.download": {"id": first["id"]},
        "files.link": {"id": first["id"]},
        "files.to_workspace": {"id": first["id"], "workspace": workspace, "path": "a"},
        "documents.make": {"template": first["id"], "name": "again.pdf"},
        "publish.draft": {"site": "leak", "folder": "Sealed"},
    }.items():
        assert "is sealed" in agent.error(tool, **arguments)["message"]
    assert boss.call("files.search", query=IBAN[:6])["files"] == []


def test_a_template_cannot_repeat_a_sealed_value_until_the_size_tells_it(boss, invoice):
    sources = {"record": invoice, "records": {"same": invoice}}
    copied = (
        "{% set both %}{{ client.iban }} {{ same.client.iban }}{% endset %}"
        "{% for n in range(26) %}{{ both }}{% endfor %}"
    )
    word = docx.Document()
    word.sections[0].footer.paragraphs[0].text = "{{ client.iban }} " * 25
    for _ in "12":
        word.add_paragraph("A page")
        word.add_page_break()
    word.add_paragraph("The third")
    for template, name in ((copied, "a.docx"), (word, "a.pdf")):
        refusal = boss.error("documents.make", **order(boss, template, name, **sources))
        assert "at most 50 times" in refusal["message"]
    forged = order(boss, "{{ x }}", values={"x": {"$mark": "a"}})
    assert "cannot begin with $" in boss.error("documents.make", **forged)["message"]


def test_a_member_cannot_fill_from_a_record_that_is_hidden_from_them(me, invoice):
    refusal = me.error("documents.make", **order(me, "{{ title }}", record=invoice))
    assert refusal["code"] == "not_found"


def test_without_the_libraries_the_error_names_the_extra(tmp_path, monkeypatch):
    monkeypatch.setattr(press, "find_spec", lambda name: None)
    with LocalSpace(tmp_path / "home", "files", "documents") as space:
        owner = space.set_up()
        assert ".[documents]" in owner.error("documents.make", **order(owner, "Hi"))["message"]


def test_the_cli_makes_a_document(boss):
    put(boss, "hello.md", b"Hello {{ who }}")
    boss.daemon.vyre("documents", "make", "hello.md", "hello.pdf", "--set", "who=you")
    assert pdf_text(fetch(boss, "hello.pdf")) == "Hello you"
