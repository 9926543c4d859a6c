"""People, devices and agents, and the credentials that stand for them."""

from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from hashlib import sha256
from typing import Literal, NamedTuple

from vyre_kernel.access import Access
from vyre_kernel.chain import Chain
from vyre_kernel.errors import Conflict, Limit
from vyre_kernel.limits import AGENTS
from vyre_kernel.store import Row, Store
from vyre_kernel.transaction import Work
from vyre_kernel.values import JsonObject, from_json, to_json

CredentialKind = Literal["bearer", "cookie", "refresh"]


class Principal(NamedTuple):
    id: str  # Its link: "KIND:ID".
    name: str
    person: str | None  # Whom a device or an agent belongs to.
    roles: tuple[str, ...]
    details: JsonObject
    created: int
    revoked: int | None = None

    @property
    def kind(self) -> str:
        return self.id.partition(":")[0]

    @property
    def chain(self) -> Chain:
        if self.person is None:
            return Chain((self.id,))
        return Chain((self.id, self.person) if self.kind == "device" else (self.person, self.id))

    def answers_to(self, given: str) -> bool:
        """Whether that is its id, or its name in any case."""
        return given == self.id or given.casefold() == self.name.casefold()


class _Credential(NamedTuple):
    kind: str
    principal: str
    chain: Chain
    expires: int | None


def fingerprint(token: str) -> str:
    return sha256(token.encode()).hexdigest()


def _principal(row: Row) -> Principal:
    roles, details = tuple(from_json(row["roles"])), from_json(row["details"])
    return Principal(
        row["id"], row["name"], row["person"], roles, details, row["created"], row["revoked"]
    )


class Identity:
    def __init__(self, access: Access) -> None:
        self._access = access
        self.principals: dict[str, Principal] = {}  # Revoked ones too: history names them.
        self._credentials: dict[str, _Credential] = {}
        self.used: dict[str, int] = {}  # When each device or agent last showed its credential.
        self.on_revoke: list[Callable[[Work, str], Awaitable[None]]] = []

    async def load(self, store: Store) -> None:
        for row in await store.read("SELECT * FROM principals"):
            self._remember(row)
        for row in await store.read("SELECT * FROM credentials WHERE revoked IS NULL"):
            self._accept(row["sha256"], row["kind"], row["principal"], row["expires"])

    def check(self, token: str, kind: CredentialKind, now: int) -> Chain | None:
        """The chain that a credential proves. Nothing else builds a caller's chain."""
        found = self._credentials.get(fingerprint(token))
        if found is None or found.kind != kind or (found.expires and found.expires <= now):
            return None
        self.used[found.principal] = now
        return found.chain

    def standing(self, chain: Chain) -> Callable[[int], bool]:
        """Says later, given the time, whether a credential that now proves `chain` still does."""
        proofs = [hashed for hashed, found in self._credentials.items() if found.chain == chain]

        def stands(now: int) -> bool:
            left = filter(None, map(self._credentials.get, proofs))
            return not proofs or any(not one.expires or now < one.expires for one in left)

        return stands

    def live(self, kind: str, person: str | None = None) -> list[Principal]:
        return [
            principal
            for principal in self.principals.values()
            if principal.kind == kind
            and not principal.revoked
            and person in (None, principal.person)
        ]

    async def stored(self, work: Work, kind: str) -> dict[str, Principal]:
        """The live ones as this transaction sees them. Memory may be a commit behind."""
        live = "SELECT * FROM principals WHERE kind = ? AND revoked IS NULL"
        return {row["id"]: _principal(row) for row in await work.db.rows(live, kind)}

    def describe(self, links: Sequence[str]) -> list[dict[str, str]]:
        """Links, with the names that people know them by."""
        described = []
        for link in links:
            kind, _, name = link.partition(":")
            known = self.principals.get(link)
            described.append({"id": link, "kind": kind, "name": known.name if known else name})
        return described

    async def save(self, work: Work, principal: Principal) -> None:
        """Adds a principal, or changes its name, roles or details."""
        (row,) = await work.db.execute(
            """INSERT INTO principals VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, NULL) ON CONFLICT (id)
               DO UPDATE SET name = ?3, roles = ?5, details = ?6 RETURNING *""",
            *(principal.id, principal.kind, principal.name, principal.person),
            *(to_json(principal.roles).decode(), to_json(principal.details).decode()),
            principal.created,
        )
        known = principal.id in self.principals
        if principal.kind == "agent" and not known:
            theirs = """SELECT count(*) FROM principals
                        WHERE kind = 'agent' AND person = ? AND revoked IS NULL"""
            if (await work.db.rows(theirs, principal.person))[0][0] > AGENTS:
                raise Limit(f"A person has at most {AGENTS} agents and keys. Remove one.")
        event = f"{principal.kind}.{'changed' if known else 'added'}"
        work.emit(event, f"principals/{principal.id}", name=principal.name, roles=principal.roles)
        work.db.on_commit(partial(self._remember, row))
        if known:
            self._access.narrow(work)

    async def add_credential(
        self, work: Work, principal: str, hashed: str, kind: CredentialKind, expires: int | None
    ) -> None:
        added = await work.db.execute(
            "INSERT OR IGNORE INTO credentials VALUES (?, ?, ?, ?, NULL) RETURNING 1",
            *(hashed, kind, principal, expires),
        )
        if not added:
            raise Conflict("sha256: that key has been used before. Make a new one.")
        work.db.on_commit(partial(self._accept, hashed, kind, principal, expires))

    async def end_credentials(self, work: Work, principal: str) -> None:
        ended = await work.db.execute(
            """UPDATE credentials SET revoked = ? WHERE principal = ? AND revoked IS NULL
               RETURNING sha256""",
            *(work.now, principal),
        )
        for (hashed,) in ended:
            work.db.on_commit(partial(self._credentials.pop, hashed, None))
        self._access.narrow(work)

    async def stands(self, work: Work, hashed: str) -> bool:
        """Whether a credential is unrevoked, as this transaction sees it."""
        standing = "SELECT 1 FROM credentials WHERE sha256 = ? AND revoked IS NULL"
        return await work.db.row(standing, hashed) is not None

    async def forget_credentials(self, work: Work, hashes: Sequence[str]) -> None:
        """For short-lived ones, which would otherwise pile up."""
        for hashed in hashes:
            await work.db.execute("DELETE FROM credentials WHERE sha256 = ?", hashed)
            work.db.on_commit(partial(self._credentials.pop, hashed, None))

    async def revoke(self, work: Work, link: str) -> None:
        """Ends a principal and all that belong to it, with their credentials, grants and holds."""
        ended = await work.db.execute(
            """UPDATE principals SET revoked = ?1 WHERE ?2 IN (id, person) AND revoked IS NULL
               RETURNING *""",
            *(work.now, link),
        )
        for row in ended:
            work.emit(f"{row['kind']}.revoked", f"principals/{row['id']}", name=row["name"])
            work.db.on_commit(partial(self._remember, row))
            await self.end_credentials(work, row["id"])
            await self._access.revoke_subject(work, row["id"])
            for consequence in self.on_revoke:
                await consequence(work, row["id"])

    def _remember(self, row: Row) -> None:
        self.principals[row["id"]] = principal = _principal(row)
        if row["revoked"]:
            self._access.policy.dismiss(row["id"])
        else:
            self._access.policy.admit(row["id"], *principal.roles)

    def _accept(self, hashed: str, kind: str, principal: str, expires: int | None) -> None:
        chain = self.principals[principal].chain
        self._credentials[hashed] = _Credential(kind, principal, chain, expires)
