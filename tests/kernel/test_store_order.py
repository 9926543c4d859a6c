import asyncio
import threading
from functools import partial

import pytest

from tests.harness.browser import run_async
from tests.harness.space import LocalSpace
from vyre_kernel.schema import MIGRATIONS
from vyre_kernel.store import Store
from vyre_proof.events import Entry, History, decode


def test_a_brief_statement_does_not_overtake_one_that_was_cancelled(tmp_path):
    async def scenario():
        store, go = await Store.open(tmp_path / "store.db"), threading.Event()
        try:
            await store.run("CREATE TABLE notes (text)")
            await store.begin()
            # The thread is kept busy outside SQLite, so the statement only waits in its queue.
            busy = asyncio.create_task(store.writer._execute(go.wait, 10))
            await asyncio.sleep(0)
            with pytest.raises(TimeoutError):
                async with asyncio.timeout(0):
                    await store.run("INSERT INTO notes VALUES ('late')")
            asyncio.get_running_loop().call_soon(go.set)
            assert (await store.run_briefly("SELECT count(*) FROM notes"))[0][0] == 1
            await busy
            assert await (await store.end(True, [], []))
        finally:
            await store.close()

    run_async(scenario())


@pytest.mark.parametrize("callers", [2, 3, 32])
def test_callers_share_commits_again_after_one_was_alone(tmp_path, callers):
    async def scenario():
        store = await Store.open(tmp_path / "store.db")
        await store.writer.executescript(MIGRATIONS[0])

        async def call():
            assert await store.commit([Entry(0, "call.allowed", (), "", "d", b"{}")], [], [])

        async def commits_of(rounds, at_once):
            before = sum(store.tally.commits)
            for _ in range(rounds):
                await asyncio.gather(*(call() for _ in range(at_once)))
            return sum(store.tally.commits) - before

        try:
            assert await commits_of(20, 1) == 20
            assert await commits_of(20, callers) <= 21
            assert (await store.read("SELECT count(*) FROM events"))[0][0] == 20 + 20 * callers
        finally:
            await store.close()

    run_async(scenario())


def test_a_lone_caller_hears_of_a_failed_commit_and_the_log_stays_whole(tmp_path):
    async def scenario():
        store = await Store.open(tmp_path / "store.db")
        await store.writer.executescript(MIGRATIONS[0])
        outcomes, hooked = [], []
        try:
            for number in range(20):
                await store.run(f"PRAGMA query_only = {number == 10}")
                entry = Entry(0, "call.allowed", (), "", "d", b"{}")
                outcomes.append(await store.commit([entry], [partial(hooked.append, number)], []))
            assert outcomes == [number != 10 for number in range(20)]
            assert hooked == [number for number in range(20) if number != 10]
            history = History()
            for stored, body, data in await store.read("SELECT hash, body, data FROM events"):
                history.add(stored.hex(), body, data)
            assert history.tree.size == store.size == 19
        finally:
            await store.close()

    run_async(scenario())


def test_a_lone_callers_failure_does_not_undo_the_next_writers_change(tmp_path):
    async def scenario():
        store = await Store.open(tmp_path / "store.db")
        await store.writer.executescript(f"{MIGRATIONS[0]}; CREATE TABLE notes (text)")

        def entry(data):
            return Entry(0, "call.allowed", (), "", "d", data)

        async def write():
            await store.begin()
            await store.run("INSERT INTO notes VALUES ('kept')")
            return await (await store.end(True, [entry(b"{}")], []))

        try:
            await store.run(
                """CREATE TRIGGER full BEFORE INSERT ON events WHEN length(new.data) = 4
                   BEGIN SELECT raise(ABORT, 'no room'); END"""
            )
            for _ in range(5):
                assert await store.append([entry(b"{}")], [], [])
            long = store.append([entry(b'"%b"' % (b"x" * 100_000))], [], [])
            writing = asyncio.create_task(write())  # It waits for its turn behind that commit.
            assert await long
            assert not await store.commit([entry(b"null")], [], [])
            told = await writing
            assert len(await store.read("SELECT * FROM notes")) == told
        finally:
            await store.close()

    run_async(scenario())


def test_a_decisions_events_are_found_on_both_sides_of_a_filing(tmp_path):
    async def log_and_find():
        for number in range(200):
            async with local.space.work(decision=f"d_{number % 7}") as work:
                work.emit("note.added", f"notes/{number}")
            rows = await local.space.log.of_decision(work.decision, 100)
            found = [decode(body).resource for body, _ in rows]
            assert found == [f"notes/{earlier}" for earlier in range(number % 7, number + 1, 7)]

    with LocalSpace(tmp_path / "home") as local:
        local.run(log_and_find)
