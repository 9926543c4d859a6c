"""Projects and workspaces, in the store and in memory.

Tools read them from memory, since a statement would hold the writer while git runs.
"""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from functools import partial
from pathlib import Path
from typing import Generic, TypeVar
from weakref import WeakValueDictionary

import msgspec

from vyre_adapters.git.program import Git
from vyre_adapters.http import lasting_client
from vyre_adapters.sandbox import Sandbox, erase_folder
from vyre_kernel.contract import (
    About,
    Call,
    Gateway,
    Identity,
    ModuleWork,
    NotFound,
    Work,
    new_id,
    to_json,
)
from vyre_modules.projects.manifest import module


class Origin(msgspec.Struct, frozen=True):
    url: str
    username: str
    token: str | None  # A placeholder.
    ca: str | None
    private: bool


class Project(msgspec.Struct, frozen=True):
    id: str
    name: str
    created: int
    description: str = ""
    hosts: dict[str, str | None] = {}  # Each approved host, with the authority that it must show.
    remote: Origin | None = None
    fetched: int | None = None
    cloning: bool = False  # Until its first fetch succeeds.

    @property
    def resource(self) -> str:
        return f"projects/{self.id}"

    def channel(self, to: str) -> str:
        return f"{self.resource}/channels/{to}"


class Workspace(msgspec.Struct, frozen=True):
    id: str
    name: str
    owner: str
    project: str | None
    created: int
    readers: list[str] = []
    writers: list[str] = []
    sessions: list[str] = []
    kept: bool = False  # Its job is over, and it stays for work that is nowhere else.

    @property
    def resource(self) -> str:
        return f"workspaces/{self.id}"


R = TypeVar("R", Project, Workspace)


class Table(Generic[R]):
    def __init__(self, name: str, shape: type[R], root: Path) -> None:
        self._name, self._root = name, root / name
        self._decoder: msgspec.json.Decoder[R] = msgspec.json.Decoder(shape)
        self.by_id: dict[str, R] = {}

    async def load(self, work: Work) -> None:
        for key, body in await work.db.rows(f"SELECT id, body FROM {self._name}"):
            self.by_id[key] = self._decoder.decode(body)

    def get(self, key: str) -> R:
        if (record := self.by_id.get(key)) is None:
            raise NotFound(f"no such item among {self._name}")
        return record

    def folder(self, key: str) -> Path:
        return self._root / key

    async def all(self, work: Work) -> list[R]:
        """As the transaction sees them."""
        rows = await work.db.rows(f"SELECT body FROM {self._name}")
        return [self._decoder.decode(body) for (body,) in rows]

    async def put(self, work: Work, record: R) -> R:
        await work.db.execute(
            f"REPLACE INTO {self._name} VALUES (?, ?)", record.id, to_json(record)
        )
        work.db.on_commit(partial(self.by_id.__setitem__, record.id, record))
        return record

    async def change(self, work: Work, key: str, fields: Callable[[R], dict[str, object]]) -> R:
        """`fields` is given the record as it stands once the writer is held."""
        if (row := await work.db.row(f"SELECT body FROM {self._name} WHERE id = ?", key)) is None:
            raise NotFound(f"no such item among {self._name}")
        record = self._decoder.decode(row[0])
        return await self.put(work, msgspec.structs.replace(record, **fields(record)))

    async def drop(self, call: Call, key: str) -> None:
        await call.db.execute(f"DELETE FROM {self._name} WHERE id = ?", key)
        call.db.on_commit(partial(self.by_id.pop, key, None))
        call.db.on_commit(partial(discard, call, self.folder(key)))


class Directory:
    def __init__(self, home: Path, data: Path) -> None:
        self.home, self.scratch = home, data / "scratch"
        self.projects = Table("projects", Project, data)
        self.workspaces = Table("workspaces", Workspace, data)
        self.fetch_errors: dict[str, str] = {}
        self.commands = 0
        self._locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    def lock(self, key: str) -> asyncio.Lock:
        """Take a workspace's before its project's."""
        return self._locks.setdefault(key, asyncio.Lock())


@module.lifespan
async def load(work: ModuleWork) -> AsyncIterator[Directory]:
    home = work.use(About).home
    directory = Directory(home.root, home.data)
    await directory.projects.load(work)
    await directory.workspaces.load(work)
    directory.scratch.mkdir(exist_ok=True)
    for leftover in directory.scratch.iterdir():
        work.use(Gateway).start(erase_folder(leftover, home.root))
    yield directory


module.lifespan(lasting_client)


def git_for(call: Call) -> Git:
    """Git with nothing mounted, in the name of the call's person."""
    name = call.use(Identity).principals[call.chain.person].name
    usable = any(letter.isalnum() for letter in name)  # Git refuses a name of punctuation alone.
    return Git(Sandbox(vyre_home=call.use(Directory).home), name if usable else "Vyre")


@asynccontextmanager
async def scratch(call: Call) -> AsyncIterator[Path]:
    """An empty folder on disk, for the length of the block."""
    folder = call.use(Directory).scratch / new_id("")
    folder.mkdir()
    try:
        yield folder
    finally:
        await erase_folder(folder, call.use(Directory).home)


def discard(call: Call, folder: Path) -> None:
    """Moves a folder out of the way at once, and erases it in the background."""
    if folder.exists():
        aside = folder.rename(call.use(Directory).scratch / new_id(""))
        call.use(Gateway).start(erase_folder(aside, call.use(Directory).home))
