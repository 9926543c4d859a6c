"""Making, opening and forging backups."""

import gzip
import io
import json
import tarfile

import pyrage

from tests.harness.daemon import Daemon, eventually


def set_up_backups(owner, **plan):
    """Gives the recovery key."""
    identity = pyrage.x25519.Identity.generate()
    owner.do(
        "backup.configure", **{"recipient": str(identity.to_public()), "every": "never"} | plan
    )
    return str(identity)


def download(owner, file):
    reply = owner.post("backup.download")
    assert reply.status_code == 200, reply.text
    file.write_bytes(reply.content)
    return file


def made(owner, count):
    """The backups, newest first, once there are that many."""

    def listed():
        status = owner.call("backup.status")
        return status["written"] is None and len(status["backups"]) >= count and status["backups"]

    return eventually(listed)


def members(content, key):
    """`{name: (member, bytes)}`, read with nothing of Vyre's."""
    plain = pyrage.decrypt(content, [pyrage.x25519.Identity.from_str(key)])
    with tarfile.open(fileobj=io.BytesIO(gzip.decompress(plain))) as tar:
        return {m.name: (m, tar.extractfile(m).read() if m.isreg() else None) for m in tar}


def packed(entries, key):
    """A backup of `(member, bytes)` pairs, as anybody with the public half can make one."""
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w:gz", compresslevel=1) as tar:
        for member, content in entries:
            member.size = len(content or b"")
            tar.addfile(member, io.BytesIO(content or b""))
    recipient = pyrage.x25519.Identity.from_str(key).to_public()
    return pyrage.encrypt(archive.getvalue(), [recipient])


def restored(home, file, key, *options):
    """A daemon, not yet started, with what `vyre restore` said as `.said`."""
    daemon = Daemon(home)
    daemon.said = json.loads(daemon.vyre("restore", file, "--json", *options, stdin=key).stdout)
    return daemon
