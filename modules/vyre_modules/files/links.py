"""Share links. Each is a principal under its creator, which may fetch one version until it ends."""

from base64 import urlsafe_b64encode
from collections.abc import Sequence
from typing import Annotated

from pydantic import Field
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response

from vyre_kernel.contract import (
    About,
    Access,
    Args,
    Call,
    Conflict,
    Content,
    Download,
    Gateway,
    Grant,
    Id,
    Identity,
    Invalid,
    JsonObject,
    Kind,
    Need,
    NotFound,
    Principal,
    Row,
    Seal,
    Work,
    fingerprint,
    iso_time,
    limits,
    new_id,
)
from vyre_modules.files import contents, previews, tree
from vyre_modules.files.manifest import LINK_DAYS, module
from vyre_modules.files.tree import Item, Versioned, the_item

_ACTIONS = (Kind.READ, Kind.SEND)  # So a link ends when its creator may no longer send the file.
_GONE = "This link has expired or been withdrawn. Ask whoever sent it for a new one."


class NewLink(Versioned):
    days: Annotated[int, Field(ge=1, le=LINK_DAYS)] = 7
    """How long it works, from its approval."""
    reason: Annotated[str, Field(max_length=2000)] = ""
    """Who it is for, and why. The approver reads this."""


class Linking(Content):
    file: str
    name: str
    version: int
    size: int
    sha256: str
    days: int
    reason: str


def _token(call: Call, link: str) -> str:
    """Worked out when it is needed, so that neither the database nor the log has it."""
    return urlsafe_b64encode(call.use(Seal).mac("file link", link.encode())[:24]).decode()


async def _sendable(call: Call, place: str, number: int | None) -> tuple[Row, Row]:
    item = await tree.held(call, place)
    tree.refuse_binned(item)
    version = await tree.version_of(call, item, number)
    contents.refuse_sealed(item, version)
    return item, version


async def _prepare(call: Call, args: NewLink) -> Linking:
    item, version = await _sendable(call, args.id, args.version)
    async for _ in await contents.guarded(call, item, version):
        pass
    return Linking(
        title=f"Share {item['name']} by link",
        file=item["id"],
        name=item["name"],
        version=version["number"],
        size=version["size"],
        sha256=version["sha256"],
        days=args.days,
        reason=args.reason,
    )


@module.tool(
    kind=Kind.SEND, resource="files", needs=the_item, prepare=_prepare, card="file_link", local=True
)
async def link(call: Call, linking: Linking) -> JsonObject:
    """Ask for a link by which anyone can download one version. `files.links` then gives it."""
    link = new_id("link:")
    item, _ = await _sendable(call, linking.file, linking.version)
    expires = call.now + linking.days * limits.DAY
    await call.db.execute(
        "INSERT INTO file_links VALUES (?, ?, ?, ?, ?)",
        *(link, item["id"], linking.version, fingerprint(_token(call, link)), expires),
    )
    principal = Principal(link, linking.name, call.chain.person, (), {}, call.now)
    await call.use(Identity).save(call, principal)
    actions = frozenset(action.value for action in _ACTIONS)
    resource = f"{item['resource']}/v{linking.version}"
    await call.use(Access).grant(
        call, Grant(new_id("g_"), link, actions, resource, expires=expires)
    )
    return {"id": link, "expires": iso_time(expires)}


@module.tool(kind=Kind.READ, resource="files", needs=the_item)
async def links(call: Call, args: Item) -> JsonObject:
    """List a file's links. Their addresses show only to those who may ask to send the file."""
    item, identity = await tree.held(call, args.id), call.use(Identity)
    current = "SELECT * FROM file_links WHERE file = ? AND expires > ? ORDER BY rowid DESC"
    found = []
    for row in await call.db.rows(current, item["id"], call.now):
        principal, url = identity.principals.get(row["id"]), None
        if principal is None or principal.revoked:
            continue
        if call.may(Need(Kind.SEND, item["resource"])):
            url = f"{call.use(About).url}/shared/{_token(call, row['id'])}"
        found.append(
            {
                "id": row["id"],
                "url": url,
                "version": row["number"],
                "expires": iso_time(row["expires"]),
                "creator": identity.describe([principal.chain.person])[0],
            }
        )
    return {"links": found}


class OneLink(Args):
    link: Id


class LinkedPart(OneLink, contents.Span):
    pass


async def _linked(work: Work, column: str, value: str) -> Row:
    row = await work.db.row(
        f"""SELECT file_links.id, file, number, resource, size, sha256 FROM file_links
            JOIN file_versions USING (file, number) JOIN files ON files.id = file
            WHERE file_links.{column} = ?""",
        value,
    )
    if row is None:
        raise NotFound("no such link")
    return row


async def _its_file(call: Call, args: OneLink) -> Sequence[Need]:
    return [Need(Kind.WRITE, (await _linked(call, "id", args.link))["resource"])]


@module.tool(kind=Kind.WRITE, resource="files", needs=_its_file)
async def unlink(call: Call, args: OneLink) -> JsonObject:
    """End a link, at once."""
    await call.use(Identity).revoke(call, args.link)
    await call.db.execute("DELETE FROM file_links WHERE id = ?", args.link)
    return {}


async def _its_version(call: Call, args: OneLink) -> Sequence[Need]:
    row = await _linked(call, "id", args.link)
    return [Need(action, f"{row['resource']}/v{row['number']}") for action in _ACTIONS]


@module.tool(kind=Kind.READ, resource="files", needs=_its_version, internal=True)
async def follow_link(call: Call, args: LinkedPart) -> Download:
    """Give the version that a link stands for, under the name that was approved."""
    row = await _linked(call, "id", args.link)
    item = await tree.find(call, row["file"])
    tree.refuse_binned(item)
    version = await tree.version_of(call, item, row["number"])
    chunks = await contents.guarded(call, item, version, args.start, args.end)
    name = call.use(Identity).principals[args.link].name
    return Download(name, "application/octet-stream", chunks)


@module.route("/shared/{token}", "GET")
async def follow(gateway: Gateway, request: Request) -> Response:
    try:
        hashed = fingerprint(request.path_params["token"])
        row = await _linked(gateway.work(writable=False), "fingerprint", hashed)
        chain = gateway.use(Identity).principals[row["id"]].chain
        asked = previews.Asked(chain, "files.follow_link", {"link": row["id"]})
        return await previews.send_file(gateway, request, asked, row["size"], row["sha256"])
    except (NotFound, Conflict, Invalid):
        return PlainTextResponse(_GONE, 404)
