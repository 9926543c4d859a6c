"""Projects and research as a real provider's program meets them."""

from tests.harness.chats import Chat
from tests.harness.models import Say, Shell, Tool


def test_a_chat_downloads_commits_and_asks_to_push_its_own_work(studio, git_server, service):
    owner, before = studio.owner, git_server.tip()
    project = git_server.project(owner, "Site")
    owner.do("projects.approve_hosts", project=project, hosts=[f"127.0.0.1:{service.port}"])
    other = owner.call("workspaces.add", project=project)["id"]
    owner.call("workspaces.run", workspace=other, command="git commit --allow-empty -m Other")
    download = f"no_proxy= NO_PROXY= curl -sS {service.url} > data"
    studio.models.script(
        Shell(f"{download}; git add data; git commit -qm 'Add data'"),
        Tool("workspaces_push", workspace=other),
        Tool("workspaces_push", reason="The data is in"),
        Say("I have asked."),
        Say("It is pushed."),
    )
    chat = Chat(owner, project=project)

    chat.turn("Add the data, and push it.")

    (hold,) = owner.call("gate.list", state="held")["holds"]
    (commit,) = owner.call("gate.get", id=hold["id"])["content"]["commits"]
    assert '+{"ok": true}' in commit["files"][0]["patch"]
    assert git_server.tip() == before
    assert owner.approve(hold)["state"] == "done"
    assert git_server.tip() == commit["id"]
    chat.finish()


def test_a_typed_address_and_a_projects_host_are_reads(studio, service, git_server):
    owner, site = studio.owner, git_server.service
    site.answer = service.answer
    project = owner.call("projects.add", name="Reading")["id"]
    owner.do("projects.approve_hosts", project=project, hosts=[f"127.0.0.1:{site.port}"])
    owner.do("web.enable", private_hosts=[f"127.0.0.1:{service.port}"])
    studio.models.script(
        Tool("web_fetch", url=f"{service.url}/tides"),
        Tool("web_fetch", url=f"{site.url}/anything"),
        Tool("web_fetch", url=f"{service.url}/tides?clients=42"),
        Say("One waits."),
    )

    Chat(owner, project=project).turn(f"Please read {service.url}/tides.")

    assert [r.target for r in service.requests + site.requests] == ["/tides", "/anything"]
    (hold,) = owner.call("gate.list", state="held")["holds"]
    assert hold["content"]["arguments"] == {"url": f"{service.url}/tides?clients=42"}
