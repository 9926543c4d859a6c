"""Inputs past a limit that need a sandbox, a git server, gigabytes or a long wait."""

import json
import os
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import httpx2

from tests.harness.callers import Caller
from tests.harness.chats import end_sessions
from tests.harness.daemon import eventually
from tests.harness.git import GitServer
from tests.harness.programs import program
from tests.harness.smtp import MailServer
from tests.trust import attempts, crowding
from tests.trust.backups import made, set_up_backups
from tests.trust.capped import MIB, uploading

MANY_COMMITS = r"""
for n in $(seq 5001); do
  printf 'commit refs/heads/many\ncommitter A <a@example.com> %s +0000\ndata 1\nA\n' $EPOCHSECONDS
  [ $n != 1 ] || echo "from $(git rev-parse HEAD)"
done | git fast-import --quiet && git reset -q --hard many
"""


def told(code, message):
    return {"code": code, "message": message}


def backup_of_deep_folders(space):
    set_up_backups(space.owner)
    space.daemon.home.joinpath("data", *"a" * 200).mkdir(parents=True)
    with space.metered():
        space.owner.call("backup.run")
        return told("left out", made(space.owner, 1)[0]["examples"][0])


def busy_chat(space):
    """Its model has the first prompt, and does not answer."""
    program("bwrap")
    thread, ended = attempts.chat(space), threading.Event()
    space.daemon.cleanup.callback(end_sessions, space.daemon)
    space.daemon.cleanup.callback(ended.set)
    space.service.answer = lambda request: ended.wait() and None
    space.owner.call("threads.send", id=thread, text="Begin.")
    eventually(lambda: any(request.method == "POST" for request in space.service.requests), 180)
    return thread


def waiting_messages(space):
    more = {"id": busy_chat(space), "text": "And then?"}
    return attempts.until_refused(space, 51, "threads.send", lambda _: more)


def sandbox_socket(space):
    busy_chat(space)
    (door,) = space.daemon.home.glob("sessions/*/door")
    folder = os.open(door, os.O_PATH)  # The whole path is too long for a socket's address.
    space.daemon.cleanup.callback(os.close, folder)
    return f"/proc/self/fd/{folder}/socket"


def bodies_from_a_sandbox(space):
    address = sandbox_socket(space)
    with space.metered(), ExitStack() as stack:
        clients = [stack.enter_context(socket.socket(socket.AF_UNIX)) for _ in range(5)]
        for client in clients:
            client.connect(address)
        return told("refused", crowding.overfill(Caller(space.daemon), clients)["message"])


def prompt(space):
    transport = httpx2.HTTPTransport(uds=sandbox_socket(space))
    route = space.service.requests[-1].target
    with httpx2.Client(transport=transport, timeout=150) as client, space.metered():
        reply = client.post(f"http://sandbox/model{route}", content=bytes(32 * MIB + 1))
    return told("refused" if reply.is_error else "accepted", reply.text)


def terminals(space):
    program("bwrap")
    thread = attempts.chat(space)
    with ExitStack() as stack:
        opening = (space.owner.stream("threads.shell", id=thread) for _ in range(16))
        streams = [stack.enter_context(each) for each in opening]
        assert all(next(stream)["terminal"] for stream in streams)
        return space.call("threads.shell", id=thread, command="true")


def silent_mailbox(space):
    with MailServer() as smtp, socket.create_server(("127.0.0.1", 0)) as silent:
        imap = {"host": "127.0.0.1", "port": silent.getsockname()[1], "security": "none"}
        settings = smtp.settings("work") | {"imap": imap}
        space.owner.do("connections.add", **settings, secrets={"mail": smtp.password})
        return space.call("work.folders")


def linked_records(space):
    owner, link = space.owner, {"name": "Client", "kind": "link", "to": "Clients"}
    owner.call("records.define", name="Clients", fields=[{"name": "Name"}])
    owner.call("records.define", name="Orders", fields=[{"name": "Name"}, link])
    for number in range(1001):
        client = owner.call("records.add", type="Clients", values={"name": f"C{number}"})["id"]
        owner.call("records.add", type="Orders", values={"name": "A", "client": client})
    return attempts.document(space, "list.md", b"{{ all }}", lists={"all": {"type": "Orders"}})


def workspace(space, command, project=None):
    """The arguments that name a new workspace, in which the command has run."""
    program("bwrap"), program("git")
    place = {"workspace": space.owner.call("workspaces.add", project=project)["id"]}
    done = space.owner.call("workspaces.run", **place, command=command, seconds=600)
    assert done["code"] == 0, done["output"]
    return place


def snapshot(space, command):
    return space.call("workspaces.snapshot", **workspace(space, command))


def site(space, command):
    return space.call("publish.draft", site=space.name(), path=".", **workspace(space, command))


def diff_of_many_files(space):
    place = workspace(space, "seq 2001 | xargs touch")
    with space.metered():
        changes = space.owner.call("workspaces.diff", **place)
    return told("cut" if changes["truncated"] else "whole", f"{len(changes['files']):,} files")


def endless_upload(space):
    project = space.owner.call("projects.add", name=space.name())["id"]
    return space.endless(uploading("projects.upload", project=project), 2048 * MIB)


def _cloned(space):
    (folder := space.daemon.home.with_name("git")).mkdir()
    server = GitServer(space.service, folder)
    return server, server.project(space.owner, space.name())


def many_branches(space):
    server, project = _cloned(space)
    tip = server.tip()
    lines = (f"{tip} refs/heads/b{number:05}\n" for number in range(20_001))
    (server.bare / "packed-refs").write_text("".join(lines))
    return space.call("projects.fetch", project=project)


def push(space, command):
    _, project = _cloned(space)
    return space.call("workspaces.push", **workspace(space, command, project))


def commands_at_once(space):
    place = workspace(space, "true")
    folder = space.daemon.home / "data/workspaces" / place["workspace"] / "work"

    def wait(number):
        command = f"touch began{number}; until [ -e end ]; do sleep 1; done"
        return space.owner.call("workspaces.run", **place, command=command, seconds=300)

    with ThreadPoolExecutor(32) as pool:
        running = pool.map(wait, range(32))
        try:
            eventually(lambda: len(list(folder.glob("began*"))) == 32, 180)
            error = space.call("workspaces.run", **place, command="true")
        finally:
            (folder / "end").touch()
    assert {done["code"] for done in running} == {0}
    return error


def proxied_header(space):
    program("curl")
    project = space.owner.call("projects.add", name=space.name())["id"]
    host = f"localhost:{space.service.port}"
    space.owner.do("projects.approve_hosts", project=project, hosts=[host])
    command = f"no_proxy= NO_PROXY= curl -sS -A {'x' * 1025} https://{host}/"
    place = workspace(space, "true", project)
    with space.metered():
        done = space.owner.call("workspaces.run", **place, command=command)
    return told("passed on" if space.service.requests else "refused", json.dumps(done))
