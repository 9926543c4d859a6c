"""Records: a restricted member's page from a million rows, and how importing grows."""

import json
import random
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from functools import partial
from itertools import count
from pathlib import Path

from bench.kit import Row, in_turns, seconds
from tests.harness.callers import Person
from tests.harness.daemon import Daemon
from tests.harness.team import invite
from vyre_kernel.home import Home

SIZES = {"Large": 1_000_000, "Small": 1000}
FIELDS = [
    {"name": "Name"},
    {"name": "Region", "kind": "choice", "choices": ["North", "South", "Isles", "Coast", "Hills"]},
    {"name": "Owed", "kind": "money", "currency": "EUR"},
]
SEES = {"half": "North", "20,000": "Hills", "10,000": "Coast", "100": "Isles"}
PAGES = {
    "": {},
    ", sorted": {"sort": "owed"},
    ", filtered": {"where": [{"field": "owed", "op": "gt", "value": 10}]},
}
_imports = count(1)


def fill(home: Path, kind: str, rows: int) -> None:
    """Half are in the North, 2% in the Hills, 1% on the Coast, and a hundred on the Isles."""
    with closing(sqlite3.connect(Home(home).database)) as database, database:
        database.execute("PRAGMA cache_size = -500000")
        database.execute(
            f"""WITH RECURSIVE series(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM series LIMIT ?1)
                INSERT INTO records_{kind}
                SELECT n, printf('r_{kind[2:]}%016x', n), 1, 0, 0, '', '', NULL, 0, 'Client ' || n,
                    CASE WHEN n % (?1 / 100) = 0 THEN 'Isles'
                         WHEN n % min(100, ?1 / 100) = 2 THEN 'Coast'
                         WHEN n % min(50, ?1 / 100) = 4 THEN 'Hills'
                         WHEN n % 2 THEN 'North' ELSE 'South' END,
                    abs(random() % 1000000)
                FROM series""",
            (rows,),
        )


def page(member: Person, kind: str, asked: dict[str, object]) -> float:
    def twenty() -> None:
        for _ in range(20):
            assert len(member.call("records.list", type=kind, **asked)["records"]) == 50

    return seconds(twenty) * 50


def spreadsheet(rows: int) -> bytes:
    pick = random.Random(rows).randrange
    lines = (
        f"Client {pick(10**9)};c{n}@example.com;€ {pick(10**5)},{pick(100):02};"
        f"{pick(1, 29)}.{pick(1, 13)}.2026;{'ABC'[pick(3)]}"
        for n in range(rows)
    )
    return "\n".join(["Name;Email;Owed;Due;Tier", *lines]).encode()


def import_(owner: Person, content: bytes) -> float:
    params = {"args": json.dumps({"name": f"Import {next(_imports)}"})}
    send = partial(owner.http.post, "/v1/upload/records.import", params=params, content=content)
    return seconds(lambda: send().raise_for_status())


def rows(folder: Path) -> Iterator[Row]:
    with Daemon(folder / "home") as daemon:
        owner = daemon.start().set_up()
        ten, hundred = in_turns(*(partial(import_, owner, spreadsheet(n)) for n in (10**4, 10**5)))
        yield Row("Import 100,000 rows of CSV", hundred, "s", "10,000 rows", ten, at_most=12)
        for form in ("csv", "xlsx"):
            asked = {"type": "Import 2", "format": form}
            taken = seconds(
                lambda asked=asked: owner.post("records.export", asked).raise_for_status()
            )
            yield Row(f"Export 100,000 rows as {form.upper()}", taken, "s")

        kinds = {
            name: owner.call("records.define", name=name, fields=FIELDS)["id"] for name in SIZES
        }
        daemon.stop()
        for name, size in SIZES.items():
            fill(daemon.home, kinds[name], size)
        daemon.start()
        for sees, region in SEES.items():
            member = invite(owner, name=region)
            for name in SIZES:
                owner.do("records.share", type=name, to=member.id, where={"region": region})
            for how, asked in PAGES.items():
                ours, theirs = in_turns(*(partial(page, member, name, asked) for name in SIZES))
                work = f"A page of 50 from 1M records, for a member who sees {sees}{how}"
                yield Row(work, ours, "ms", "from 1,000", theirs, at_most=2)
