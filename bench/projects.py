"""Workspaces and the web proxy, beside git and curl on their own."""

import subprocess
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from bench.kit import Row, in_turns, seconds
from tests.harness.callers import Person
from tests.harness.daemon import Daemon
from tests.harness.git import GitServer, git
from tests.harness.service import Service

DOWNLOAD_MB, REQUESTS = 200, 200


def rows(folder: Path) -> Iterator[Row]:
    with Daemon(folder / "home").start() as daemon:
        owner = daemon.set_up()
        for files in (10, 10_000):
            (folder / str(files)).mkdir()
            with Service() as service:
                yield from _repository(owner, GitServer(service, folder / str(files)), files)
        with Service() as service:
            yield from _web(owner, service)


def _repository(owner: Person, server: GitServer, files: int) -> Iterator[Row]:
    server.add({f"{n % 100}/{n}.txt": f"line {n}\n" * 100 for n in range(files)})
    project = server.project(owner, f"{files} files")
    add = partial(owner.call, "workspaces.add", project=project)
    clone = partial(git, server.bare.parent, "clone", "-q", "--no-local", server.bare, "plain")
    size = f"{files:,} files"
    yield Row(
        f"New workspace, {size}", 1000 * seconds(add), "ms", "git clone", 1000 * seconds(clone)
    )

    workspace, turns = add()["id"], iter(range(100))

    def after_an_edit(tool: str) -> float:
        owner.call("workspaces.write", workspace=workspace, path="edit", text=str(next(turns)))
        return 1000 * seconds(partial(owner.call, tool, workspace=workspace))

    for verb in ("snapshot", "diff", "merge"):
        (taken,) = in_turns(partial(after_an_edit, f"workspaces.{verb}"))
        yield Row(f"{verb.capitalize()} of one edit, {size}", taken, "ms")
    ask = partial(owner.ask, "workspaces.push", workspace=workspace)
    yield Row(f"Asking to push 3 commits, {size}", 1000 * seconds(ask), "ms")


def _web(owner: Person, service: Service) -> Iterator[Row]:
    host, large = f"127.0.0.1:{service.port}", bytes(DOWNLOAD_MB << 20)
    page = b'<p>Some <b>words</b> and <a href="/next">a link</a>.</p>\n' * 18_000
    answers = {"/large": (200, large), "/page": (200, page, {"Content-Type": "text/html"})}
    service.answer = lambda request: answers.get(request.target, (200, b"small"))
    project = owner.call("projects.add", name="Downloads")["id"]
    owner.do("projects.approve_hosts", project=project, hosts=[host])
    workspace = owner.call("workspaces.add", project=project)["id"]

    def proxied(command: str) -> None:
        line = f"no_proxy= NO_PROXY= {command}"
        assert owner.call("workspaces.run", workspace=workspace, command=line)["code"] == 0

    for work, target, amount, unit in (
        (f"Proxy, one download of {DOWNLOAD_MB} MB", "large", DOWNLOAD_MB, "MB/s"),
        ("Proxy, small requests in a row", f"[1-{REQUESTS}]", REQUESTS, "requests/s"),
    ):
        command = f"curl -sSf '{service.url}/{target}' > /dev/null"
        direct = partial(subprocess.run, command, shell=True, check=True, env={})
        ours, theirs = in_turns(
            partial(seconds, partial(proxied, command)), partial(seconds, direct)
        )
        yield Row(work, amount / ours, unit, "curl, direct", amount / theirs)

    owner.do("web.enable", private_hosts=[host])
    fetch = partial(owner.call, "web.fetch", url=f"{service.url}/page")
    yield Row("web.fetch of 1 MB of HTML", 1000 * in_turns(partial(seconds, fetch))[0], "ms")
