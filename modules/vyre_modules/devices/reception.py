"""The caller check for devices: who is on a connection, what it is for, and when it is cut."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from hmac import compare_digest

import msgspec
from starlette.responses import JSONResponse
from starlette.types import Receive, Scope, Send

from vyre_adapters.devices import http, messages
from vyre_adapters.devices.certificates import ServerKey, pin_of
from vyre_adapters.devices.fleet import Fleet, Present
from vyre_adapters.devices.line import Line
from vyre_adapters.devices.uplink import TurnedAway
from vyre_kernel.contract import (
    About,
    Access,
    Chain,
    Front,
    Gateway,
    Identity,
    Limit,
    NotFound,
    Principal,
    Unauthenticated,
    VyreError,
    fingerprint,
    from_json,
    limits,
)
from vyre_modules.devices.manifest import computers_of

CONNECTIONS = 1000  # For each device.
_HELLO_SECONDS = 15
_STRANGER_BYTES = 4 * limits.KIB
_REVOKED = (
    "The server does not know this computer: it was revoked, or the server was restored or"
    " recovered. Run `vyre leave`, and join with a new code."
)


@dataclass
class Visit:
    device: Principal
    agent_keys: set[str] = field(default_factory=set)


class Reception:
    def __init__(self, gateway: Gateway, key: ServerKey, fleet: Fleet) -> None:
        self._gateway, self._key, self._fleet = gateway, key, fleet
        self._identity = gateway.use(Identity)
        self._visits: dict[str, dict[Line, Visit]] = {}  # By device.
        self._wrong_codes = limits.RateLimit(limits.FAILED_SIGN_INS_PER_MINUTE, "wrong codes")

    def arrive(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._gateway.start(self._serve(Line(reader, writer)))

    async def guard(self) -> None:
        """Whenever any power is taken away, cuts what no longer stands."""
        while True:
            with self._gateway.use(Access).narrowed.listen() as narrowings:
                heard = False
                while await narrowings.get():
                    heard = True
                    self._cut_fallen()
            if not heard:  # The daemon is stopping. Otherwise this only fell behind.
                return
            self._cut_fallen()

    def _cut_fallen(self) -> None:
        now = self._gateway.now()
        standing = {computer.id for computer in computers_of(self._gateway.work(), None)}
        for lease in self._fleet.leases():
            if lease.terms.device not in standing:
                lease.end()
        for device, visits in self._visits.items():
            for line, visit in visits.items():
                proofs = (self._identity.check(key, "bearer", now) for key in visit.agent_keys)
                if device not in standing or not all(proofs):
                    line.cut()

    async def _serve(self, line: Line) -> None:
        with line, suppress(OSError, msgspec.DecodeError):
            try:
                await self._greet(line)
            except VyreError as error:
                why = error.why if isinstance(error, TurnedAway) else "other"
                line.send(messages.Refusal(why, str(error)))

    async def _greet(self, line: Line) -> None:
        tls = line.writer.get_extra_info("ssl_object")
        shown = tls and tls.getpeercert(binary_form=True)
        async with asyncio.timeout(_HELLO_SECONDS):
            hello = await line.receive(messages.Hello, limits.MIB if shown else _STRANGER_BYTES)
        if hello.version != messages.VERSION:
            older = "this computer" if hello.version < messages.VERSION else "the server"
            raise TurnedAway(
                "version",
                f"This computer speaks version {hello.version} of Vyre's protocol, and the server"
                f" version {messages.VERSION}. Upgrade Vyre on {older}.",
            )
        purpose = msgspec.json.decode(hello.purpose, type=messages.Purpose)
        if isinstance(purpose, messages.Joining):
            return await self._join(line, purpose)
        device = self._known(pin_of(shown or b""))
        visits = self._visits.setdefault(device.id, {})
        if len(visits) >= CONNECTIONS:
            raise Limit(f"A computer may have {CONNECTIONS:,} connections open.")
        visits[line] = visit = Visit(device)
        try:
            if isinstance(purpose, messages.Leased):
                await self._leased(line, device, purpose)
            elif isinstance(purpose, messages.Presence):
                await self._attend(line, device, purpose)
            else:
                line.send(messages.Welcome())
                await http.serve(line, partial(self._answer, visit))
        finally:
            del visits[line]

    def _known(self, pin: str) -> Principal:
        work = self._gateway.work()
        for computer in computers_of(work, None):
            if computer.details["pin"] == pin:
                self._identity.used[computer.id] = work.now
                return computer
        raise TurnedAway("revoked", _REVOKED)

    async def _join(self, line: Line, asking: messages.Joining) -> None:
        work, code = self._gateway.work(writable=False), fingerprint(asking.secret)
        try:
            row = await work.db.row("SELECT chain FROM device_codes WHERE sha256 = ?", code)
            if row is None:
                self._wrong_codes.take("", work.now)
                raise NotFound("no such code")
            applicant = {"name": asking.name, "public_key": asking.public_key.hex()}
            applicant |= {"code": code, "token": asking.token}
            chain = Chain(tuple(from_json(row["chain"])))
            reply = await self._gateway.call(chain, "devices.admit", applicant)
        except NotFound:
            wrong = "That code is wrong, or was not approved. Make one with `vyre devices add`."
            raise TurnedAway("code", wrong) from None
        line.send(messages.Welcome())
        line.send(msgspec.convert(reply.result, messages.Joined))

    async def _attend(self, line: Line, device: Principal, presence: messages.Presence) -> None:
        line.send(messages.Welcome())
        if earlier := self._fleet.present.get(device.id):
            earlier.line.cut()
        problem = presence.problem and presence.problem[:500]
        self._fleet.present[device.id] = present = Present(line, problem)
        try:
            for session in presence.sessions:
                if await asyncio.to_thread(self._fleet.last_ran_on, session) != device.id:
                    line.send(messages.Erase(session))
            while True:
                async with asyncio.timeout(2 * messages.PING_SECONDS):
                    ping = await line.receive(messages.Ping, limits.KIB)
                    line.send(await self._pong(device, ping))
                    await line.writer.drain()
        finally:
            if self._fleet.present.get(device.id) is present:
                del self._fleet.present[device.id]

    async def _pong(self, device: Principal, ping: messages.Ping) -> messages.Pong:
        if ping.since is not None:
            with suppress(VyreError):
                asked = self._gateway.call(device.chain, "log.checkpoint", {"since": ping.since})
                return messages.Pong((await asked).result)
        return messages.Pong()

    async def _leased(self, line: Line, device: Principal, asked: messages.Leased) -> None:
        if not await self._consented(device):
            for stale in self._fleet.leases(device.id):  # Begun just as consent ended.
                stale.end()
        lease = self._fleet.lease(asked.session)
        if lease is None or (lease.terms.device, lease.terms.fence) != (device.id, asked.fence):
            if asked.part != "lease":  # A warden asks once more whenever its lease has ended.
                async with self._gateway.work(device.chain) as work:
                    facts = {"name": device.name, **msgspec.structs.asdict(asked)}
                    work.emit("computer.fenced", f"principals/{device.id}", **facts)
            raise TurnedAway("fenced", f"Lease {asked.fence} of this session has ended.")
        line.send(messages.Welcome())
        await lease.serve(asked.part, line, self._key.workspace_key(device.id, asked.session))

    async def _consented(self, device: Principal) -> bool:
        allowed = "SELECT 1 FROM device_settings WHERE chats"
        by_space = await self._gateway.work(writable=False).db.row(allowed)
        return bool(by_space and self._identity.principals[device.id].details["chats"])

    async def _answer(self, visit: Visit, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            if scope["path"] == "/v1/health":
                about = self._gateway.use(About)
                await JSONResponse({"space": about.space, "url": about.url})(scope, receive, send)
                return
            chain = self._chain(visit, dict(scope["headers"]))
        except Unauthenticated as error:
            await JSONResponse({"error": error.describe()}, error.status)(scope, receive, send)
        else:
            await self._gateway.use(Front).serve_as(chain, scope, receive, send)

    def _chain(self, visit: Visit, headers: dict[bytes, bytes]) -> Chain:
        """Any program on the computer can reach its port, so each request shows a key too."""
        scheme, _, token = headers.get(b"authorization", b"").decode("latin-1").partition(" ")
        device, token = self._identity.principals[visit.device.id], token.strip()
        if b"origin" in headers or scheme.lower() != "bearer":
            url = self._gateway.use(About).url
            raise Unauthenticated(f"Send `Authorization: Bearer KEY`. The app is at {url}")
        if compare_digest(fingerprint(token), device.details["token"]):
            return device.chain
        agent = self._identity.check(token, "bearer", self._gateway.now())
        if agent is None or not agent.delegated or agent.person != device.person:
            raise Unauthenticated("This key is wrong, has been revoked, or is another person's.")
        visit.agent_keys.add(token)
        return Chain((device.id, *agent.links))
