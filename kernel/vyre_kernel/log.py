"""The log's Merkle tree, its checkpoints, and the head that is kept in `keys/`."""

import asyncio
from collections.abc import AsyncIterator, Iterable

import structlog

from vyre_kernel import faults, limits
from vyre_kernel.errors import CannotStart
from vyre_kernel.faults import StoreFault
from vyre_kernel.home import Home, Keyring, write_durably
from vyre_kernel.store import Row, Store
from vyre_kernel.transaction import Transaction, Work
from vyre_kernel.values import to_json
from vyre_proof import Unverified, events, exports, merkle
from vyre_proof.checkpoints import Checkpoint

_TILE = 256  # Subtrees of this many events and more are stored; smaller ones are worked out.
_PAGE = 2000
_BODY = "CAST(body AS TEXT)"
_TOOL = "coalesce(json_extract(CAST(data AS TEXT), '$.tool'), holds.tool)"
_WITH_HOLD = f"""events LEFT JOIN holds ON json_extract({_BODY}, '$.resource') GLOB 'holds/*'
                 AND json_extract({_BODY}, '$.type') != 'call.denied'
                 AND holds.id = substr(json_extract({_BODY}, '$.resource'), 7)"""


class Log:
    def __init__(self, home: Home, keyring: Keyring, store: Store) -> None:
        self.key = keyring.log_key
        self.epoch = "0"
        self.wording: dict[str, str] = {}  # By event type, as modules declare it.
        self._home, self._keyring, self._store = home, keyring, store
        self._tree = merkle.Frontier()
        self._new_leaves: list[bytes] = []
        self._new_tiles: list[tuple[int, bytes]] = []
        self._grew = asyncio.Event()
        self._anchored = 0
        self._anchoring = asyncio.Lock()
        self._timer: asyncio.Task[None] | None = None

    async def load(self) -> str | None:
        """Verifies the tail. Says why, if the database is not the history that the head names."""
        self.epoch = (await self._store.read("SELECT epoch FROM space"))[0][0]
        size = (await self._store.read("SELECT coalesce(max(seq), 0) FROM events"))[0][0]
        head = self.head()
        try:
            root = await self._replay(min(head.size, size) if head else size, size)
        except Unverified as fault:
            raise CannotStart(f"The log is damaged: {fault}. {faults.RESTORE}") from None
        if head is None:
            return f"The log's head, {self._home.head}, is missing or damaged."
        if size < head.size:
            return (
                f"The database is older than the log's head in keys/: it has {size} events and the"
                f" head has {head.size}, so it was rolled back and could repeat a send."
            )
        if root != head.root:
            return "The database holds another history than the log's head in keys/."
        self._anchored = head.size
        return None

    def follow(self) -> None:
        """From now on, keeps the tree and the head up with the store."""
        self._store.on_events = self._committed

    async def close(self) -> None:
        await self._store.append([], [])
        if self._timer:
            self._timer.cancel()
        await self.anchor()
        await self._store_tiles()

    def head(self) -> Checkpoint | None:
        return self._keyring.signed(self._home.head)

    def checkpoint(self) -> tuple[int, str]:
        """The log's size, and a signed note over all of it."""
        for leaf in self._new_leaves:
            self._tree.append(leaf)
            self._note_tile()
        self._new_leaves = []
        size = self._tree.size
        return size, self._keyring.sign(self.epoch, size, self._tree.root())

    async def anchor(self) -> None:
        """Returns once the head in `keys/` covers everything committed so far."""
        wanted = self._store.size
        async with self._anchoring:
            if self._anchored >= wanted:
                return
            size, note = self.checkpoint()
            try:
                await asyncio.to_thread(write_durably, self._home.head, note.encode())
            except OSError as error:
                why = faults.of_disk(error)
                raise StoreFault(f"The log's head cannot be written to keys/. {why}") from None
            self._anchored = size

    async def publish(self) -> tuple[int, str]:
        """A checkpoint to hand out. It is anchored first, so that nobody ever holds a fork."""
        size, note = self.checkpoint()
        await self.anchor()
        return size, note

    async def checkpoint_at(self, size: int) -> str:
        """The same, over the first `size` events."""
        await self.anchor()
        return self._keyring.sign(self.epoch, size, await self._subtree(0, size))

    async def consistency(self, old_size: int, size: int) -> list[bytes]:
        return [await self._subtree(*span) for span in merkle.consistency_spans(old_size, size)]

    async def inclusion(self, seq: int, size: int) -> list[bytes]:
        return [await self._subtree(*span) for span in merkle.inclusion_spans(seq - 1, size)]

    async def outline(self, after: int, last: int) -> list[Row]:
        """Events that are alike, together: `[type, chain, resource]`, tool, numbers and times."""
        alike = f"""SELECT json_extract({_BODY}, '$.type', '$.chain', '$.resource'), {_TOOL},
                    json_group_array(seq), json_group_array(json_extract({_BODY}, '$.time'))
                    FROM {_WITH_HOLD} WHERE seq > ? AND seq <= ? GROUP BY 1, 2"""
        return await self._store.read(alike, (after, last))

    async def pick(self, seqs: Iterable[int], most_bytes: int) -> list[Row]:
        """Each event's `body`, `data` unless longer, its `size`, `tool`, and hold's `title`."""
        picked = f"""SELECT body, iif(length(data) <= ?, data, NULL) AS data, length(data) AS size,
                     {_TOOL} AS tool, json_extract(CAST(content AS TEXT), '$.title') AS title
                     FROM {_WITH_HOLD} WHERE seq IN (SELECT value FROM json_each(?)) ORDER BY seq"""
        return await self._store.read(picked, (most_bytes, to_json(list(seqs)).decode()))

    async def after(self, seq: int, most: int) -> list[Row]:
        """The body and data of events, oldest first."""
        page = "SELECT body, data FROM events WHERE seq > ? ORDER BY seq LIMIT ?"
        return await self._store.read(page, (seq, most))

    async def of_decision(self, decision: str, most: int) -> list[Row]:
        """The body and data of a decision's events, oldest first."""
        page = f"""SELECT body, data FROM events WHERE seq IN (
                       SELECT seq FROM decisions WHERE id = ?1 UNION ALL
                       SELECT seq FROM events WHERE seq > (SELECT max(seq) / 64 * 64 FROM events)
                   ) AND json_extract({_BODY}, '$.decision') = ?1 ORDER BY seq LIMIT ?2"""
        return await self._store.read(page, (decision, most))

    async def changes(self, kind: str, before: int, about: Iterable[str]) -> list[Row]:
        """The body and data of principals' or grants' events of one type, oldest first.

        An event is about its resource, but `grant.added` is about the grant's subject.
        """
        found = f"""SELECT body, data FROM events INDEXED BY changes_of_access
                    WHERE instr(body, CAST('"type":"call.' AS BLOB)) = 0 AND (
                        instr(body, CAST('"grants/' AS BLOB))
                        OR instr(body, CAST('"principals/' AS BLOB))
                    ) AND json_extract({_BODY}, '$.type') = ? AND seq < ? AND iif(
                        json_extract({_BODY}, '$.type') = 'grant.added',
                        json_extract(CAST(data AS TEXT), '$.grant.subject'),
                        json_extract({_BODY}, '$.resource')
                    ) IN (SELECT value FROM json_each(?)) ORDER BY seq"""
        return await self._store.read(found, (kind, before, to_json(list(about)).decode()))

    async def grown_past(self, seq: int) -> int:
        """Waits until the log has more than `seq` events, and gives its size."""
        while self._store.size <= seq:
            self._grew.clear()
            await self._grew.wait()
        return self._store.size

    async def export(self) -> AsyncIterator[bytes]:
        size, note = await self.publish()
        async for rows in self._pages(0, size):
            yield b"".join([exports.event_line(*row) for row in rows])
        yield exports.checkpoint_line(note)

    async def erase(self, work: Work, first: int, last: int) -> None:
        """Erases the data of a run of events, and their calls' replies. The chain still holds."""
        await work.db.execute(
            f"""UPDATE replies SET result = CAST('{{"erased":true}}' AS BLOB) WHERE expires IN (
                SELECT json_extract({_BODY}, '$.time') + ? FROM events
                WHERE seq BETWEEN ? AND ?)""",
            *(limits.REPLY_LIFE, first, last),
        )
        await work.db.execute(
            "UPDATE events SET data = NULL WHERE seq BETWEEN ? AND ?", first, last
        )
        work.emit(events.ERASED, f"log/{first}-{last}")

    async def purge(self, *, rewrite: bool) -> None:
        """Removes what was erased from the database's files. Never call it with the writer held."""
        await asyncio.shield(self._store.purge(rewrite))
        for copy in self._home.upgrades.glob("*"):
            await asyncio.to_thread(copy.unlink, missing_ok=True)

    @property
    def size(self) -> int:
        return self._store.size

    async def _replay(self, mark: int, size: int) -> bytes:
        """Rebuilds the tree from the last stored subtree before `mark`. Gives its root there."""
        stored = "SELECT coalesce(max(size), 0) FROM tree WHERE size < ?"
        start = (await self._store.read(stored, (mark,)))[0][0]
        peaks = [await self._subtree(*span) for span in merkle.peak_spans(start)]
        before = await self._store.read("SELECT hash FROM events WHERE seq = ?", (start,))
        last = before[0][0] if before else events.NO_EVENT
        self._tree = merkle.Frontier(start, peaks)
        history, root = events.History(self._tree, last), merkle.EMPTY_ROOT
        async for rows in self._pages(start, size):
            for last, body, data in rows:
                history.add(last.hex(), body, data)
                self._note_tile()
                if self._tree.size == mark:
                    root = self._tree.root()
        self._store.size, self._store.last_hash = size, last
        return root

    async def _pages(self, after: int, size: int) -> AsyncIterator[list[Row]]:
        first_large = "SELECT min(seq) FROM events WHERE seq > ? AND seq <= ? AND length(data) > ?"
        # The casts keep a row that was edited into text readable, so that it is reported as bad.
        page = """SELECT CAST(hash AS BLOB), CAST(body AS BLOB), CAST(data AS BLOB) FROM events
                  WHERE seq > ? AND seq <= ? ORDER BY seq"""
        while after < size:
            # A page ends at its first large event, which bounds the memory that it takes.
            end = min(after + _PAGE, size)
            end = (await self._store.read(first_large, (after, end, 8 * limits.KIB)))[0][0] or end
            yield await self._store.read(page, (after, end))
            after = end

    async def _subtree(self, start: int, end: int) -> bytes:
        if end - start >= _TILE and end - start == end & -end:
            for row in await self._store.read("SELECT hash FROM tree WHERE size = ?", (end,)):
                return bytes(row[0])
        if end - start <= _TILE:
            leaves = "SELECT hash FROM events WHERE seq > ? AND seq <= ? ORDER BY seq"
            return merkle.root_of(row[0] for row in await self._store.read(leaves, (start, end)))
        middle = merkle.split(start, end)
        left, right = await self._subtree(start, middle), await self._subtree(middle, end)
        return merkle.node_hash(left, right)

    def _note_tile(self) -> None:
        if self._tree.size % _TILE == 0:
            self._new_tiles.append((self._tree.size, self._tree.peaks[-1]))

    def _committed(self, hashes: list[bytes]) -> None:
        self._new_leaves += hashes
        self._grew.set()
        if self._timer is None:
            self._timer = asyncio.create_task(self._catch_up())

    async def _catch_up(self) -> None:
        told = False
        while True:
            await asyncio.sleep(limits.HEAD_DELAY / limits.SECOND)
            try:
                await asyncio.shield(self.anchor())
                await self._store_tiles()
            except StoreFault as fault:
                if not told:
                    structlog.get_logger().error(str(fault))
                told = True
            except Exception:
                structlog.get_logger().exception("cannot write the log's head")
            if self._anchored >= self._store.size and not self._new_tiles:
                self._timer = None
                return

    async def _store_tiles(self) -> None:
        tiles, self._new_tiles = self._new_tiles, []
        if not tiles:
            return
        db = Transaction(self._store, self.anchor, writable=True)
        try:
            await db.insert_all("REPLACE INTO tree", tiles)
            await db.commit()
        finally:
            await db.rollback()
