"""More people than the owner."""

import os
from base64 import b32encode
from hashlib import sha256

import pytest

from tests.harness.callers import Person
from tests.harness.daemon import Daemon


def new_code():
    """A one-time code, and the hash of it that a tool takes."""
    code = b32encode(os.urandom(20))
    return code.decode(), sha256(code).hexdigest()


def invite(inviter, role="member", name=None, **terms):
    """A signed-in `Person`. `terms` are those of `team.invite`, such as `shares` and `days`."""
    code, hashed = new_code()
    name = name or role.title()
    inviter.do("team.invite", name=name, role=role, sha256=hashed, **terms)
    return Person(inviter.daemon, code, name)


def make_group(admin, name, *people):
    """The new group's id."""
    return admin.do("team.set_group", name=name, add=[person.id for person in people])["id"]


def code_works(person, code):
    return person.http.post("/v1/auth/enrol/options", json={"code": code, "name": "A"}).is_success


@pytest.fixture(scope="module")
def founder(tmp_path_factory):
    """The owner of a daemon that one file's tests share."""
    with Daemon(tmp_path_factory.mktemp("team") / "home") as daemon:
        yield daemon.start().set_up()
    assert daemon.complaints() == []


@pytest.fixture
def admin(owner):
    return invite(owner, "admin")


@pytest.fixture
def member(owner):
    return invite(owner, "member")


@pytest.fixture
def guest(owner):
    return invite(owner, "guest")


@pytest.fixture
def auditor(owner):
    return invite(owner, "auditor")
