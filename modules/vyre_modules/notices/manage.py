"""Adding, listing and removing a person's notices."""

from vyre_adapters.web_push import Sender
from vyre_kernel.contract import (
    About,
    Args,
    Call,
    Content,
    Egress,
    Event,
    Jobs,
    JsonObject,
    Kind,
    Limit,
    ModuleWork,
    Seal,
    Vault,
    iso_time,
    limits,
    new_id,
    to_json,
)
from vyre_modules.notices.kinds import KINDS, SECRET, NewNotice
from vyre_modules.notices.manifest import OWN, OneNotice, module, notices_of, own_notice

MOST_NOTICES = 5  # For each person.


class Notice(Content):
    id: str
    kind: str
    to: str
    words: str
    wait_seconds: int
    quiet_minutes: int
    settings: JsonObject
    sealed_value: str | None = None


async def _prepare(call: Call, args: NewNotice) -> Notice:
    way, notice = await KINDS[args.kind].prepare(call, args), new_id("n_")
    if way.secret:
        call.use(Vault).check(f"{notice}/{SECRET}", way.secret, "url")
    own = {f"{notice}/{SECRET}": None} if way.secret else {}
    route = way.route.model_copy(update={"secrets": {**way.route.secrets, **own}})
    return Notice(
        title=f"Tell me at {way.to} when something needs me",
        channels={f"notices/{notice}": route},
        id=notice,
        kind=args.kind,
        to=way.to,
        words=f"Something needs you in Vyre: {call.use(About).url}/",
        wait_seconds=args.wait_seconds,
        quiet_minutes=args.quiet_minutes,
        settings=way.settings,
        sealed_value=(await call.attach(way.secret.encode())).id if way.secret else None,
    )


@module.tool(kind=Kind.ADMIN, resource=OWN, prepare=_prepare, card="notice")
async def add(call: Call, content: Notice) -> JsonObject:
    """Be told by push, mail, Slack or webhook that something needs you. It never says what."""
    if len(await notices_of(call, call.chain.person)) >= MOST_NOTICES:
        raise Limit(f"A person may have {MOST_NOTICES} notices. Remove one first.")
    if content.sealed_value and content.channels:
        value = (await call.attachment(content.sealed_value)).decode()
        hosts = [route.host for route in content.channels.values()]
        await call.use(Vault).put(call, f"{content.id}/{SECRET}", value, hosts, None)
    await call.db.execute(
        "INSERT INTO notices VALUES (?, ?, ?, ?, ?, ?, ?, ?, 0, NULL, NULL)",
        *(content.id, call.chain.person, content.kind, content.to, content.words),
        to_json(content.settings),
        *(content.wait_seconds * limits.SECOND, content.quiet_minutes * limits.MINUTE),
    )
    call.emit("notice.added", f"notices/{content.id}", kind=content.kind)
    return {"id": content.id}


@module.tool(kind=Kind.READ, resource=OWN, person_only=True)
async def list_(call: Call, args: Args) -> JsonObject:
    """List your notices, each with its last try, and give the key to subscribe to Web Push with."""
    return {
        "push_key": Sender(call.use(Seal), call.use(About).url).public_key,
        "notices": [
            {
                "id": row["id"],
                "kind": row["kind"],
                "to": row["target"],
                "wait_seconds": row["wait"] // limits.SECOND,
                "quiet_minutes": row["quiet"] // limits.MINUTE,
                "last_tried": iso_time(row["sent"]),
                "error": row["error"],
            }
            for row in await notices_of(call, call.chain.person)
        ],
    }


@module.tool(kind=Kind.WRITE, resource=OWN, person_only=True)
async def remove(call: Call, args: OneNotice) -> JsonObject:
    """Stop one of your notices."""
    await _erase(call, (await own_notice(call, args.id))["id"])
    return {}


async def _erase(work: ModuleWork, notice: str) -> None:
    await work.db.execute("DELETE FROM notices WHERE id = ?", notice)
    await work.use(Jobs).cancel(work, notice)
    await work.use(Egress).close_channel(work, f"notices/{notice}")
    await work.use(Vault).remove_own(work, notice)
    work.emit("notice.removed", f"notices/{notice}")


@module.on("person.revoked")
async def forget_whoever_left(work: ModuleWork, event: Event) -> None:
    for row in await notices_of(work, event.resource.removeprefix("principals/")):
        await _erase(work, row["id"])
