"""One daemon serves each file's tests. Each test makes projects of its own."""

import json

import pytest

from tests.harness.daemon import Daemon
from tests.harness.programs import program


class Bench:
    """A workspace, as one caller uses it: `bench.diff()` calls `workspaces.diff`."""

    def __init__(self, caller, project=None):
        self.caller, self.project = caller, project
        self.id = caller.call("workspaces.add", project=project)["id"]
        self.folder = caller.daemon.home / "data/workspaces" / self.id / "work"

    def __getattr__(self, verb):
        return lambda **args: self.caller.call(f"workspaces.{verb}", workspace=self.id, **args)

    def refusal(self, verb, **args):
        return self.caller.error(f"workspaces.{verb}", workspace=self.id, **args)["message"]

    def ask_to_push(self, **args):
        return self.caller.ask("workspaces.push", workspace=self.id, **args)

    def sh(self, command):
        done = self.run(command=command)
        assert done["code"] == 0, done["output"]
        return done["output"].strip()


@pytest.fixture(scope="module")
def daemon(tmp_path_factory):
    program("bwrap"), program("git")
    with Daemon(tmp_path_factory.mktemp("projects") / "home") as running:
        yield running.start()
    assert running.complaints() == []


@pytest.fixture(scope="module")
def owner(daemon):
    return daemon.set_up()


@pytest.fixture
def name(request):
    return request.node.name[-90:]


@pytest.fixture
def project(owner, name):
    return owner.call("projects.add", name=name)["id"]


@pytest.fixture
def open_bench(owner):
    return lambda project=None, caller=owner: Bench(caller, project)


@pytest.fixture
def bench(open_bench):
    return open_bench()


@pytest.fixture
def upload(owner):
    def send(tool, content, **args):
        return owner.http.post(
            f"/v1/upload/{tool}", params={"args": json.dumps(args)}, content=content
        )

    return send
