"""The two ends of a sync, against each other and against an end that breaks off."""

import json
import os
import socket
import subprocess
import sys

import pytest

from vyre_adapters.devices import mirror


@pytest.fixture
def ends(tmp_path):
    for end in ("server", "device"):
        (tmp_path / end).mkdir()
    return tmp_path / "server", tmp_path / "device"


def command(end):
    return [sys.executable, "-IS", mirror.__file__, end.name, f"{end}.ledger"]


def sync(ends):
    pair = socket.socketpair()
    with pair[0], pair[1]:
        running = [
            subprocess.Popen(command(end), cwd=end, stdin=side, stdout=side)
            for end, side in zip(ends, pair, strict=True)
        ]
    assert [process.wait(60) for process in running] == [0, 0]
    assert contents(ends[0]) == contents(ends[1])
    return contents(ends[0])


def contents(end):
    return {
        str(path.relative_to(end)): str(path.readlink())
        if path.is_symlink()
        else path.is_file() and (path.read_bytes(), os.access(path, os.X_OK))
        for path in end.rglob("*")
    }


def test_changes_at_both_ends_meet_and_a_new_lease_takes_nothing(ends):
    server, device = ends
    odd = os.fsdecode(b"caf\xe9 \n.txt")
    for name in ("both", "gone", "becomes-folder", "folder/old", "becomes-link/inner", odd):
        (server / name).parent.mkdir(exist_ok=True)
        (server / name).write_text(name, errors="replace")
    (device / "late").write_text("from an old lease")
    assert "late" not in sync(ends)

    (server / "both").write_text("the server's")
    (device / "both").write_text("the device's, which wins")
    (server / "gone").unlink()
    (server / "folder/new").write_bytes(big := os.urandom(3 << 20))
    script = "rm -r folder becomes-*; mkdir becomes-folder; ln -s ../ becomes-link; chmod +x both"
    subprocess.run(["sh", "-ec", script], cwd=device, check=True)

    assert sync(ends) == {
        "both": (b"the device's, which wins", True),
        "folder": False,
        "folder/new": (big, False),
        "becomes-folder": False,
        "becomes-link": "..",
        odd: (b"caf? \n.txt", False),
    }


def framed(*pieces):
    return b"".join(len(piece).to_bytes(4) + piece for piece in pieces)


@pytest.mark.parametrize(
    ("second", "rest", "code"),
    [("b", [b"half"], mirror.CUT), ("../b", [b""], 1), ("/b", [b""], 1)],
    ids=["cut", "upward", "absolute"],
)
def test_changes_that_are_cut_or_lead_outside_are_not_applied_in_part(ends, second, rest, code):
    server = ends[0]
    (server / "a").write_text("kept")
    before, mark = sync(ends), ["file", 3, 1, 0o644]
    second = str(server.parent) + second if second.startswith("/") else second
    sent = framed(json.dumps([{"a": mark, second: mark}, []]).encode(), b"new", b"", *rest)

    done = subprocess.run(command(server), cwd=server, input=sent, capture_output=True)

    assert done.returncode == code and contents(server) == before
    assert not (server.parent / "b").exists()
