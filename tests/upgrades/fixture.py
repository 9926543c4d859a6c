"""`make fixture`: keeps a home in the present formats, with throwaway keys."""

import json
import shutil
import sqlite3
import tarfile
from contextlib import closing
from hashlib import sha256
from importlib.metadata import version
from pathlib import Path

from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from tests.harness.daemon import Daemon
from tests.harness.files import put
from tests.harness.furnished import furnished
from tests.trust.backups import download, made, set_up_backups
from tests.trust.contents import contents
from vyre_adapters.backup import layout
from vyre_adapters.devices.uplink import Membership
from vyre_adapters.sessions import attached
from vyre_door import registry, settings
from vyre_kernel.migrations import KERNEL
from vyre_proof import exports

FIXTURES = Path(__file__).with_name("fixtures")
WORKSHOP = Path("/tmp/vyre-fixture")  # The database names it, so it says nothing of the machine.
FORMATS = {
    "Backup files": layout.FORMAT,
    "Exports": exports.FORMAT,
    "`settings.json`": settings.FORMAT,
    "`device.json`": Membership.FORMAT,
    "Keepers' spools": attached.FORMAT,
}


def steps():
    """A hash of each migration, by its owner."""
    owners = KERNEL | {module.name: module.migrations for module in registry.installed_modules()}
    return {
        owner: [sha256(" ".join(step.split()).encode()).hexdigest()[:16] for step in migrations]
        for owner, migrations in owners.items()
        if migrations
    }


def _ours(member):
    """Leaves out what git and the providers wrote in words of their own, and who made it."""
    if member.name.endswith(".sample"):
        return None
    if "/mailbox/" in member.name and member.isreg():
        member.name = ".".join(member.name.split(".")[:2])  # The rest is the machine's name.
    member.uid, member.gid, member.uname, member.gname = 0, 0, "", ""
    member.mtime = int(member.mtime)
    return member


def _keep_home(folder):
    with furnished(WORKSHOP) as space:
        owner, things = space.owner, vars(space.things)
        set_up_backups(owner)
        owner.call("backup.run")
        made(owner, 1)
        key = owner.passkey.key.private_bytes(Encoding.DER, PrivateFormat.PKCS8, NoEncryption())
        facts = {
            "things": things,
            "contents": contents(owner, things),
            "passkey": {"id": owner.passkey.id.hex(), "key": key.hex()},
            "agent_key": space.assistant.key,
            "shop_port": space.shop.port,
            "other_ports": [one.port for one in (space.models, space.mail, space.git.service)],
        }
        facts["other_ports"].append(int(space.wiki.url.split(":")[2].split("/")[0]))
    with closing(sqlite3.connect(space.home / "data/vyre.db")) as db:
        db.execute("VACUUM")
    with tarfile.open(folder / "home.tar.xz", "w:xz", preset=9) as tar:
        for part in ("settings.json", "keys", "data"):
            tar.add(space.home / part, part, filter=_ours)
    return facts


def _keep_backup(folder):
    with Daemon(WORKSHOP / "small") as daemon:
        owner = daemon.start().set_up()
        put(owner, "kept.txt", b"Kept")
        key = set_up_backups(owner)
        download(owner, folder / "backup.age")
        (folder / "export.jsonl").write_bytes(owner.post("log.export").content)
        return {"recovery_key": key, "log_key": (daemon.home / "keys/log.pub").read_text().strip()}


def main():
    shutil.rmtree(WORKSHOP, ignore_errors=True)
    (draft := WORKSHOP / "fixture").mkdir(parents=True)
    try:
        facts = {"formats": FORMATS, "steps": steps(), **_keep_home(draft), **_keep_backup(draft)}
        (draft / "facts.json").write_text(json.dumps(facts, indent=1) + "\n")
        shutil.copytree(draft, FIXTURES / version("vyre"), dirs_exist_ok=True)
    finally:
        shutil.rmtree(WORKSHOP)


if __name__ == "__main__":
    main()
