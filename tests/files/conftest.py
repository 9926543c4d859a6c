from itertools import count

import pytest

from tests.harness.callers import Caller
from tests.harness.daemon import Daemon
from tests.harness.team import invite

_numbers = count(1)


@pytest.fixture(scope="session")
def boss(tmp_path_factory):
    """The owner of a daemon that these tests share."""
    with Daemon(tmp_path_factory.mktemp("files") / "home") as daemon:
        yield daemon.start().set_up()
    assert daemon.complaints() == []


@pytest.fixture(scope="session")
def secret(boss):
    boss.do("vault.put", name="token", value="sk-0123456789abcdef", hosts=["example.com"])
    return "sk-0123456789abcdef"


@pytest.fixture
def me(boss):
    """A member with no files yet."""
    return invite(boss, name=f"Member {next(_numbers)}")


@pytest.fixture
def colleague(boss):
    return invite(boss, name=f"Colleague {next(_numbers)}")


@pytest.fixture
def stranger(boss):
    return Caller(boss.daemon)
