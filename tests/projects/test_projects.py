import io
import json
import tarfile

import pytest

from tests.harness.git import commit, git
from tests.harness.team import invite, make_group


@pytest.fixture(scope="module")
def member(owner):
    return invite(owner, "member")


def names(person):
    return [project["name"] for project in person.call("projects.list")["projects"]]


def test_deny_is_absence_for_a_project_without_a_seat(owner, member, project, name, open_bench):
    missing = member.error("projects.get", project="p_none")
    assert member.error("projects.get", project=project) == missing
    assert member.error("workspaces.add", project=project) == missing
    assert member.error("workspaces.files", workspace=open_bench(project).id) == missing
    assert name not in names(member)
    assert member.call("workspaces.list", project=project)["workspaces"] == []
    assert member.call("projects.add", name=name)["id"] != project


def test_a_seat_gives_just_its_level_and_ends_at_once(owner, member, project, open_bench):
    group = make_group(owner, "Readers", member)
    seat = owner.do("team.share", to=group, resource=f"projects/{project}", access="view")
    bench = open_bench(project, member)
    bench.write(path="a", text="a")
    assert member.error("workspaces.merge", workspace=bench.id)["code"] == "not_found"
    assert member.error("projects.instruct", project=project, text="x")["code"] == "not_found"
    owner.call("team.unshare", id=seat["id"])
    assert member.error("workspaces.read", workspace=bench.id, path="a")["code"] == "not_found"
    member.do("workspaces.erase", workspace=bench.id)
    assert not bench.folder.exists()


def test_managing_a_project_opens_no_way_out(member, name):
    project = member.call("projects.add", name=name)["id"]
    for tool, arguments in (
        ("projects.approve_hosts", {"hosts": ["example.com"]}),
        ("projects.connect", {"url": "https://example.com/site.git"}),
    ):
        assert member.error(tool, project=project, **arguments)["code"] == "not_found"


def test_chats_work_apart_and_merge_back(owner, project, open_bench):
    one, other = open_bench(project), open_bench(project)
    one.write(path="one", text="1\n")
    other.write(path="other", text="2\n")
    assert one.merge(message="Add one")["merged"]
    assert [entry["name"] for entry in other.files()["entries"]] == ["other"]
    assert other.merge()["merged"]
    assert (one.merge()["merged"], one.diff()["files"]) == (False, [])
    listed = owner.call("projects.files", project=project)["entries"]
    assert [(entry["name"], entry["size"]) for entry in listed] == [("one", 2), ("other", 2)]


def test_a_conflict_changes_nothing_until_it_is_resolved(owner, project, open_bench):
    owner.call("projects.instruct", project=project, text="Start\n")
    bench = open_bench(project)
    bench.write(path="AGENTS.md", text="Mine\n")
    owner.call("projects.instruct", project=project, text="Theirs\n")

    assert "has changed AGENTS.md too" in bench.refusal("merge")
    assert bench.update()["conflicts"] == ["AGENTS.md"]
    assert "Conflict marks are left in AGENTS.md" in bench.refusal("merge")
    assert owner.call("projects.read", project=project, path="AGENTS.md")["text"] == "Theirs\n"
    bench.write(path="AGENTS.md", text="Both\n")
    bench.merge()
    assert owner.call("projects.read", project=project, path="AGENTS.md")["text"] == "Both\n"


def test_one_workspace_takes_in_anothers_commits(project, open_bench):
    task, whole = open_bench(project), open_bench(project)
    task.write(path="part", text="done")
    task.commit()
    assert whole.update(source=task.id)["conflicts"] == []
    assert whole.read(path="part")["text"] == "done"


def test_a_malformed_tree_does_not_enter_the_project(owner, project, open_bench):
    bench = open_bench(project)
    bench.sh("""blob=$(echo x | git hash-object -w --stdin)
        tree=$(printf '100644 blob %s\\t.git\\n' $blob | git mktree)
        git update-ref HEAD $(git commit-tree -m Bad $tree)""")
    assert ".git" in bench.refusal("merge")
    assert owner.call("projects.get", project=project)["commits"] == []


def test_a_folder_is_uploaded_with_its_history_and_comes_back(daemon, owner, tmp_path, open_bench):
    folder = tmp_path / "My site"
    folder.mkdir()
    git(folder, "init", "-q")
    first = commit(folder, {"a.txt": "a\n", "old": "", ".gitignore": ".env\n"}, "First")
    (folder / "old").unlink()
    (folder / ".env").write_text("ignored")
    (folder / "née.txt").write_bytes(b"new\r\n")
    (folder / "link").symlink_to(tmp_path)

    project = json.loads(daemon.vyre("projects", "add", "--from", folder, "--json").stdout)["id"]

    bench = open_bench(project)
    assert bench.sh("git branch --show-current; git rev-parse HEAD^") == f"trunk\n{first}"
    assert [e["name"] for e in bench.files()["entries"]] == [
        ".gitignore",
        "a.txt",
        "link",
        "née.txt",
    ]
    assert "Add files from a folder" in daemon.vyre("projects", "show", "my site").stdout
    daemon.vyre("projects", "export", "My site", "-o", tmp_path / "bundle")
    git(tmp_path, "clone", "-q", "bundle", "back")
    assert (tmp_path / "back/née.txt").read_bytes() == b"new\r\n"


def test_a_bad_upload_is_refused_and_leaves_nothing(owner, project, upload, tmp_path):
    def tar(name, content=b"x"):
        packed, member = io.BytesIO(), tarfile.TarInfo(name)
        member.size = len(content)
        with tarfile.open(fileobj=packed, mode="w") as archive:
            archive.addfile(member, io.BytesIO(content))
        return packed.getvalue()

    owner.do("vault.put", name="shop", value="shop-secret-1", hosts=[])
    for content, words in (
        (b"words" * 400, "not a plain tar"),
        (tar("../up"), "not a plain tar"),
        (tar("key", b"shop-secret-1"), "the secret shop"),
    ):
        assert (
            words in upload("projects.upload", content, project=project).json()["error"]["message"]
        )
    owner.call("projects.instruct", project=project, text="Be brief.")
    stored = owner.daemon.home / "data/projects" / project
    objects = git(stored, "cat-file", "--batch-all-objects", "--batch-check=%(objecttype)")
    assert sorted(objects.split()) == ["blob", "commit", "tree"]


def test_erasing_a_project_takes_its_files_and_channels(daemon, owner, project, name, open_bench):
    bench = open_bench(project)
    held = json.loads(daemon.vyre("projects", "allow", name, "pip", "--json").stdout)["held"]
    assert owner.approve(held)["result"]["hosts"] == ["files.pythonhosted.org", "pypi.org"]
    owner.do("projects.remove", project=project)
    assert name not in names(owner)
    assert not bench.folder.exists()
    assert sum(project in event["resource"] for event in owner.events("channel.closed")) == 2
