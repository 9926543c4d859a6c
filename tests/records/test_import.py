import asyncio
import io
import json
import time
import zipfile
from concurrent.futures import ThreadPoolExecutor
from datetime import date
from itertools import count

import openpyxl
import pytest

from tests.harness.daemon import Daemon
from vyre_modules.records import importing

CLEAN = "Name,Zip,Owed,Due\nCafé Acme,01234,1234.50,2027-01-31\nBolt,99501,-7.25,2027-02-03\n"
EXPECTED = [
    {"name": "Café Acme", "zip": "01234", "owed": 1234.5, "due": "2027-01-31"},
    {"name": "Bolt", "zip": "99501", "owed": -7.25, "due": "2027-02-03"},
]
_numbers = count(1)


def upload(caller, content, tool="records.import", **options):
    if "type" not in options:
        options.setdefault("name", f"Imported {next(_numbers)}")
    content = content.encode() if isinstance(content, str) else content
    params = {"args": json.dumps(options)}
    return caller.http.post(f"/v1/upload/{tool}", params=params, content=content).json()


def imported(caller, content, **options):
    reply = upload(caller, content, **options)
    assert "result" in reply, reply
    page = caller.call("records.list", type=reply["result"]["type"])
    return [record["values"] for record in reversed(page["records"])]


def workbook(**sheets):
    book, out = openpyxl.Workbook(), io.BytesIO()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(out)
    return out.getvalue()


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
        "```csv\n"
        + CLEAN.replace("Due\n", "Due\n,,(EUR),\n").replace("7.25", "\uff17.25")
        + "```\n",
        "\ufeffsep=|\n" + CLEAN.replace(",", "|"),
        "Clients;;;\nAs of today\n\nName;Zip;Owed;Due;\nCafé Acme;01234;1.234,50;31.01.2027;\n"
        ";;;\n Bolt ;99501;7,25-;3.2.27\n\n",
        'Name, Zip, Owed, Due\nCafé Acme, ="01234", "1,234.50", "1/31/2027 0:00"\n'
        "Name,Zip,Owed,Due\nBolt,99501,(7.25),Feb 3rd 2027\n",
        workbook(
            Readme=[["Exported on Monday"], ["Do not edit"]],
            Clients=[
                *([None, "Clients"], [], [None, "Name", "Zip", "Owed", "Due"]),
                [None, "Café Acme", "01234", 1234.5000000000002, date(2027, 1, 31)],
                [None, "Bolt", 99501, -7.25, "3 février 2027"],
            ],
        ),
    ],
    ids=["clean", "utf16", "pasted", "declared", "german", "american", "xlsx"],
)
def test_a_file_as_people_save_it_gives_what_the_clean_one_does(office, content):
    assert imported(office.owner, content) == EXPECTED


@pytest.mark.parametrize(
    ("content", "words", "options", "value"),
    [
        (
            "A,B\nx,01/02/2027\n",
            "Row 2, B: 01/02/2027 could be",
            {"date_order": "dmy"},
            "2027-02-01",
        ),
        ("A,B\nx,1.234\n", "could be 1.234 or 1234. Set decimal", {"decimal": ","}, 1234),
        ("A,B\nx,€1.0055\n", "Set round_money", {"round_money": True}, "1.01"),
        ("A,B\nx,1\ny,2\nz,3\nw,?\n", "Row 5, B: is not a number", {"kinds": {"B": "text"}}, "1"),
        ("A,B\nx,1\nTotal,1\n", "last_row: row 3 looks like a total", {"last_row": 2}, 1),
        ("A,B\nx,é\n".encode("cp1252"), "encoding: line 2", {"encoding": "cp1252"}, "é"),
        ("A,Due\nx,46478\n", "day number", {"kinds": {"Due": "number"}}, 46478),
        ("x,1\ny,2\n", "header_row: row 1 looks like data", {"header_row": 0}, 1),
        (workbook(P=[["A"], ["x"]], Q=[["A"], ["y"]]), "one of P, Q", {"sheet": "Q"}, "y"),
    ],
    ids=["date", "decimal", "rounding", "bad", "total", "encoding", "serial", "header", "sheets"],
)
def test_what_is_unclear_is_refused_with_the_option_that_settles_it(
    office, content, words, options, value
):
    assert words in upload(office.owner, content)["error"]["message"]
    assert list(imported(office.owner, content, **options)[0].values())[-1] == value


@pytest.mark.parametrize("guess", [None, "ansi", "cp99999", "unicode_escape"])
def test_a_missing_or_unknown_encoding_is_told_what_excel_uses(office, guess):
    options = {"encoding": guess} if guess else {}
    message = upload(office.owner, "A,B\nx,€5\n".encode("cp1252"), **options)["error"]["message"]
    assert message.startswith("encoding: ") and "Excel's plain CSV is cp1252" in message


def test_zeros_that_only_a_cells_format_shows_are_kept(office):
    shown = [
        ("00000", 1234, "01234"),
        ("00000", 123456, "123456"),
        ("000\\-00\\-0000", 12345678, "012-34-5678"),
        ("[<=99999]00000;00000\\-0000", 501, "00501"),
        ("[<=99999]00000;00000\\-0000", 12345678, "01234-5678"),
        ('0#" "##" "##', 12345, "01 23 45"),
        ('"0"#', 301234, "0301234"),
        ('[$-407]"K-"0000;@', 7, "K-0007"),
        *((code, 5, "5") for code in ("0", "0.00", '#,##0\\ "EUR"', '0" kg"', "0_);(0)")),
    ]
    book, out = openpyxl.Workbook(), io.BytesIO()
    sheet = book.create_sheet("Second")
    sheet["AB2"], sheet["AD99"].number_format = "Code", "00000"
    for row, (code, number, _) in enumerate(shown, 3):
        sheet.cell(row, 28, number).number_format = code
    book.save(out)
    assert imported(office.owner, out.getvalue()) == [{"code": text} for *_, text in shown]


def test_columns_are_matched_and_one_bad_row_stops_them_all(book):
    book.add("Old", email="old@example.com")
    content = (
        "Client,EMAIL,Extra,Owed\nA,a@example.com,1,€5\nB,OLD@example.com,2,£5\n,a@example.com\n"
    )
    columns = {"Client": "name", "Extra": None}
    assert (
        "Extra: matches no field" in upload(book.owner, content, type=book.id)["error"]["message"]
    )
    preview = upload(book.owner, content, "records.preview", type=book.id, columns=columns)[
        "result"
    ]
    assert sorted(problem["message"] for problem in preview["problems"]) == [
        "Row 3, EMAIL: must be unique, and a record already has this value.",
        "Row 3, Owed: £5 is not in EUR.",
        "Row 4, Client: is required.",
        "Row 4, EMAIL: must be unique, and is the same as in row 2.",
    ]
    assert upload(book.owner, content, type=book.id, columns=columns)["error"]["code"] == "invalid"
    assert book.titles() == ["Old"]
    upload(book.owner, content, type=book.id, columns=columns, last_row=2)
    assert book.titles(search="a example") == ["A"]


def test_a_bank_account_is_sealed_unasked_and_only_writers_import(office, book, on_disk):
    (values,) = imported(office.member, "Name,IBAN\nAcme,DE89 3704 0044\n")
    revealed = office.member.call("records.reveal", reference=values["iban"]["sealed"])
    assert revealed["value"] == "DE89 3704 0044" and not on_disk("3704 0044")
    book.share(office.member.id)
    assert upload(office.member, "Name\nA\n", type=book.id)["error"]["code"] == "not_found"


@pytest.mark.parametrize("form", ["csv", "xlsx"])
def test_an_export_holds_no_formula_and_imports_back_to_the_same_values(book, new_book, form):
    fields = [
        *({"name": "Name"}, {"name": "=Size", "kind": "number"}, {"name": "On", "kind": "date"}),
        {"name": "Fee", "kind": "money", "currency": "KWD"},
        {"name": "Client", "kind": "link", "to": book.id},
    ]
    first, second, client = new_book(fields), new_book(fields), book.add("Twin")
    book.add("Twin")
    names = ["=1+1", "'=A1", "+1", "@x", '="7"', "007", 'a;b,"c"\nd', "_x0041_ <&>", "-"]
    for name in names:
        first.add(name, size=1.234, on="2027-02-01", fee="-1.234", client=client)
    first.add("Old", size=1e-7, on="1899-01-01", fee="999999999999.999")
    content = book.owner.post("records.export", {"type": first.id, "format": form}).content
    if form == "xlsx":
        cells = [row[0] for row in openpyxl.load_workbook(io.BytesIO(content)).active.iter_rows()]
        assert {cell.data_type for cell in cells} == {"s"} and cells[1].value == "=1+1"
    else:
        assert not any(line[1:2] in "=+-@" for line in content.decode().split("\r\n")[:-1])
    assert "result" in (reply := upload(book.owner, content, type=second.id)), reply
    assert [one["values"] for one in second.all()] == [one["values"] for one in first.all()]


def test_a_workbook_that_expands_without_bound_is_refused_and_the_daemon_lives(office):
    book, corners = openpyxl.Workbook(), io.BytesIO()
    book.active["A1"] = book.active["XFD1048576"] = "x"
    book.save(corners)
    padded = io.BytesIO(workbook(P=[["A"], ["x"]]))
    with zipfile.ZipFile(padded, "a") as archive:
        archive.writestr("padding", b"")
        archive.filelist[-1].file_size = 1 << 30
    assert "too many cells" in upload(office.owner, corners.getvalue())["error"]["message"]
    assert upload(office.owner, padded.getvalue())["error"]["code"] == "too_large"
    assert "damaged" in upload(office.owner, corners.getvalue()[:200])["error"]["message"]


def test_staged_rows_are_unseen_and_a_clash_midway_leaves_none(office, book, monkeypatch):
    check, resume = importing._batch, []

    def second_waits(call, plan, ids, part):
        while part.start and not resume:
            time.sleep(0.01)
        return check(call, plan, ids, part)

    monkeypatch.setattr(importing, "_BATCH_CELLS", 3)
    monkeypatch.setattr(importing, "_batch", second_waits)
    content = "Name,Email\nA,a@example.com\nB,b@example.com\n"
    with ThreadPoolExecutor() as pool, book.owner.stream("records.progress") as steps:
        next(steps)
        reply = pool.submit(upload, book.owner, content, type=book.id)
        try:
            assert [next(steps)["done"], next(steps)["done"]] == [0, 1]
            assert office.rows(f"SELECT f1 FROM records_{book.id}") == [("A",)]
            assert book.titles() == book.titles(search="a") == []
            book.add("Quick", email="b@example.com")
        finally:
            resume.append(True)
    assert "Row 3, Email: must be unique" in reply.result()["error"]["message"]
    while office.rows("SELECT * FROM record_imports"):
        office.run(asyncio.sleep, 0.01)
    assert office.rows(f"SELECT f1 FROM records_{book.id}") == [("Quick",)]


def test_a_crash_during_an_import_leaves_nothing(tmp_path):
    content = "Name,Seats\n" + "".join(f"Client {n},{n}\n" for n in range(60_000))
    with Daemon(tmp_path / "home") as daemon, ThreadPoolExecutor() as pool:
        owner = daemon.start().set_up()
        kind = upload(owner, "Name,Seats\nKept,1\n")["result"]["type"]
        with owner.stream("records.progress") as steps:
            next(steps)
            pool.submit(upload, owner, content, type=kind)
            next(step for step in steps if step["done"])
            daemon.kill()
        daemon.start()
        assert owner.call("records.count", type=kind) == {"count": 1}
        while not owner.post("records.add_field", {"type": kind, "name": "Swept"}).is_success:
            time.sleep(0.02)
        assert owner.call("records.count", type=kind) == {"count": 1}
