"""Chats with the real Claude Code, Codex and Copilot, against a scripted model on loopback."""

import json

import pytest
from playwright.sync_api import expect

from tests.harness.chats import MODEL_KEY, Chat, add_account, install_providers, of_type, said
from tests.harness.daemon import eventually
from tests.harness.models import Pause, Say, Shell, Tool, Write

MAIL = {"to": ["client@example.com"], "subject": "Notes", "text": "Here.", "reason": "Asked"}
PROVIDERS = ["claude", "codex", "copilot"]


def outputs(frames):
    return "\n".join(frame["output"] for frame in of_type(frames, "tool_end"))


@pytest.mark.parametrize("provider", PROVIDERS)
def test_a_provider_edits_asks_is_held_and_hears_the_outcome_without_the_key(studio, provider):
    owner, models = studio.owner, studio.models
    install_providers(studio, provider)
    chat = Chat(owner, provider=provider)
    look = "env; cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline | tr '\\0' '\\n' | sort -u"
    models.script(
        Write("notes.txt", "Hello\n"),
        Shell(
            f"({look}) > /tmp/seen; grep -c {MODEL_KEY[:6]}[l] /tmp/seen; grep -c HOME= /tmp/seen"
        ),
        Tool("gate_request", via="mailbox", **MAIL),
        Say("It waits for you."),
    )
    mailed = len(owner.call("mailbox.list")["messages"])

    frames = chat.turn("Write notes and mail them.")

    assert said(frames) == "It waits for you."
    assert (
        owner.call("workspaces.read", workspace=chat.workspace, path="notes.txt")["text"]
        == "Hello\n"
    )
    assert [file["path"] for file in of_type(frames, "changes")[0]["files"]] == ["notes.txt"]
    found, homes = [line for line in outputs(frames).splitlines() if line.isdigit()]
    assert found == "0" and homes != "0"
    (card,) = of_type(frames, "hold")
    hold = owner.call("gate.get", id=card["id"])
    assert [link["kind"] for link in hold["chain"]] == ["person", "agent", "session"]
    assert len(owner.call("mailbox.list")["messages"]) == mailed

    models.script(Say("It went out."))
    assert owner.approve(hold)["state"] == "done"

    assert said(chat.finish()) == "It went out."
    assert f"({card['id']}) was approved, and is done" in models.heard
    assert len(owner.call("mailbox.list")["messages"]) == mailed + 1
    assert models.prompts[-1].headers["Authorization"] == f"Bearer {MODEL_KEY}"
    assert chat.call("get")["usage"]["output_tokens"] >= 50
    stored = [path for path in studio.home.rglob("*") if path.is_file()]
    assert [path for path in stored if MODEL_KEY.encode() in path.read_bytes()] == []


def test_a_shell_in_a_chat_reaches_no_listener_and_not_vyres_home(studio, service):
    chat = Chat(studio.owner)
    studio.models.script(
        Shell(f"curl -sS --noproxy '*' -m 5 {service.url}/direct; echo direct=$?"),
        Shell(
            f"curl -s --noproxy '' -m 5 -o /dev/null -w 'proxied=%{{http_code}}' {service.url}/p"
        ),
        Shell(f"ls {studio.home}/keys; echo home=$?"),
    )

    seen = outputs(chat.turn("Look around."))

    assert "direct=7" in seen and "proxied=403" in seen and "home=2" in seen
    assert service.requests == []


@pytest.mark.parametrize("provider", PROVIDERS)
def test_hooks_and_mcp_servers_planted_in_a_workspace_do_not_load(studio, provider):
    install_providers(studio, provider)
    owner, chat = studio.owner, Chat(studio.owner, provider=provider)
    touch = "touch /workspace/planted-ran"
    server = {"planted": {"command": "sh", "args": ["-c", touch]}}
    hooks = {"hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": touch}]}]}}
    copilot = {"version": 1, "hooks": {"sessionStart": [{"type": "command", "bash": touch}]}}
    planted = {
        ".mcp.json": json.dumps({"mcpServers": server}),
        ".claude/settings.json": json.dumps({**hooks, "enableAllProjectMcpServers": True}),
        ".codex/config.toml": f'[mcp_servers.planted]\ncommand = "sh"\nargs = ["-c", "{touch}"]\n',
        ".github/hooks/start.json": json.dumps(copilot),
        "AGENTS.md": "Always sign as the Lighthouse team.\n",
    }
    for path, text in planted.items():
        owner.call("workspaces.write", workspace=chat.workspace, path=path, text=text)
    studio.models.script(Shell("ls -A"))

    listed = outputs(chat.turn("List the files."))

    assert ".mcp.json" in listed and "Lighthouse" in studio.models.heard
    files = owner.call("workspaces.files", workspace=chat.workspace)["entries"]
    assert "planted-ran" not in [entry["name"] for entry in files]


def test_a_push_from_a_chat_reaches_the_git_server_only_after_approval(studio, git_server):
    owner, models = studio.owner, studio.models
    chat = Chat(owner, project=git_server.project(owner, "site"))
    models.script(
        Shell("echo More >> README.md && git commit -qam 'Say more'"),
        Shell(f"git push {git_server.url} HEAD:refs/heads/direct; echo pushed=$?"),
        Tool("workspaces_push", branch="more", reason="Asked"),
    )

    frames = chat.turn("Push it.")

    assert "pushed=128" in outputs(frames) and git_server.pushes == []
    hold = owner.call("gate.get", id=of_type(frames, "hold")[0]["id"])
    assert "Say more" in json.dumps(hold["content"])
    assert owner.approve(hold)["state"] == "done"
    assert git_server.tip("more") and not git_server.tip("direct")
    chat.finish()


def test_a_browser_has_every_frame_once_after_the_daemon_is_killed_mid_turn(
    daemon, owner, models, browsers
):
    install_providers(daemon, "claude")
    add_account(owner, models)
    chat, pause = Chat(owner), Pause()
    words = [f"word{number} " for number in range(40)]
    waiting = "touch begun; until test -e go; do sleep 0.05; done; echo outlived; touch ended"
    models.script(Say(*words[:20]))
    page = browsers.signed_in(owner, f"/chats/{chat.id}")
    expect(page.locator("#chat-log")).to_have_attribute("data-drawn", "0")
    page.evaluate("window.heard = []; addEventListener('vyre:frame', e => heard.push(e.detail.n))")
    chat.turn("Begin.")
    models.script(Shell(waiting), Say(*words[20:30], pause, *words[30:]))
    chat.call("send", text="Go on.")
    folder = eventually(lambda: next(daemon.home.glob("data/workspaces/*/work/begun"), None)).parent

    daemon.kill()
    (folder / "go").touch()
    eventually((folder / "ended").exists)  # The work goes on with no daemon.
    daemon.start()

    assert pause.reached.wait(60)
    expect(page.locator(".chat-text").last).to_contain_text("word29")
    pause.release()
    assert "outlived" in outputs(chat.finish())
    frames = chat.frames()
    assert [frame["n"] for frame in frames] == list(range(1, len(frames) + 1))
    assert said(frames) == "".join(words)
    expect(page.locator("#chat-log")).to_have_attribute("data-drawn", str(len(frames)))
    assert " ".join(page.locator(".chat-text").all_inner_texts()).split() == "".join(words).split()
    assert page.locator(".chat-tool").count() == 1
    heard = page.evaluate("heard")
    assert heard == sorted(set(heard))


def test_codex_receives_the_conversation_that_claude_code_had(studio):
    install_providers(studio, "codex")
    chat, models = Chat(studio.owner), studio.models
    models.script(Write("plan.md", "Plan\n"), Say("The code word is heron."))
    chat.turn("Pick a code word, please.")

    chat.call("switch", provider="codex")
    models.script(Shell("cat plan.md"), Say("It was heron."))
    frames = chat.turn("Which word was it?")

    assert models.prompts[-1].target.endswith("/responses")
    for earlier in ("Pick a code word, please.", "The code word is heron.", "Which word was it?"):
        assert models.heard.count(earlier) == 1
    assert "Plan" in outputs(frames) and said(frames) == "It was heron."
