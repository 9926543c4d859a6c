import asyncio
import threading

import pytest

from tests.harness.browser import run_async
from vyre_kernel.store import Store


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
