"""Short statements run on the event loop, and no long one may."""

import asyncio

import pytest

from tests.harness.browser import run_async
from vyre_kernel import brief
from vyre_kernel.store import Store

LONG = "SELECT sum(a.n * b.n) FROM numbers AS a, numbers AS b"
FILL = """WITH RECURSIVE series(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM series LIMIT 1000)
          INSERT INTO numbers SELECT n FROM series"""


def test_a_long_read_neither_blocks_the_loop_nor_undoes_its_transaction(tmp_path):
    async def scenario():
        store = await Store.open(tmp_path / "store.db")
        try:
            await store.run("CREATE TABLE numbers (n)")
            await store.begin()
            await store.run(FILL)
            for read in (store.change, store.read):
                reading = asyncio.create_task(read(LONG, ()))
                for _ in range(3):
                    await asyncio.sleep(0)
                assert not reading.done()
                assert (await reading)[0][0] == 500_500**2
                if store.writer.in_transaction:
                    assert await (await store.end(True, [], []))
        finally:
            await store.close()

    run_async(scenario())


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT count(*) FROM records_t_1",
        "SELECT rowid FROM words WHERE words MATCH ?",
        "INSERT INTO a SELECT * FROM b",
        "UPDATE holds SET state = ? WHERE state = ?",
        "UPDATE files SET binned = ? WHERE id = ? OR parent = ?",
        "DELETE FROM threads WHERE id = ?",
    ],
)
def test_what_cannot_be_given_up_and_may_take_long_goes_to_a_thread(sql):
    assert not brief.is_read(sql)
    assert not brief.is_change(sql)
