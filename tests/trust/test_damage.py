"""A damaged database, and each key file missing or damaged."""

import random
import shutil
import ssl

import pytest

from tests.harness.callers import Agent
from tests.harness.daemon import Daemon, DidNotStart
from tests.trust.damage import (
    MAIL,
    PAGE,
    overwrite,
    refusal,
    refused_start,
    spoil_table,
    tracebacks,
)
from vyre_adapters.certificates import Drawer
from vyre_adapters.devices.certificates import ServerKey
from vyre_adapters.web_proxy.certificates import Authority
from vyre_kernel.errors import Unavailable

HARMS = {
    "missing": lambda file: file.unlink(),
    "empty": lambda file: file.write_bytes(b""),
    "changed": lambda file: overwrite(file, 8, 8),
}


@pytest.fixture(scope="module")
def crashed(tmp_path_factory):
    """A home with an owner, whose newest events are still in the write-ahead log."""
    with Daemon(tmp_path_factory.mktemp("crashed") / "home") as daemon:
        owner = daemon.start().set_up()
        daemon.restart()
        owner.do("gate.request", via="mailbox", **MAIL)
        daemon.kill()
    return daemon.home


@pytest.fixture
def copy(crashed, tmp_path):
    with Daemon(shutil.copytree(crashed, tmp_path / "home")) as daemon:
        yield daemon


def own_cli(daemon):
    return Agent(daemon, (daemon.home / "keys/cli.token").read_text())


@pytest.mark.parametrize("harm", HARMS)
@pytest.mark.parametrize("name", ["seal.key", "log.key", "head"])
def test_a_lost_key_is_named_and_never_replaced(copy, crashed, name, harm):
    HARMS[harm](copy.home / "keys" / name)
    words = refused_start(copy)
    assert f"keys/{name}" in words and "Put " in words
    shutil.copy(crashed / "keys" / name, copy.home / "keys")
    for kept in ("log.pub", "seal.check", "cli.token"):
        assert (copy.home / "keys" / kept).read_bytes() == (crashed / "keys" / kept).read_bytes()


@pytest.mark.parametrize("harm", HARMS)
def test_a_lost_token_or_public_key_is_made_again_and_the_old_token_ends(copy, crashed, harm):
    for name in ("cli.token", "log.pub"):
        HARMS[harm](copy.home / "keys" / name)
    assert own_cli(copy.start()).call("system.status")["name"] == "Owner"
    assert (copy.home / "keys/log.pub").read_text() == (crashed / "keys/log.pub").read_text()
    old = Agent(copy, (crashed / "keys/cli.token").read_text())
    assert old.error("system.status")["code"] == "unauthenticated"


@pytest.mark.parametrize("harm", HARMS.values(), ids=HARMS)
def test_keys_for_tls_are_made_again_unless_computers_depend_on_them(tmp_path, harm):
    for name in ("proxy.key", "proxy.pem"):
        Authority(tmp_path)
        harm(tmp_path / name)
        assert isinstance(Authority(tmp_path).context("example.com"), ssl.SSLContext)
    drawer = Drawer(tmp_path, "authority")
    drawer.write("account.json", b'{"key": "a key", "url": "an address"}')
    harm(next(tmp_path.glob("tls/*/account.json")))
    assert drawer.account() is None
    ServerKey(tmp_path)
    harm(tmp_path / "devices.key")
    with pytest.raises(Unavailable, match="join each computer again"):
        ServerKey(tmp_path)


def _cut_short(home):
    spoil_table(home, "deliveries")
    with (home / "data/vyre.db").open("r+b") as file:
        file.truncate(20 * PAGE)


def _spoil_header(home):
    spoil_table(home, "deliveries")
    overwrite(home / "data/vyre.db", 0, 100)


@pytest.mark.parametrize(
    ("harm", "advice"),
    [
        (_spoil_header, "`vyre restore`"),
        (_cut_short, "`vyre restore`"),
        (lambda home: spoil_table(home, "events"), "`vyre restore`"),
        (lambda home: spoil_table(home, "holds_by_state"), "`vyre restore`"),
        (lambda home: overwrite(home / "data/vyre.db-wal", 2 * PAGE, 64), "`vyre recover`"),
        (lambda home: (home / "data/vyre.db-wal").unlink(), "`vyre recover`"),
    ],
    ids=["header", "cut short", "events", "an index", "WAL", "no WAL"],
)
def test_a_damaged_database_does_not_start(copy, harm, advice):
    harm(copy.home)
    assert advice in refused_start(copy)
    assert tracebacks(copy) == []


def test_damage_that_a_call_meets_ends_all_writing(copy):
    owner = own_cli(copy.start())
    owner.ask("gate.request", via="mailbox", **MAIL)
    spoil_table(copy.home, "holds")
    assert "`vyre restore`" in refusal(owner.post("gate.list"))
    assert "`vyre restore`" in refusal(owner.post("system.echo", {"text": "x"}))
    assert owner.http.get("/metrics").status_code == 503
    assert "vyre.db is damaged" in copy.vyre("doctor", check=False).stdout
    copy.stop()
    assert tracebacks(copy) == []


@pytest.mark.soak
def test_no_page_that_goes_bad_crashes_the_daemon_or_passes_for_a_fault_of_its_own(copy, tmp_path):
    copy.start().stop()
    pages, refused = (copy.home / "data/vyre.db").stat().st_size // PAGE, 0
    for page in random.Random(0).sample(range(pages), 60):
        with Daemon(shutil.copytree(copy.home, tmp_path / str(page))) as daemon:
            overwrite(daemon.home / "data/vyre.db", page * PAGE, PAGE)
            try:
                owner = own_cli(daemon.start())
            except DidNotStart as error:
                assert "`vyre restore`" in str(error)
                refused += 1
                continue
            for tool in ("gate.list", "log.list", "tasks.list", "flows.list", "metrics.read"):
                reply = owner.post(tool)
                assert reply.status_code == 200 or "`vyre restore`" in refusal(reply)
            daemon.kill()
            assert tracebacks(daemon) == []
    assert refused
