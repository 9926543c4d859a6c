import pytest

from tests.harness.daemon import eventually
from tests.harness.git import TOKEN, git


@pytest.fixture
def project(owner, git_server, name):
    return git_server.project(owner, name)


@pytest.fixture
def bench(open_bench, project):
    bench = open_bench(project)
    bench.sh("echo \"print('goodbye')\" > src/app.py; git commit -qam 'Say goodbye'")
    return bench


def test_person_decides_a_push_and_exactly_the_signed_commit_goes(owner, bench, git_server):
    signed, before = bench.sh("git rev-parse HEAD"), git_server.tip()
    agent = owner.add_agent(tools=["workspaces.push"])
    held = agent.ask("workspaces.push", workspace=bench.id, reason="It is ready")
    bench.sh("echo later > later; git add later; git commit -qm Later")

    (shown,) = owner.call("gate.get", id=held["id"])["content"]["commits"]
    assert (shown["id"], shown["message"]) == (signed, "Say goodbye")
    assert shown["files"][0]["patch"].endswith("-print('hello')\n+print('goodbye')\n")
    assert (git_server.tip(), git_server.pushes) == (before, [])

    assert owner.approve(held)["state"] == "done"
    assert (git_server.tip(), len(git_server.pushes)) == (signed, 1)
    second = owner.approve(bench.ask_to_push())
    assert [commit["message"] for commit in second["content"]["commits"]] == ["Later"]
    assert second["state"] == "done"
    git(git_server.bare, "fsck", "--strict")
    assert "nothing to push" in bench.refusal("push")


def test_secrets_stay_out_of_a_project_on_disk(daemon, owner, bench):
    assert owner.approve(bench.ask_to_push(branch="fix/words"))["state"] == "done"
    stored = [path for path in daemon.home.rglob("*") if path.is_file()]
    assert [path for path in stored if TOKEN.encode() in path.read_bytes()] == []


def test_a_branch_that_moved_is_not_overwritten(owner, project, bench, git_server):
    held = bench.ask_to_push(force=True)
    theirs = git_server.add({"other": "theirs\n"})

    hold = owner.approve(held)

    assert (hold["state"], git_server.tip()) == ("held", theirs)
    assert "fetch the project" in hold["error"]["message"]
    assert owner.call("projects.fetch", project=project)["commit"] == theirs
    assert "1 commit that this push lacks" in bench.refusal("push")
    bench.update()
    assert owner.approve(bench.ask_to_push())["state"] == "done"
    assert git(git_server.bare, "show", "trunk:other") == "theirs"


def test_a_new_branch_does_not_overwrite_one_made_meanwhile(owner, bench, git_server):
    held = bench.ask_to_push(branch="topic")
    git(git_server.bare, "branch", "topic", "trunk")
    assert owner.approve(held)["state"] == "held"
    assert git_server.tip("topic") == git_server.tip()


def test_force_is_part_of_what_is_signed(owner, bench, git_server):
    bench.sh("git checkout -q --orphan fresh; git commit -qm 'Start again'")
    assert "lacks" in bench.refusal("push")
    hold = owner.approve(bench.ask_to_push(force=True))
    assert hold["content"]["title"].startswith("Force-push 1 commit to trunk")
    assert (hold["content"]["drops"], git_server.tip()) == (1, bench.sh("git rev-parse HEAD"))


def test_a_refusal_returns_to_held_with_the_servers_words(owner, bench, git_server):
    hook = git_server.bare / "hooks/pre-receive"
    hook.parent.mkdir(exist_ok=True)
    hook.write_text(f"#!/bin/sh\necho protected branch, {TOKEN}; exit 1\n")
    hook.chmod(0o755)
    hold = owner.approve(bench.ask_to_push())
    assert hold["state"] == "held"
    assert "protected branch, {{vault:git}}" in hold["error"]["message"]


@pytest.mark.parametrize(
    ("spoil", "state"),
    [
        (lambda reply: None, "unknown"),
        (lambda reply: (502, b""), "unknown"),
        (lambda reply: (reply[0], reply[1][:20], reply[2]), "unknown"),
        (lambda reply: (reply[0], reply[1][:-2], reply[2]), "done"),
    ],
)
def test_at_most_once_when_the_answer_is_lost(owner, bench, git_server, spoil, state):
    git_server.service.answer = lambda request: spoil(git_server.answer(request))
    assert owner.approve(bench.ask_to_push())["state"] == state
    assert len(git_server.pushes) == 1


@pytest.mark.parametrize(
    "hide",
    [
        "{} > key; git add key; git commit -qm Add; git rm -q key; git commit -qm Remove",
        "(head -c 1048570 /dev/zero; {}) > big; git add big; git commit -qm Add",
        "{} | git commit -q --allow-empty -F -",
    ],
    ids=["removed again", "in a binary", "in a message"],
)
def test_a_push_or_merge_that_holds_a_secret_is_refused(bench, hide):
    bench.sh(hide.format(f"printf %s {TOKEN[:9]} {TOKEN[9:]}"))
    assert "holds the value of the secret git" in bench.refusal("push")
    assert "holds the value of the secret git" in bench.refusal("merge")


def test_the_card_shows_what_a_later_commit_removes_or_attributes_hide(owner, bench):
    bench.sh("""echo '* -diff' > .gitattributes; echo clients > list; git add .; git commit -qm Add
                git rm -q list; git commit -qm Remove""")
    added = owner.call("gate.get", id=bench.ask_to_push()["id"])["content"]["commits"][1]
    assert added["files"][1]["patch"].endswith("+clients\n")


def test_a_workspaces_settings_do_not_steer_a_push(owner, bench, git_server, service):
    bench.sh(f"""git config url.{service.url}/.insteadOf {git_server.url}
                 git config remote.origin.pushurl {service.url}
                 printf '#!/bin/sh\\ntouch /workspace/ran' > .git/hooks/pre-push
                 chmod +x .git/hooks/pre-push""")
    assert owner.approve(bench.ask_to_push())["state"] == "done"
    assert (service.requests, (bench.folder / "ran").exists()) == ([], False)


def test_merged_work_is_pushed_from_the_project(owner, project, bench, git_server):
    merged = bench.merge()["commit"]
    assert owner.do("projects.push", project=project)["commit"] == merged == git_server.tip()


def test_a_fetch_follows_branches_and_tags(owner, project, open_bench, git_server):
    git(git_server.bare, "branch", "topic", "trunk")
    owner.call("projects.fetch", project=project)
    git(git_server.bare, "branch", "-m", "topic", "topic/one")
    git(git_server.bare, "tag", "-am", "First", "v1", "trunk")
    git_server.add({"new": "new\n"})
    owner.call("projects.instruct", project=project, text="Be brief.")

    assert owner.call("projects.fetch", project=project)["changed"]

    assert owner.call("projects.get", project=project)["branch"] == "trunk"
    assert open_bench(project).sh("git tag; cat new AGENTS.md") == "v1\nnew\nBe brief."


def test_secrets_stay_out_even_if_the_remote_has_one(owner, project, git_server, open_bench):
    leaked = git_server.add({"key": TOKEN})
    assert "secret git" in owner.error("projects.fetch", project=project)["message"]
    assert open_bench(project).run(command=f"git cat-file -e {leaked}")["code"] != 0


def test_a_failed_clone_says_why_and_can_be_mended(owner, git_server, name):
    project = owner.do("projects.clone", name=name, url=git_server.url)["id"]
    why = eventually(lambda: owner.call("projects.get", project=project)["fetch_error"])
    assert "It wants a token" in why
    assert "not cloned yet" in owner.error("workspaces.add", project=project)["message"]
    token = git_server.store_token(owner)
    owner.do("projects.connect", project=project, url=git_server.url, token=token)
    eventually(lambda: not owner.call("projects.get", project=project)["cloning"])
    assert owner.call("projects.read", project=project, path="README.md")["text"] == "# Site\n"


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"url": "git@example.com:site.git"}, "SSH is not supported"),
        ({"url": "file:///etc"}, "url: give a web address"),
        ({"url": "http://example.com/site.git"}, "must start with https"),
        ({"url": "https://me:pw@example.com/site.git"}, "leave the user name and password out"),
        ({"url": "https://example.com/a.git", "token": "plain"}, "vyre vault put"),
    ],
)
def test_a_bad_remote_is_refused_with_the_cause(owner, arguments, words):
    assert words in owner.error("projects.clone", **arguments)["message"]


def test_no_words_of_a_commit_leave_without_being_on_the_card(owner, bench):
    (plain,) = owner.call("gate.get", id=bench.ask_to_push()["id"])["content"]["commits"]
    assert not plain.get("headers")
    bench.sh(
        r"""git cat-file commit HEAD > /tmp/c
        sed -i 's/^committer .*</note First\ncommitter Second </' /tmp/c
        printf '\0Third' >> /tmp/c
        git update-ref HEAD $(git hash-object -t commit -w --literally /tmp/c)"""
    )

    (shown,) = owner.call("gate.get", id=bench.ask_to_push(branch="b")["id"])["content"]["commits"]

    assert [line.split()[1] for line in shown["headers"]] == ["First", "Second"]
    assert shown["message"] == "Say goodbye\n\0Third"
