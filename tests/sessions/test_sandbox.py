import asyncio
import os
import re
import ssl
import sys
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path

import pytest
import trustme
import uvloop

from tests.harness.programs import program
from vyre_adapters import sandbox
from vyre_adapters.git.program import Git
from vyre_adapters.sandbox import Sandbox, runtimes
from vyre_kernel.contract import Invalid, Unavailable


@pytest.fixture
def box(tmp_path):
    program("bwrap")
    home = tmp_path / ("long" * 40)
    for folder in ("workspace", "home", "keys"):
        (home / folder).mkdir(parents=True)
    (home / "keys/key").write_text("the key")
    return Sandbox(vyre_home=home, workspace=home / "workspace", home=home / "home")


def sh(box, script, **limits):
    return uvloop.run(sandbox.run(box, ["sh", "-c", script], **limits))


def test_only_the_workspace_and_home_keep_what_is_written(box):
    done = sh(box, "cat > a; echo b > ~/b; echo c > /tmp/c; cat /tmp/c", stdin=b"a")
    assert (done.code, done.stdout) == (0, b"c\n")
    assert (box.workspace / "a").read_text() + (box.home / "b").read_text() == "ab\n"
    assert sh(box, "ls /tmp/c").code != 0
    assert sh(box, "test -w /usr || test -w /etc || test -w /").code == 1


def test_a_script_that_ends_before_it_is_given_its_input_is_still_heard(box, monkeypatch):
    spawn = sandbox.spawn

    async def slowly(*arguments, **options):
        process = await spawn(*arguments, **options)
        await process.wait()
        return process

    async def hear():
        return [chunk async for chunk in Git(box).stream("echo quick")]

    monkeypatch.setattr(sandbox, "spawn", slowly)
    assert uvloop.run(hear()) == [b"quick\n"]


def test_a_program_cannot_raise_its_limits_or_pass_them(box):
    private = "import mmap, sys; mmap.mmap(-1, int(sys.argv[1]) << 30, mmap.MAP_PRIVATE | 0x4000)"
    tries = {
        "truncate -s 1G big": True,
        "truncate -s 17G big": False,
        f"python3 -c '{private}' 1": True,  # With MAP_NORESERVE, so it takes no memory.
        f"python3 -c '{private}' 17": False,
        "prlimit --nproc=2048 true": True,
        "prlimit --nproc=2049 true": False,
        "touch /dev/shm/file": True,
        "touch /dev/file": False,
        "grep -x 800 /proc/self/oom_score_adj": True,
    }
    assert {script: sh(box, script).code == 0 for script in tries} == tries
    (box.workspace / "big").unlink()


def test_the_environment_and_capabilities_are_not_inherited(box, monkeypatch):
    monkeypatch.setenv("DAEMON_SECRET", "hunter2")
    done = sh(box, "env; cat /proc/1/environ; grep Cap /proc/self/status; whoami")
    assert b"hunter2" not in done.stdout
    assert b"CapBnd:\t0000000000000000" in done.stdout
    assert done.stdout.endswith(b"agent\n")


def test_vyres_home_is_not_readable_even_under_a_folder_that_is_shown(box, tmp_path):
    assert sh(box, f"cat {box.vyre_home}/keys/key").code != 0
    (tmp_path / "beside").write_text("shown")
    done = sh(replace(box, read_only={"/opt/x": tmp_path}), "cat /opt/x/beside /opt/x/*/keys/key")
    assert (done.code, done.stdout) == (1, b"shown")


def test_a_listener_on_the_host_is_out_of_reach(box, service):
    done = sh(box, f"python3 -c 'import urllib.request as u; u.urlopen(\"{service.url}\")'")
    assert b"Connection refused" in done.stderr
    assert service.requests == []


def test_a_restarted_listener_is_reached_through_a_long_path(box):
    async def greet(reader, writer):
        writer.write(b"HTTP/1.0 200 OK\r\n\r\n" + (await reader.readuntil(b"\r\n\r\n"))[:30])
        writer.close()

    async def scenario():
        door = box.vyre_home / "door"
        sandbox.listen(door).close()
        script = "import urllib.request as u; print(); print(u.urlopen('http://a.example').read())"
        process = await sandbox.spawn(replace(box, door=door), ["python3", "-uc", script])
        await process.stdout.readline()
        async with await asyncio.start_unix_server(greet, sock=sandbox.listen(door)):
            return await process.communicate()

    assert b"GET http://a.example" in uvloop.run(scenario())[0]


def test_a_command_is_stopped_at_its_limits(box):
    slow = sh(box, "echo begun; sleep 60 & sleep 60", seconds=0.5)
    assert (slow.timed_out, slow.stdout) == (True, b"begun\n")
    loud = sh(box, "yes", output_bytes=1000, stdin=b"unread" * 100_000)
    assert (loud.truncated, loud.timed_out, len(loud.stdout)) == (True, False, 1000)


def test_a_background_child_does_not_outlive_its_command(box):
    done = sh(box, "sleep 60 & exit 3", seconds=20)
    assert (done.code, done.timed_out) == (3, False)


def test_python_and_node_work_wherever_they_live(box):
    program("node")
    done = sh(box, "python3 -c 'import ssl, sqlite3; print(1)' && node -p 2 && npm -v")
    assert done.stdout.startswith(b"1\n2\n"), done.stderr
    own = replace(box, read_only=sandbox.own_python())
    assert sh(own, f"{sys.executable} -c 'import msgspec'").code == 0


def test_a_node_in_somebodys_home_does_not_show_that_home(box, tmp_path, monkeypatch):
    node = tmp_path / "person/bin/node"
    node.parent.mkdir(parents=True)
    node.write_text("#!/bin/sh\necho their node")
    node.chmod(0o755)
    (tmp_path / "person/diary").write_text("private")
    monkeypatch.setenv("PATH", f"{node.parent}:{os.environ['PATH']}")
    assert runtimes.programs()["node"] == node
    assert sh(box, f"node; cat {tmp_path}/person/diary").stdout == b"their node\n"


def test_a_masked_folder_is_empty_and_a_link_in_its_place_is_refused(box, tmp_path):
    masked = replace(box, masked=["a/hooks/", "settings", "absent"])
    sh(box, "mkdir -p a/hooks; touch a/hooks/planted; echo planted > settings")
    assert (
        sh(masked, "cat settings absent; ls a/hooks; touch a/hooks/new || echo no").stdout
        == b"no\n"
    )
    sh(box, f"rm -r a; ln -s {tmp_path} a")
    with pytest.raises(Invalid, match="a/hooks"):
        sh(masked, "true")


def test_a_nul_in_a_value_does_not_become_an_option(box):
    with pytest.raises(Invalid, match="NUL"):
        sh(replace(box, env={"A": "a\0--setenv\0B\0b"}), "true")


def test_a_terminal_has_a_size_and_job_control(box):
    async def scenario():
        terminal = await sandbox.open_terminal(box, rows=30, columns=100)
        terminal.resize(31, 101)
        await terminal.write(b"sh -c 'stty size; exec sleep 60'\n")
        seen = b""
        while b"31 101" not in seen:
            seen += await terminal.read()
        await terminal.write(b"\x03")
        while b"^C" not in seen:
            seen += await terminal.read()
        await terminal.write(b"exit 7\n")
        while await terminal.read():
            pass
        return await terminal.close()

    assert uvloop.run(asyncio.wait_for(scenario(), 20)) == 7


@pytest.mark.parametrize(
    ("complaint", "advice"),
    [(None, "apt install bubblewrap"), ("bwrap: setting up uid map: denied", "docs/sandbox.md")],
)
def test_nothing_runs_without_a_working_bubblewrap(box, tmp_path, monkeypatch, complaint, advice):
    if complaint:
        (tmp_path / "bwrap").write_text(f"#!/bin/sh\necho {complaint} >&2; exit 1")
        Path(tmp_path / "bwrap").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(Unavailable, match=advice):
        sh(box, "true")


def test_a_mac_is_told_to_use_linux(box, monkeypatch):
    monkeypatch.setattr(sys, "platform", "darwin")
    with pytest.raises(Unavailable, match="needs Linux"):
        sh(box, "true")


def test_the_usual_programs_use_the_proxy_and_trust_its_authority(box):
    program("curl"), program("git"), program("npm")
    authority, tls, agents = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), []
    authority.issue_cert("packages.example").configure_cert(tls)
    box = replace(box, door=box.vyre_home / "door", authority=box.vyre_home / "authority.pem")
    authority.cert_pem.write_to_path(box.authority)

    async def proxy(reader, writer):
        with suppress(OSError, EOFError), closing(writer):
            await reader.readuntil(b"\r\n\r\n")
            writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
            await writer.start_tls(tls)
            request = await reader.readuntil(b"\r\n\r\n")
            agents.extend(re.findall(rb"(?i)user-agent: (\w+)", request))
            writer.write(b"HTTP/1.1 404 No\r\nContent-Length: 0\r\nConnection: close\r\n\r\n")

    async def scenario():
        script = """url=https://packages.example
            curl $url & git ls-remote $url/x & npm view x --registry $url &
            pip download x --index-url $url & wait"""
        async with await asyncio.start_unix_server(proxy, sock=sandbox.listen(box.door)):
            await sandbox.run(box, ["sh", "-c", script])

    asyncio.run(scenario())
    assert set(agents) == {b"curl", b"git", b"npm", b"pip"}
