"""The tools that people call: adding, watching and removing public names."""

from collections.abc import AsyncGenerator
from functools import partial
from typing import Annotated, Self

from pydantic import AfterValidator, Field, model_validator

from vyre_adapters.public_ports import server_id
from vyre_adapters.web_addresses import Address, Certificates, Endpoint, read_address, route_to
from vyre_kernel.contract import (
    Args,
    Call,
    Conflict,
    Content,
    Egress,
    Front,
    Host,
    Identity,
    Invalid,
    JsonObject,
    Kind,
    Limit,
    Need,
    NotFound,
    Seal,
    Stream,
    host_of,
    is_address,
)
from vyre_modules.expose.exposer import Entry, Exposer, Kept, Path, hosts_of
from vyre_modules.expose.manifest import MINE, MOST_NAMES, NAMES, Exposure, module

LETS_ENCRYPT = "https://acme-v02.api.letsencrypt.org/directory"


def _directory(text: str) -> str:
    if (address := read_address(text)).scheme != "https":
        raise ValueError("must start with https://")
    return address.url


Port = Annotated[int, Field(ge=1, le=65535)]


class NewName(Args):
    name: Host | None = None
    """The public host name. With a relay that gives out names, leave it out."""
    relay: Endpoint | None = None
    """The relay, as HOST or HOST:PORT. Without one, this machine listens itself."""
    port: Port = 443
    """Without a relay: where this machine listens for TLS."""
    http_port: Port = 80
    """Without a relay: where it listens for what comes to the public port 80."""
    public_port: Port = 443
    """Without a relay: the port in the address, which your router forwards to `port`."""
    certificate: bool = True
    """Without one, no browser is served, only joined devices, and `name` may be an address."""
    authority: Annotated[str, AfterValidator(_directory)] = LETS_ENCRYPT
    """The ACME directory of the certificate authority."""
    ca: Certificates | None = None
    """A root to trust for that directory, if it is your own."""
    private: bool = False
    """Whether the relay and the authority may be on a private network."""

    @model_validator(mode="after")
    def _fits(self) -> Self:
        if not (self.name or self.relay):
            raise ValueError("name: give the public host name, or a relay that gives out names")
        if self.relay and (self.port, self.http_port, self.public_port) != (443, 80, 443):
            raise ValueError("port: with a relay, this machine listens on none")
        if self.port == self.http_port:
            raise ValueError("http_port: must differ from port")
        return self


class Addition(Content, Exposure):
    pass


def _check_public(name: str) -> None:
    if is_address(name):
        raise Invalid("name: passkeys do not work on an IP address. Give a host name.")
    if "." not in name or name.endswith((".localhost", ".invalid")):
        raise Invalid("name: give a public host name, such as vyre.example.com")


async def _prepare(call: Call, args: NewName) -> Addition:
    relay = route_to(args.relay, args.private) if args.relay else None
    name = args.name or ""
    if relay and not name:
        name = f"{server_id(call.use(Seal), relay.host)}.{relay.host}"
    own_ports = [args.port, args.http_port] if args.certificate else [args.port]
    exposure = Exposure(
        name=name,
        url=Address("https", name, relay.port if relay else args.public_port, "").url,
        relay=args.relay,
        ports=[] if relay else own_ports,
        authority=args.authority if args.certificate else None,
        ca=args.ca,
    )
    channels = {exposure.channel("relay"): relay} if relay else {}
    if args.certificate:
        _check_public(name)
        authority = route_to(read_address(args.authority).endpoint, args.private)
        channels[exposure.channel("authority")] = authority
    _check_room(call, exposure)
    return Addition(title=f"Make Vyre reachable at {name}", channels=channels, **dict(exposure))


def _check_room(call: Call, new: Exposure) -> None:
    exposer = call.use(Exposer)
    if len({*exposer.entries, new.name}) > MOST_NAMES:
        raise Limit(f"Vyre may have {MOST_NAMES} public names. Remove one first.")
    if (old := exposer.entries.get(new.name)) and old.exposure.authority and not new.authority:
        raise Conflict(f"People may sign in at {new.name}. Remove it first.")
    for name, kept in exposer.kept.items():
        if name != kept.entry.exposure.name and f".{name}".endswith(f".{new.name}"):
            raise Conflict(f"name: the site {name} would get the app's cookies. Choose another.")


@module.tool(kind=Kind.ADMIN, resource=NAMES, prepare=_prepare, card="address")
async def add(call: Call, content: Addition) -> JsonObject:
    """Serve Vyre under a public name, or change how a name is reached. Others go on working."""
    exposure = Exposure(**{field: getattr(content, field) for field in Exposure.model_fields})
    _check_room(call, exposure)
    await _close_channels(call, exposure, keep=content.channels or {})
    (row,) = await call.db.execute(
        """INSERT INTO exposures VALUES (?1, ?2, ?3, ?4, NULL) ON CONFLICT (name)
           DO UPDATE SET settings = ?2, person = ?3, added = ?4 RETURNING *""",
        *(exposure.name, exposure.model_dump_json(), call.chain.person, call.now),
    )
    call.emit("address.added", NAMES, name=exposure.name, relay=exposure.relay)
    call.db.on_commit(partial(call.use(Exposer).put, Entry.of(row)))
    return {"name": exposure.name, "url": exposure.url}


async def _close_channels(call: Call, exposure: Exposure, keep: JsonObject) -> None:
    for channel in map(exposure.channel, ("relay", "authority")):
        if channel not in keep:
            await call.use(Egress).close_channel(call, channel)


class OneName(Args):
    name: Host


class Removal(Content, OneName):
    locks_out: list[str]


async def _lacking(call: Call, hosts: set[str]) -> dict[str, str]:
    """The people who have a passkey for none of these, and their names."""
    people = call.use(Identity).live("person")
    return {one.id: one.name for one in people if not hosts & await hosts_of(call, one.id)}


async def _prepare_removal(call: Call, args: OneName) -> Removal:
    front, entry = call.use(Front), call.use(Exposer).entries.get(args.name)
    if entry is None:
        raise NotFound("no such name")
    others = [*(url for url in front.public if url != entry.exposure.url), front.configured]
    already = await _lacking(call, set(map(host_of, front.addresses)))
    then = await _lacking(call, set(map(host_of, others)))
    if call.chain.person in then:
        raise Conflict(f"That would lock you out. First add a passkey for {' or '.join(others)}.")
    locked = [name for person, name in then.items() if person not in already]
    return Removal(title=f"Stop serving {args.name}", name=args.name, locks_out=locked)


@module.tool(kind=Kind.ADMIN, resource=NAMES, prepare=_prepare_removal, card="address")
async def remove(call: Call, content: Removal) -> JsonObject:
    """Stop serving a public name. The request says who has no passkey for any other."""
    exposer, now = call.use(Exposer), await _prepare_removal(call, content)
    if set(now.locks_out) - set(content.locks_out):
        raise Conflict("More people would now be locked out than you signed for. Ask again.")
    await call.db.execute("DELETE FROM exposures WHERE name = ?", content.name)
    await _close_channels(call, exposer.entries[content.name].exposure, keep={})
    call.emit("address.removed", NAMES, name=content.name)
    call.db.on_commit(partial(exposer.drop, content.name))
    return {}


def _condition(paths: list[Path], kept: Kept | None) -> JsonObject:
    """`ready` may come with an error: a renewal that failed while the certificate is good."""
    errors = [*(path.error for path in paths), kept and kept.keeper.error]
    error = next(filter(None, errors), None)
    ready = all(path.up.is_set() for path in paths) and (not kept or kept.keeper.valid)
    state = "ready" if ready else "failed" if error else "starting"
    certificate = kept.keeper.view() if kept else {"expires": None, "caa": None}
    return {"state": state, "error": error, **certificate}


@module.tool(name="expose.list", kind=Kind.READ, resource=NAMES, person_only=True)
async def list_(call: Call, args: Args) -> JsonObject:
    """List the public names of the app and of its sites, each with its state."""
    exposer, front, names = call.use(Exposer), call.use(Front), []
    for name, entry in list(exposer.entries.items()):
        lacking = await _lacking(call, {name}) if entry.exposure.authority else {}
        names.append(
            entry.exposure.model_dump(exclude={"ca"})
            | _condition(entry.paths, exposer.kept.get(name))
            | {"without_passkey": list(lacking.values())}
        )
    sites = [
        {"name": name, **_condition(kept.entry.paths, kept)}
        for name, kept in sorted(exposer.kept.items())
        if name not in exposer.entries
    ]
    return {"url": front.url, "local": front.configured, "names": names, "sites": sites}


@module.tool(kind=Kind.READ, resource=NAMES, person_only=True)
async def watch(call: Call, args: Args) -> Stream:
    """Tell each time that `expose.list` has changed, and once at the start."""

    async def changes() -> AsyncGenerator[tuple[Need | None, JsonObject], None]:
        with call.use(Exposer).changes.listen() as queue:
            yield None, {}
            while await queue.get():
                yield Need(Kind.READ, NAMES), {}

    return Stream(changes())


@module.tool(kind=Kind.WRITE, resource=NAMES, person_only=True)
async def retry(call: Call, args: Args) -> JsonObject:
    """Try again now whatever has failed: a relay, a port or a certificate."""
    call.db.on_commit(call.use(Exposer).retry)
    return {}


class OneRelay(Args):
    relay: Endpoint


@module.tool(name="expose.id", kind=Kind.READ, resource=NAMES, person_only=True)
async def id_(call: Call, args: OneRelay) -> JsonObject:
    """Give the id by which a relay knows this server, for its operator's list. It is no secret."""
    return {"id": server_id(call.use(Seal), route_to(args.relay, private=False).host)}


@module.tool(kind=Kind.READ, resource=MINE, person_only=True)
async def mine(call: Call, args: Args) -> JsonObject:
    """Give the newest public address that has a certificate, and whether you have its passkey."""
    exposer = call.use(Exposer)
    for name, entry in reversed(list(exposer.entries.items())):
        if (kept := exposer.kept.get(name)) and kept.keeper.valid:
            passkey = name in await hosts_of(call, call.chain.person)
            return {"url": entry.exposure.url, "passkey": passkey}
    return {"url": None, "passkey": False}
