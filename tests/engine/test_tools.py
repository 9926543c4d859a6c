import asyncio
import base64
import os
import select
import signal

import pytest

from tests.sessions.test_providers import PNG
from vyre_engine import limits
from vyre_engine.tools import Failed, commands, files

TOOLS = {tool.definition.name: tool for tool in (*commands.TOOLS, *files.TOOLS)}


@pytest.fixture(autouse=True)
def workspace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def call(name, **arguments):
    return asyncio.run(TOOLS[name].run(arguments))


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (b"a\nb\nc", b"a\nB\nb\nc"),
        (b"\xef\xbb\xbfa\r\nb\r\nc\r\n", b"\xef\xbb\xbfa\r\nB\r\nb\r\nc\r\n"),
        (b"caf\xe9\r\na\nb\n", b"caf\xe9\r\na\nB\nb\n"),
    ],
)
def test_an_edit_keeps_every_other_byte_the_mode_and_a_link(tmp_path, before, after):
    (tmp_path / "real").write_bytes(before)
    (tmp_path / "real").chmod(0o751)
    (tmp_path / "-link").symlink_to("real")
    diff = call("edit_file", path="-link", old="a\nb", new="a\nB\nb")
    assert diff.startswith("--- -link\n+++ -link\n@@") and "\n+B" in diff
    assert (tmp_path / "real").read_bytes() == after
    assert (tmp_path / "real").stat().st_mode & 0o777 == 0o751
    assert sorted(path.name for path in tmp_path.iterdir()) == ["-link", "real"]


def test_an_edit_that_is_not_exact_changes_nothing(tmp_path):
    call("write_file", path="new/file", text="one one")
    for old, cause in (("two", "is not in"), ("one", "occurs 2 times"), ("", "old: ")):
        with pytest.raises(Failed, match=cause):
            call("edit_file", path="new/file", old=old, new="1")
    assert (tmp_path / "new/file").read_text() == "one one"
    call("edit_file", path="new/file", old="one", new="1", everywhere=True)
    assert (tmp_path / "new/file").read_text() == "1 1"


def test_reading_is_bounded_says_where_to_go_on_and_never_waits(tmp_path):
    (tmp_path / "long").write_bytes(b"\xef\xbb\xbf" + (b"x" * 100 + b"\r\n") * 5000)
    assert (
        call("read_file", path="long", lines=1) == f"1\t{'x' * 100}\n[There is more, from line 2.]"
    )
    assert len(call("read_file", path="long")) < limits.OUTPUT_BYTES * 1.1
    assert call("read_file", path="long", first_line=5000) == f"5000\t{'x' * 100}"
    (tmp_path / "dot.png").write_bytes(base64.b64decode(PNG))
    assert call("read_file", path="dot.png").media_type == "image/png"
    (tmp_path / "false.png").write_text("Not found")
    assert call("read_file", path="false.png") == "1\tNot found"
    os.mkfifo("pipe")
    (tmp_path / "wide").write_text("text", encoding="utf-16")
    with (tmp_path / "huge").open("wb") as huge:
        huge.truncate(limits.FILE_BYTES + 1)
    for path, cause in (("pipe", "not a regular"), ("wide", "UTF-16"), ("huge", "more than")):
        with pytest.raises(Failed, match=cause):
            call("read_file", path=path)


def test_a_search_takes_its_pattern_as_a_pattern(tmp_path):
    for path in ("a.py", "a.txt", ".git/a.py"):
        call("write_file", path=path, text="x\n--flag 12\n")
    assert call("search", pattern=r"--FLAG \d+", glob="*.py", ignore_case=True) == (
        "./a.py:2:--flag 12\n"
    )
    assert call("search", pattern="", glob="*.txt", names_only=True) == "./a.txt\n"
    assert call("search", pattern="absent") == "[Nothing matches.]"
    with pytest.raises(Failed, match="parenthesis"):
        call("search", pattern="(")


def test_a_commands_output_keeps_both_ends_and_its_failure_is_told():
    output = call("shell", command="seq 2000000")
    assert output.startswith("1\n2\n") and output.endswith("\n2000000\n")
    assert "bytes left out" in output and len(output) < limits.OUTPUT_BYTES + 50
    with pytest.raises(Failed, match=r"oops\s+\[Exit code 3"):
        call("shell", command="cat; echo oops >&2; exit 3")


def test_a_slow_command_ends_with_its_children_and_a_background_one_is_not_waited_for():
    os.mkfifo("pipe")
    pipe = os.open("pipe", os.O_RDONLY | os.O_NONBLOCK)

    async def slow():
        with pytest.raises(Failed, match=r"begun\s+\[Ended after 0.5 seconds"):
            await TOOLS["shell"].run(
                {"command": "echo begun; sleep 99 >pipe & wait", "seconds": 0.5}
            )
        assert (await asyncio.to_thread(select.select, [pipe], [], [], 20))[0]
        os.kill(int(await TOOLS["shell"].run({"command": "sleep 999 & echo $!"})), signal.SIGKILL)

    asyncio.run(slow())
    os.close(pipe)
