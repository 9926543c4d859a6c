"""Accounts, projects and chats from the command line, as a new user meets them."""

import json
import os
import shutil

from tests.cli.conftest import Terminal
from tests.e2e.test_sessions import MAIL
from tests.harness.chats import MODEL_KEY, Chat
from tests.harness.daemon import BIN, Daemon
from tests.harness.git import git
from tests.harness.models import Say, Tool
from tests.harness.team import invite


def signed(daemon, *words, **how):
    """Runs a command that is held, and approves it."""
    held = json.loads(daemon.vyre(*words, "--json", **how).stdout)["held"]
    assert daemon.owner.approve(held)["state"] == "done"


def test_the_turn_after_an_approval_shows_unasked_and_keeps_what_was_typed(studio):
    chat, models = Chat(studio.owner), studio.models
    models.script(Tool("gate_request", via="mailbox", **MAIL), Say("It waits."), Say("It is out."))
    with Terminal(["chat", "open", chat.id], studio.environment) as terminal:
        terminal.type("Mail it.")
        terminal.expect("It waits.")
        os.write(terminal.ours, b"Half a th")
        terminal.expect("> Half a th")

        studio.owner.approve(studio.owner.call("gate.list", state="held")["holds"][0])

        terminal.expect("It is out.")
        terminal.shown = terminal.shown.partition("It is out.")[2]
        terminal.expect("> Half a th")
        terminal.type("ought.")
        terminal.expect("Done.")
    assert "Half a thought." in models.heard


def test_an_account_is_added_changed_and_removed(studio):
    def account():
        accounts = studio.owner.call("providers.list")["accounts"]
        return next((one for one in accounts if one["name"] == "local"), None)

    where = ["--name", "local", "--url", studio.models.url, "--model", "main"]
    signed(studio, "providers", "add", "compatible", *where, "--fallback", "spare", stdin=MODEL_KEY)
    assert (account()["models"], account()["fallback_model"]) == (["main"], "spare")
    signed(studio, "providers", "update", "local", "--budget", "50")
    assert (account()["monthly_tokens"], account()["fallback_model"]) == (50, "spare")
    signed(studio, "providers", "update", "local", "--fallback", "")
    assert not account()["fallback_model"]
    signed(studio, "providers", "key", "local", stdin="sk-second-0123456789\n")

    assert studio.vyre("chat", "new", "Hi.", "-p", "vyre", "--account", "local").stdout == "Done.\n"
    assert studio.models.prompts[-1].headers["Authorization"] == "Bearer sk-second-0123456789"
    assert "main" in studio.vyre("providers", "usage").stdout
    told = studio.vyre("doctor").stdout
    assert "The sandbox starts." in told and "local has used this month's budget" in told
    studio.vyre("providers", "remove", "local", "--yes")
    assert account() is None


def test_doctor_says_why_the_daemon_can_start_no_sandbox(tmp_path):
    assert shutil.which("bwrap", path=BIN) is None
    with Daemon(tmp_path / "home") as daemon:
        daemon.environment["PATH"] = str(BIN)
        daemon.start().set_up()
        daemon.environment["PATH"] = os.environ["PATH"]
        told = daemon.vyre("doctor").stdout
    assert "apt install bubblewrap" in told and "Chats need a model account" in told


def test_a_project_goes_from_clone_to_push_and_is_erased(studio, git_server, tmp_path):
    def projects(*words, **how):
        return studio.vyre("projects", *words, **how).stdout

    git_server.store_token(studio.owner)
    signed(studio, "projects", "clone", git_server.url, "site", "--token", "git")
    projects("fetch", "site")
    git_server.add({"news.md": "News\n"})
    assert "Fetched new commits" in projects("fetch", "site")
    projects("instruct", "site", "-", stdin="Be brief.\n")
    projects("rename", "site", "Shop")
    signed(studio, "projects", "push", "shop")
    assert git(git_server.bare, "show", "trunk:AGENTS.md") == "Be brief."

    teammate = invite(studio.owner, name="Editor")
    signed(studio, "projects", "share", "shop", "Editor")
    signed(studio, "projects", "allow", "shop", "pip")
    projects("revoke", "shop", "pypi.org")
    shown = projects("show", "shop")
    assert "Editor (use)" in shown and "files.pythonhosted.org" in shown and "pypi" not in shown
    projects("unshare", "shop", "Editor")
    assert teammate.call("projects.list")["projects"] == []
    signed(studio, "projects", "remove", "shop")

    (tmp_path / "notes").mkdir()
    (tmp_path / "notes/plan.md").write_text("Plan\n")
    projects("add", "Notes")
    projects("upload", "Notes", tmp_path / "notes", "--yes")
    signed(studio, "projects", "connect", "Notes", git_server.url, "--token", "git")
    projects("fetch", "Notes")
    signed(studio, "projects", "push", "Notes", "--branch", "notes")
    assert git(git_server.bare, "show", "notes:plan.md") == "Plan"
    assert "Shop" not in projects("list")
