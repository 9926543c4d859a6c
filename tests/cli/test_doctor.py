"""Each check fails when its thing is broken, and says what to do."""

import json
import re
import socket
import sqlite3
import ssl
import sys
from contextlib import closing
from datetime import UTC, datetime, timedelta

import trustme

from tests.harness.daemon import BIN, Daemon
from tests.harness.files import put
from tests.harness.service import Service
from tests.harness.space import LocalSpace
from tests.trust.backups import made, set_up_backups
from tests.trust.damage import spoil_table
from vyre import Client
from vyre.checks import Scene, backup
from vyre_adapters.devices.certificates import ServerKey
from vyre_kernel import limits

_AN_HOUR_SLOW = """
import time
from vyre_door.daemon import main
true = time.time_ns
time.time_ns = lambda: true() - 3600 * 10**9
main()
"""


def findings(daemon):
    """What is not in order, as {check: "level: words"}."""
    done = daemon.vyre("doctor", "--json", check=False)
    found = json.loads(done.stdout)["findings"]
    assert done.returncode == any(one["level"] == "fail" for one in found)
    return {f["check"]: f"{f['level']}: {f['message']}" for f in found if f["level"] != "ok"}


def test_it_says_why_a_stopped_daemon_would_not_start(daemon, owner):
    (daemon.home / "providers/claude/0.0.1").mkdir(parents=True)
    assert re.search("at 0.0.1, .* `vyre providers install claude`", daemon.vyre("doctor").stdout)
    daemon.stop()
    assert "Start it with `vyre up`" in findings(daemon)["daemon"]
    with socket.create_server(("127.0.0.1", daemon.port)):
        assert "`vyre up --port N`" in findings(daemon)["daemon"]
    with closing(sqlite3.connect(daemon.home / "data/vyre.db")) as db, db:
        db.execute("UPDATE migrations SET version = 99 WHERE owner = 'team'")
    assert "Upgrade Vyre" in findings(daemon)["daemon"]
    ServerKey(daemon.home / "keys")
    for name in ("log.pub", "seal.key", "devices.key"):
        (daemon.home / "keys" / name).unlink()
    spoil_table(daemon.home, "replies")
    found = findings(daemon)
    assert "seal.key is missing" in found["daemon"]
    assert "`vyre restore`" in found["database"] and "join each computer" in found["keys"]


def test_it_finds_a_clock_that_is_wrong_went_back_or_is_adrift(tmp_path):
    (slow := tmp_path / "slow.py").write_text(_AN_HOUR_SLOW)
    (timedatectl := tmp_path / "timedatectl").write_text("#!/bin/sh\necho no\n")
    timedatectl.chmod(0o755)
    with Daemon(tmp_path / "home") as daemon:
        daemon.program = [sys.executable, slow]
        daemon.start().set_up()
        assert "60 min apart" in findings(daemon)["clock"]
        daemon.program = [BIN / "vyred"]
        daemon.restart().environment["PATH"] = str(tmp_path)
        assert findings(daemon)["clock"].startswith("warn: Nothing keeps")
        daemon.program = [sys.executable, slow]
        assert "60 min behind events" in findings(daemon.restart())["clock"]


def test_it_finds_a_name_that_leads_elsewhere_and_a_certificate_that_is_ending(tmp_path):
    authority, now = trustme.CA(), datetime.now(UTC)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    life = {"not_before": now - timedelta(days=88), "not_after": now + timedelta(days=2)}
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("localhost", **life).configure_cert(tls)
    with Service(tls) as proxy, Daemon(tmp_path / "home") as daemon:
        daemon.environment["SSL_CERT_FILE"] = str(tmp_path / "ca.pem")
        daemon.start("--url", f"https://localhost:{proxy.port}")
        assert "leads to another server" in findings(daemon)["proxy"]
        space = (daemon.home / "keys/log.pub").read_text().removeprefix("vyre/")[:16]
        proxy.answer = lambda request: (200, {"space": space})
        assert "Renew it" in findings(daemon)["proxy"]


def test_it_and_the_metrics_tell_of_a_backup_that_is_missing_or_old(tmp_path):
    with LocalSpace(tmp_path / "home", "backup", "metrics") as space:
        space.now -= 10 * limits.DAY
        owner = space.set_up()

        def back_up(count):
            owner.call("backup.run")
            made(owner, count)

        with Client(space.url, (space.home / "keys/cli.token").read_text()) as client:
            assert "`vyre backup setup`" in next(backup.check(Scene(client))).message
            set_up_backups(owner)
            back_up(1)
            assert "10 days old" in next(backup.check(Scene(client))).message
            space.advance(10 * limits.DAY)
            back_up(2)
            assert next(backup.check(Scene(client))).level == "ok"
        assert owner.call("metrics.read")["figures"]["backup_timestamp_seconds"] == space.now / 1000


def test_it_tells_of_a_backup_that_lacks_files_or_failed_even_with_no_schedule(tmp_path):
    with LocalSpace(tmp_path / "home", "backup", "files") as space:
        owner, folder = space.set_up(), tmp_path / "disk/copies"
        folder.mkdir(parents=True)
        set_up_backups(owner, folder=str(folder))
        put(owner, "lost.txt", b"Lost")
        next((space.home / "data/blobs").glob("blob_*")).unlink()

        def after_backup(count):
            owner.call("backup.run")
            made(owner, count)
            with Client(space.url, (space.home / "keys/cli.token").read_text()) as client:
                return ": ".join(next(backup.check(Scene(client))))

        assert re.match("warn: .*a stored file is missing", after_backup(1))
        folder.parent.rename(tmp_path / "unplugged")
        assert after_backup(2).startswith("fail: The last backup failed.")
