import os
import subprocess

import pytest

from tests.harness.daemon import eventually


def paths(changes):
    return {file["path"]: file["status"] for file in changes["files"]}


def test_a_snapshot_lists_a_turn_and_its_diff_shows_it(bench):
    bench.sh("echo one > kept; echo old > gone")
    bench.snapshot()
    bench.sh("echo two >> kept; rm gone; printf '\\0\\1' > image; echo x > 'a \"b\" é\tc'")
    turn = bench.snapshot(label="Second turn")

    odd = 'a "b" é\tc'
    assert paths(turn) == {"kept": "modified", "gone": "deleted", "image": "added", odd: "added"}
    files = {file["path"]: file for file in bench.diff(snapshot=turn["snapshot"])["files"]}
    assert files["kept"]["patch"].endswith(" one\n+two\n")
    assert (files["kept"]["added"], files["image"]["added"]) == (1, None)
    assert files[odd]["patch"].endswith("+x\n")
    assert bench.snapshot()["snapshot"] is None
    assert bench.history()["snapshots"][0]["label"] == "Second turn"


def test_undo_keeps_later_turns_and_edits_by_hand(bench):
    bench.sh("echo first > first")
    first = bench.snapshot()["snapshot"]
    bench.sh("echo second > second")
    bench.snapshot()
    bench.write(path="notes/by hand.txt", text="mine")

    undone = bench.undo(snapshot=first)

    assert [entry["name"] for entry in bench.files()["entries"]] == ["notes", "second"]
    bench.undo(snapshot=undone["snapshot"])
    assert bench.read(path="first")["text"] == "first\n"


def test_an_undo_that_later_turns_build_on_changes_nothing(bench):
    bench.sh("echo a > file")
    first = bench.snapshot()["snapshot"]
    bench.sh("echo b > file")
    assert "Later changes build on these, in file" in bench.refusal("undo", snapshot=first)
    assert bench.read(path="file")["text"] == "b\n"
    assert "no such snapshot" in bench.refusal("undo", snapshot="1" * 40)


def test_an_agent_cannot_reach_or_wreck_the_snapshots(bench):
    bench.sh("mkdir src; echo precious > src/file")
    bench.snapshot()
    bench.sh("test ! -e /snapshots && test ! -e ../snapshots && rm -rf .git src")
    bench.undo(snapshot=bench.snapshot()["snapshot"])
    assert bench.read(path="src/file")["text"] == "precious\n"


def test_planted_git_settings_do_not_run_or_hide_a_change(bench):
    plant = """
        git config core.fsmonitor 'touch /workspace/ran; false'
        git config filter.x.clean 'touch /workspace/ran; cat'
        echo '* filter=x -diff' > .gitattributes
    """
    bench.sh(f"""git init -q inner; cd inner; echo a > file; git add file
                 git -c user.name=a -c user.email=a@example.com commit -qm a
                 {plant} cd ..; {plant}""")
    bench.snapshot()
    bench.sh("echo b > inner/file")

    (change,) = bench.diff(snapshot=bench.snapshot()["snapshot"])["files"]

    assert (change["path"], change["patch"][-6:]) == ("inner/file", "-a\n+b\n")
    assert not (bench.folder / "ran").exists()


def test_links_and_pipes_are_never_followed(bench, tmp_path):
    (tmp_path / "private").write_text("outside")
    bench.sh("mkdir folder; echo a > folder/private; echo a > pipe")
    bench.snapshot()
    bench.sh(
        f"rm -r folder pipe; ln -s {tmp_path} folder; ln -s {tmp_path}/private link; mkfifo pipe"
    )

    for path in ("link", "folder/private"):
        assert "links are not followed" in bench.refusal("read", path=path)
    assert "links are not followed" in bench.refusal("files", path="folder")
    assert "links are not followed" in bench.refusal("write", path="folder/new", text="x")
    assert "links are not followed" in bench.refusal("delete", path="folder/private")
    assert "not a plain file" in bench.refusal("read", path="pipe")
    turn = bench.snapshot()
    assert paths(turn) == {
        **dict.fromkeys(["folder", "link"], "added"),
        **dict.fromkeys(["folder/private", "pipe"], "deleted"),
    }
    assert "outside" not in str(bench.diff())
    bench.write(path="link", text="replaced")
    bench.delete(path="folder")
    assert os.listdir(tmp_path) == ["private"]  # noqa: PTH208
    assert (tmp_path / "private").read_text() == "outside"


@pytest.mark.parametrize("path", ["../snapshots/HEAD", "/etc/hostname", "a/../../b", "", "a\0b"])
def test_a_path_cannot_leave_the_workspace(owner, path):
    refusal = owner.error("workspaces.read", workspace="w_any", path=path)
    assert refusal["message"].startswith("path: give")


def test_files_go_in_and_out_whole(owner, bench, upload):
    content = os.urandom(3 << 20)
    assert upload("workspaces.upload", content, workspace=bench.id, path="in/data").is_success
    assert bench.read(path="in/data") == {"text": None, "size": len(content)}
    fetched = owner.post("workspaces.download", {"workspace": bench.id, "path": "in/data"})
    assert fetched.content == content
    bench.sh("echo true > script; chmod +x script")
    bench.write(path="script", text="echo edited")
    assert bench.sh("./script") == "edited"


def test_a_huge_file_is_named_and_the_rest_is_recorded(bench):
    bench.sh("truncate -s 101M huge; echo a > small; mkdir node_modules; echo a > node_modules/a")
    turn = bench.snapshot()
    assert (paths(turn), turn["skipped"]) == ({"small": "added"}, ["huge"])


def test_a_long_diff_says_that_it_is_cut(bench):
    bench.sh("echo a > a; seq 500000 > b")
    changes = bench.diff()
    assert changes["truncated"]
    assert [file["patch"] is None for file in changes["files"]] == [False, True]


def test_a_command_is_stopped_at_its_time(bench):
    done = bench.run(command="echo begun >&2; sleep 600", seconds=1)
    assert (done["timed_out"], done["output"]) == (True, "begun\n")


def test_secrets_stay_out_of_a_workspace(owner, bench):
    owner.do("vault.put", name="shop", value="shop-secret-1", hosts=[])
    assert "secret shop" in bench.refusal("write", path="a", text="key=shop-secret-1")
    assert "secret shop" in bench.refusal("run", command="echo shop-secret-1 > a")
    assert bench.files()["entries"] == []


def test_a_listing_that_is_cut_says_so_wherever_git_stands_in_it(bench):
    bench.sh("touch $(seq 5000)")
    assert (len(bench.files()["entries"]), bench.files()["truncated"]) == (5000, False)
    bench.sh("touch $(seq 5010)")
    assert (len(bench.files()["entries"]), bench.files()["truncated"]) == (5000, True)


def test_an_erased_workspace_leaves_nothing_however_deep_or_locked(owner, daemon, bench):
    scratch = daemon.home / "data/scratch"
    try:
        bench.sh("mkdir -p $(printf 'a/%.0s' $(seq 1500)) locked/in && chmod 0 locked")
        assert "too deep" in bench.refusal("delete", path="a")
        owner.do("workspaces.erase", workspace=bench.id)
        eventually(lambda: not any(scratch.iterdir()))
        assert not bench.folder.exists()
    finally:  # pytest could not remove them either.
        subprocess.run(["rm", "-rf", bench.folder, *scratch.iterdir()], check=False)


def test_a_workspace_outlives_a_restart(daemon, bench):
    bench.write(path="a", text="a")
    turn = bench.snapshot()
    daemon.restart()
    assert paths(bench.undo(snapshot=turn["snapshot"])) == {"a": "deleted"}
