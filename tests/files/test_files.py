import json
import random
import shutil
import socket
from hashlib import sha256
from types import SimpleNamespace
from urllib.parse import quote

import pytest

from tests.harness.callers import Caller
from tests.harness.daemon import eventually
from tests.harness.files import fetch, put, upload
from tests.harness.mcp_client import McpClient
from tests.harness.space import LocalSpace
from vyre_kernel.limits import DAY, KIB, MIB

TOOLS = ["files.list", "files.read", "files.write", "files.download", "files.search", "files.move"]


def names(caller, tool="files.list", **arguments):
    return [file["name"] for file in caller.call(tool, **arguments)["files"]]


def share(giver, item, to, access="view"):
    resource = giver.call("files.get", id=item)["resource"]
    giver.do("team.share", resource=resource, to=to.id, access=access)


def link(person, file, **terms):
    made = person.do("files.link", id=file, **terms)["id"]
    links = person.call("files.links", id=file)["links"]
    return made, next(one["url"] for one in links if one["id"] == made)


@pytest.mark.parametrize("size", [0, 1, 256 * KIB, MIB - 1, MIB, 2 * MIB + 256 * KIB + 7])
def test_no_size_or_range_loses_a_byte(boss, size):
    chance = random.Random(size)
    content = chance.randbytes(size)
    file = put(boss, f"sizes/{size}.bin", content)
    assert (file["size"], file["sha256"]) == (size, sha256(content).hexdigest())
    assert fetch(boss, file["id"]) == content
    for _ in range(8):
        start, end = sorted(chance.choice([chance.randint(0, size + 9), MIB, size]) for _ in "ab")
        assert fetch(boss, file["id"], start=start, end=end) == content[start:end]


def test_a_browser_can_resume_a_download(me, stranger):
    address = f"/v1/files/{put(me, 'a.html', b'0123456789')['id']}/1"
    for asked, status, body in [("2-4", 206, b"234"), ("-3", 206, b"789"), ("10-", 416, b"")]:
        reply = me.http.get(address, headers={"Range": f"bytes={asked}"})
        assert (reply.status_code, reply.content) == (status, body)
    stale = me.http.get(address, headers={"Range": "bytes=2-", "If-Range": '"other"'})
    assert stale.content == b"0123456789"
    assert stale.headers["content-disposition"].startswith("attachment")
    assert stranger.http.get(address).status_code == 401


def test_writing_again_loses_no_version(me):
    first = me.call("files.write", name="Notes/Plan.md", text="one")
    assert me.call("files.write", name="notes/plan.md", text="two")["id"] == first["id"]
    assert me.call("files.write", name="Notes/Plan.md", text="two")["version"] == 2
    stale = me.error("files.write", name="Notes/Plan.md", text="three", replaces=1)
    assert stale["code"] == "conflict"
    assert me.call("files.revert", id=first["id"], version=1)["version"] == 3
    assert [me.call("files.read", id=first["id"], version=n)["text"] for n in (1, 2, 3)] == [
        *("one", "two", "one")
    ]


@pytest.mark.parametrize("name", ["../x", "a/../../x", "a\\..\\x", "a\nb", "/", "a/" * 40 + "x"])
def test_a_path_cannot_leave_its_folder(boss, name):
    before = names(boss)
    assert upload(boss, name, b"x").status_code in (409, 413, 422)
    assert names(boss) == before


def test_a_cut_off_upload_leaves_nothing(me):
    staging = me.daemon.home / "data/blobs/staging"
    cookie = "; ".join(f"{c.name}={c.value}" for c in me.http.cookies.jar)
    head = (
        f"POST /v1/upload/files.upload?args={quote(json.dumps({'name': 'new/cut.bin'}))} HTTP/1.1"
        f"\r\nHost: localhost\r\nOrigin: {me.daemon.url}\r\nCookie: {cookie}"
        f"\r\nContent-Length: {9 * MIB}\r\n\r\n"
    )
    with socket.create_connection(("127.0.0.1", me.daemon.port)) as connection:
        connection.sendall(head.encode() + bytes(3 * MIB))
        eventually(lambda: list(staging.iterdir()))
    eventually(lambda: not list(staging.iterdir()))
    assert names(me) == []


def test_no_text_is_on_disk_in_the_clear(me):
    me.call("files.write", name="diary.txt", text="the zebrafinch sang")
    assert (
        me.call("files.search", query="SANG diary")["files"][0]["excerpt"] == "the zebrafinch sang"
    )
    stored = (path for path in me.daemon.home.rglob("*") if path.is_file())
    assert [path for path in stored if b"zebrafinch" in path.read_bytes()] == []


def test_others_find_nothing_until_it_is_shared(me, colleague):
    file = put(me, "Team/inner/budget.txt", b"quarterly")["id"]
    assert colleague.error("files.get", id=file) == colleague.error("files.get", id="f_" + "0" * 24)
    assert names(colleague, "files.search", query="quarterly") == []
    share(me, "Team/inner", colleague)
    assert names(colleague, "files.shared") == ["inner"]
    assert names(colleague, "files.search", query="quarterly") == ["budget.txt"]
    assert [one["name"] for one in colleague.call("files.get", id=file)["above"]] == ["inner"]
    assert [one["path"] for one in colleague.call("files.folders")["folders"]] == ["inner"]
    assert upload(colleague, file, b"mine").status_code == 404


def test_a_move_keeps_own_shares_and_drops_inherited_ones(me, colleague, stranger):
    inherited, own = (put(me, f"Open/{name}", b"x")["id"] for name in ("a.txt", "sub/b.txt"))
    me.call("files.add_folder", name="Closed")
    share(me, "Open", colleague, "edit")
    share(me, "Open/sub", colleague)
    _, url = link(me, own)
    theirs = colleague.call("files.add_folder", name="Mine")["id"]
    assert "who has" in colleague.error("files.move", id=inherited, folder=theirs)["message"]
    agent = me.add_agent(tools=TOOLS)
    assert "who has" in agent.error("files.move", id=inherited, folder="Closed")["message"]
    assert "itself" in me.error("files.move", id="Open", folder="Open/sub")["message"]
    for item in (inherited, "Open/sub"):
        me.call("files.move", id=item, folder="Closed")
    assert colleague.error("files.read", id=inherited)["code"] == "not_found"
    assert colleague.call("files.read", id=own)["text"] == "x"
    assert stranger.http.get(url).content == b"x"


def test_the_bin_gives_back_what_went_in_and_erasing_leaves_no_blob(me):
    blobs = me.daemon.home / "data/blobs"
    before = set(blobs.iterdir())
    early, late = (put(me, f"Old/{name}", name.encode())["id"] for name in ("early", "late"))
    assert "bin" in me.error("files.erase", id="Old")["message"]
    me.call("files.remove", id=early)
    folder = me.call("files.remove", id="Old")["id"]
    assert (names(me), sorted(names(me, "files.bin"))) == ([], ["Old", "early"])
    me.call("files.add_folder", name="old")
    assert me.error("files.restore", id=folder)["code"] == "conflict"
    me.call("files.restore", id=folder, name="Older")
    assert names(me, folder="Older") == ["late"]
    me.call("files.remove", id=folder)
    hold = me.ask("files.erase", id=folder)
    me.call("files.restore", id=folder)
    assert me.approve(hold)["state"] == "held"
    me.call("files.remove", id=folder)
    assert me.approve(hold)["state"] == "done"
    assert me.error("files.get", id=late)["code"] == "not_found"
    assert set(blobs.iterdir()) <= before


def test_pages_of_a_list_and_a_search_miss_nothing(me):
    wanted = [f"note {number}.txt" for number in range(7)]
    for name in wanted:
        put(me, name, b"shared words")
    for tool, asked in (("files.list", {}), ("files.search", {"query": "words"})):
        found, cursor = [], ""
        while cursor is not None:
            page = me.call(tool, limit=3, cursor=cursor, **asked)
            found, cursor = found + [file["name"] for file in page["files"]], page["cursor"]
        assert sorted(found) == wanted


def test_a_vault_value_reaches_no_model_and_no_link(me, secret):
    content = b"x" * (MIB - 5) + secret.encode()
    file, agent = put(me, "keys.txt", content)["id"], me.add_agent(tools=TOOLS)
    with McpClient(me.daemon.url, agent.key) as mcp:
        mcp.call("files_write", name="Drafts/hello.md", text="Hello")
        assert [one["name"] for one in mcp.call("files_list", folder="Drafts")["files"]] == [
            "hello.md"
        ]
        assert mcp.call("files_read", id=file, start=MIB - 6)["text"] == "x{{vault:token}}"
        assert mcp.call("files_search", query=secret[:8])["files"] == []
    piece = agent.post("files.download", {"id": file, "start": MIB - 5, "end": MIB - 2})
    assert piece.status_code == 422
    assert "secret token" in me.error("files.link", id=file)["message"]
    assert fetch(me, file) == content


def test_a_link_gives_one_version_until_it_is_ended(me, boss, stranger):
    file = put(me, "offer.txt", b"first")["id"]
    hold = me.ask("files.link", id=file)
    put(me, "offer.txt", b"second")
    assert me.call("files.links", id=file)["links"] == []
    me.approve(hold)
    (made,) = me.call("files.links", id=file)["links"]
    assert stranger.http.get(made["url"]).content == b"first"
    assert stranger.http.get(made["url"], headers={"Range": "bytes=1-2"}).content == b"ir"
    token = made["url"].rpartition("/")[2]
    assert token not in boss.post("log.export").text
    me.call("files.remove", id=file)
    assert stranger.http.get(made["url"]).status_code == 404
    me.call("files.restore", id=file)
    me.call("files.unlink", link=made["id"])
    assert stranger.http.get(made["url"]).status_code == 404


def test_a_link_does_not_outlive_its_creators_right(me, colleague, stranger):
    file = put(me, "offer.txt", b"first")["id"]
    share(me, file, colleague, "use")
    _, url = link(colleague, file)
    assert stranger.http.get(url).status_code == 200
    share(me, file, colleague, "view")
    assert stranger.http.get(url).status_code == 404
    assert colleague.call("files.links", id=file)["links"][0]["url"] is None


def test_a_link_expires_and_a_full_disk_keeps_nothing(tmp_path, monkeypatch):
    with LocalSpace(tmp_path / "home", "files") as space:
        owner = space.set_up()
        _, url = link(owner, put(owner, "a.txt", b"a")["id"], days=2)
        space.advance(DAY)
        assert Caller(space).http.get(url).status_code == 200
        space.advance(DAY + 1000)
        assert Caller(space).http.get(url).status_code == 404

        monkeypatch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(free=500 * MIB))
        assert "disk" in upload(owner, "b.txt", b"b").json()["error"]["message"]
        assert names(owner) == ["a.txt"]
        assert list((tmp_path / "home/data/blobs/staging").iterdir()) == []


def test_files_pass_to_and_from_a_workspace(me, secret):
    workspace = me.call("workspaces.add")["id"]
    where = {"workspace": workspace, "path": "in/data.bin"}
    me.call("files.to_workspace", id=put(me, "data.bin", b"\0\1")["id"], **where)
    assert fetch(me, me.call("files.from_workspace", name="back.bin", **where)["id"]) == b"\0\1"
    keys = put(me, "keys.txt", secret.encode())["id"]
    assert "secret" in me.error("files.to_workspace", id=keys, **where)["message"]


def test_the_cli_carries_a_folder_there_and_back(boss, tmp_path):
    vyre, source = boss.daemon.vyre, tmp_path / "trip"
    (source / "deep").mkdir(parents=True)
    (source / "deep/é.txt").write_text("kumquat")
    (source / "outside").symlink_to(tmp_path)
    assert "is a link" in vyre("files", "put", source, check=False).stderr
    (source / "outside").unlink()
    vyre("files", "put", source, "--to", "CLI")
    assert "é.txt" in vyre("files", "search", "kumquat").stdout
    assert "by Owner" in vyre("files", "show", "CLI/trip/deep/é.txt").stdout
    vyre("files", "get", "CLI/trip", "-o", tmp_path / "back")
    assert (tmp_path / "back/deep/é.txt").read_text() == "kumquat"


def test_an_attachment_needs_its_hash_and_the_right_to_the_file(me, colleague, secret):
    file, keys = put(me, "a.txt", b"a"), put(me, "keys.txt", secret.encode())

    def mail(one, **changes):
        attachment = {"file": one["id"], "sha256": one["sha256"], **changes}
        words = {"via": "mailbox", "to": ["client@example.com"], "text": "Hi", "reason": "Test"}
        return {**words, "attachments": [attachment]}

    assert "no version" in me.error("gate.request", **mail(file, sha256="0" * 64))["message"]
    assert "attachments[0].sha256" in me.error("gate.request", **mail(file, sha256=1))["message"]
    assert "secret token" in me.error("gate.request", **mail(keys))["message"]
    assert colleague.error("gate.request", **mail(file))["code"] == "not_found"
    share(me, file["id"], colleague)
    hold = colleague.ask("gate.request", **mail(file))
    (given,) = me.call("team.shares", to=colleague.id)["shares"]
    me.call("team.unshare", id=given["id"])
    assert colleague.approve(hold)["state"] != "done"
