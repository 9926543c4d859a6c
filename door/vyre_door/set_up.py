"""The first way in: the code that makes the owner, and the key of the server's own CLI."""

from functools import partial

from vyre_kernel.entrance import code_hash
from vyre_kernel.home import write_durably
from vyre_kernel.identity import Principal, fingerprint
from vyre_kernel.roles import DEVICE, OWNER
from vyre_kernel.space import Space
from vyre_kernel.transaction import Work
from vyre_kernel.values import new_id


async def offer(space: Space) -> None:
    """Until there is an owner, keeps one set-up code, where only this OS user can read it."""
    path = space.about.home.setup_code
    if any(OWNER in person.roles for person in space.identity.live("person")):
        path.unlink(missing_ok=True)
        await _follow_cli_token(space)
        return
    async with space.work() as work:
        known = "SELECT 1 FROM codes WHERE sha256 = ?"
        kept = path.read_text(errors="replace") if path.exists() else ""
        if not await work.db.row(known, code_hash(kept)):
            await work.db.execute("DELETE FROM codes WHERE purpose = 'setup'")
            code = await space.entrance.issue_code(work, "setup", new_id("person:"), OWNER)
            write_durably(path, code.encode())


async def pair_home_cli(space: Space, work: Work, person: str) -> None:
    details = {"type": "home"}
    cli = Principal(new_id("device:"), "Server's CLI", person, (DEVICE,), details, work.now)
    await space.identity.save(work, cli)
    hashed = fingerprint(space.keyring.cli_token)
    await space.identity.add_credential(work, cli.id, hashed, "bearer", None)
    work.db.on_commit(partial(space.about.home.setup_code.unlink, missing_ok=True))


async def _follow_cli_token(space: Space) -> None:
    """A token that took the place of a lost one works instead of it. A revoked CLI stays so."""
    identity, hashed = space.identity, fingerprint(space.keyring.cli_token)
    async with space.work() as work:
        if await work.db.row("SELECT 1 FROM credentials WHERE sha256 = ?", hashed):
            return
        for cli in identity.live("device"):
            if cli.details.get("type") == "home":
                await identity.end_credentials(work, cli.id)
                await identity.add_credential(work, cli.id, hashed, "bearer", None)
                await identity.save(work, cli)
