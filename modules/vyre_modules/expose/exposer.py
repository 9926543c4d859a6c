"""Runs what the stored names call for: tunnels, listening ports and certificates."""

import asyncio
from collections.abc import AsyncIterator, Coroutine
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial

from vyre_adapters import network
from vyre_adapters.certificates import Certificate, Drawer
from vyre_adapters.http import HttpClient
from vyre_adapters.public_ports import PublicPorts, Served, own_domain
from vyre_kernel.contract import (
    About,
    Chain,
    Event,
    Front,
    Gateway,
    Identity,
    ModuleWork,
    NotFound,
    Notifier,
    Passkeys,
    Principal,
    Row,
    Seal,
    Unavailable,
    Way,
    host_of,
    roles,
)
from vyre_modules.expose.keeping import Keeper
from vyre_modules.expose.manifest import NAMES, Exposure, module


@dataclass
class Path:
    """A tunnel, or a listening port."""

    task: asyncio.Task[None] = field(init=False)
    hurry: asyncio.Event | None = None  # Makes a tunnel try again at once.
    up: asyncio.Event = field(default_factory=asyncio.Event)
    error: str | None = None


@dataclass
class Entry:
    exposure: Exposure
    person: str
    added: int
    adopted: int | None
    paths: list[Path] = field(default_factory=list)
    dialled: list[network.Socket] = field(default_factory=list)

    @classmethod
    def of(cls, row: Row) -> "Entry":
        exposure = Exposure.model_validate_json(row["settings"])
        return cls(exposure, row["person"], row["added"], row["adopted"])


@dataclass
class Kept:
    """A name with a certificate: one of the app's, or a published site's."""

    entry: Entry
    keeper: Keeper
    task: asyncio.Task[None]


def admins(work: ModuleWork) -> list[Principal]:
    people = work.use(Identity).live("person")
    return [person for person in people if {roles.OWNER, roles.ADMIN} & set(person.roles)]


async def hosts_of(work: ModuleWork, person: str) -> set[str]:
    """Where the person has a passkey."""
    return {passkey["host"] for passkey in await work.use(Passkeys).of(work, person)}


class Exposer:
    def __init__(self, gateway: Gateway, http: HttpClient) -> None:
        self._gateway, self._front, self.http = gateway, gateway.use(Front), http
        self.ports = PublicPorts(self._front, gateway.use(Seal))
        self.entries: dict[str, Entry] = {}  # The oldest first.
        self.kept: dict[str, Kept] = {}
        self.changes: Notifier[bool] = Notifier()
        self.certifying = asyncio.Lock()  # Two at once could each make an account.
        self._listening: dict[int, Path] = {}
        self._sites: dict[str, str] = {}  # Addresses, by name.
        self._finding_sites = asyncio.Lock()

    def put(self, entry: Entry) -> None:
        exposure = entry.exposure
        old = self.entries.pop(exposure.name, None)
        self.entries[exposure.name] = entry
        if exposure.relay:
            entry.paths = [self._open_tunnel(entry)]
        else:
            entry.paths = [self._listen(port) for port in exposure.ports]
        self._settle(old)
        self._gateway.start(self.find_sites())

    def drop(self, name: str) -> None:
        self._settle(self.entries.pop(name))

    def retry(self) -> None:
        for port, path in self._listening.items():
            if path.task.done():
                path.error, path.task = None, self._gateway.start(self._accept(port, path))
        for entry in self.entries.values():
            for path in entry.paths:
                if path.hurry and path.error:
                    path.error = None
                    path.hurry.set()
        for kept in self.kept.values():
            kept.keeper.hurry()
        self._changed()

    async def find_sites(self) -> None:
        async with self._finding_sites:
            if entry := next(iter(self.entries.values()), None):
                with suppress(NotFound):  # A rule may hide them.
                    reply = await self._gateway.call(self._chain(entry), "publish.list", {})
                    live = [site for site in (reply.result or {}).get("sites", ()) if site["live"]]
                    urls = [(site["address"] or "").rstrip("/") for site in live]
                    self._sites = {host_of(url): url for url in urls if url.startswith("https:")}
                    self._settle()

    async def consider(self, work: ModuleWork, name: str) -> None:
        """Links move to a name once an owner or admin has shown that passkeys work there."""
        entry = self.entries.get(name)
        if not entry or entry.adopted or not entry.exposure.authority:
            return
        for person in admins(work):
            if name in await hosts_of(work, person.id):
                adopt = "UPDATE exposures SET adopted = ? WHERE name = ?"
                await work.db.execute(adopt, work.now, name)
                work.emit("address.adopted", NAMES, name=name)
                work.db.on_commit(partial(setattr, entry, "adopted", work.now))
                work.db.on_commit(self._settle)
                return

    def _settle(self, gone: Entry | None = None) -> None:
        """Brings everything else into line with `entries`."""
        if gone and gone.exposure.relay:
            gone.paths[0].task.cancel()
        ports = {port for entry in self.entries.values() for port in entry.exposure.ports}
        for port in self._listening.keys() - ports:
            self._listening.pop(port).task.cancel()
        public = [entry for entry in self.entries.values() if entry.exposure.authority]
        self._tell_the_front(public)
        self._keep_certificates(public)
        self._changed()

    def _tell_the_front(self, public: list[Entry]) -> None:
        adopted = [(entry.adopted, entry.exposure.url) for entry in public if entry.adopted]
        self._front.public = [entry.exposure.url for entry in public]
        self._front.url = max(adopted)[1] if adopted else self._front.configured
        places = dict.fromkeys(entry.exposure.place for entry in reversed(self.entries.values()))
        seal = self._gateway.use(Seal)
        self._front.entrances = [Way(host, port, own_domain(seal, host)) for host, port in places]

    def _keep_certificates(self, public: list[Entry]) -> None:
        """One for each public name, and for each site, which is reached as the newest name is."""
        wanted = {name: (public[-1], url) for name, url in self._sites.items()} if public else {}
        wanted |= {entry.exposure.name: (entry, entry.exposure.url) for entry in public}
        for name, kept in list(self.kept.items()):
            if name not in wanted or wanted[name][0] is not kept.entry:
                self.kept.pop(name).task.cancel()
            if name not in wanted:
                self.ports.withdraw(name)
        for name in wanted.keys() - self.kept.keys():
            self._keep(name, *wanted[name])

    def _changed(self) -> None:
        self.changes.publish(True)

    def _chain(self, entry: Entry) -> Chain:
        """Whoever signed for the name or, so that their leaving locks nobody out, who may now."""
        able = [person.id for person in admins(self._gateway.work(writable=False))]
        return Chain((entry.person if entry.person in able else able[0],))

    def _report(self, path: Path, error: str | None) -> None:
        path.error = error
        if error:
            path.up.clear()
        else:
            path.up.set()
        self._changed()

    def _listen(self, port: int) -> Path:
        if port not in self._listening:
            self._listening[port] = path = Path()
            path.task = self._gateway.start(self._accept(port, path))
        return self._listening[port]

    async def _accept(self, port: int, path: Path) -> None:
        try:
            await self.ports.listen(port, partial(self._report, path, None))
        except Unavailable as error:
            self._report(path, str(error))

    def _open_tunnel(self, entry: Entry) -> Path:
        exposure, path = entry.exposure, Path()

        async def dial() -> network.Socket:
            await self._call(entry, "expose.dial", exposure.name)
            return entry.dialled.pop()

        name = exposure.name if exposure.authority else None
        tunnel = self.ports.tunnel(name, exposure.place[0], dial, partial(self._report, path))
        path.hurry, path.task = tunnel.hurry, self._gateway.start(tunnel.run())
        return path

    def _call(self, entry: Entry, tool: str, name: str) -> Coroutine[object, object, object]:
        return self._gateway.call(self._chain(entry), tool, {"name": name})

    def _keep(self, name: str, entry: Entry, url: str) -> None:
        drawer = Drawer(self._gateway.use(About).home.keys, entry.exposure.authority or "")
        keeper = Keeper(name, drawer, self._changed)

        async def certify() -> None:
            for path in entry.paths:
                await path.up.wait()
            await self._call(entry, "expose.certify", name)

        async def serve(certificate: Certificate) -> None:
            self.ports.served[name] = Served(url, certificate.context, name != entry.exposure.name)
            async with self._gateway.work() as work:
                await self.consider(work, name)

        self.kept[name] = Kept(entry, keeper, self._gateway.start(keeper.run(certify, serve)))


@module.lifespan
async def _run(work: ModuleWork) -> AsyncIterator[Exposer]:
    async with HttpClient() as http:
        exposer = Exposer(work.use(Gateway), http)
        for row in await work.db.rows("SELECT * FROM exposures ORDER BY added"):
            exposer.put(Entry.of(row))
        try:
            yield exposer
        finally:
            await exposer.ports.close()


@module.on("passkey.added")
async def _passkey_added(work: ModuleWork, event: Event) -> None:
    exposer = work.use(Exposer)
    await exposer.consider(work, (event.data or {}).get("host", ""))
    exposer.changes.publish(True)


@module.on("site.published", "site.retired", "site.erased", "domain.changed")
async def _sites_changed(work: ModuleWork, event: Event) -> None:
    work.use(Gateway).start(work.use(Exposer).find_sites())
