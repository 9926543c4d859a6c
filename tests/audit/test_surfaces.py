"""The log through its commands and its pages, on a real daemon."""

import json
import os
import shutil
import subprocess
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import expect

from tests.harness.browser import approve_in_dialog, check_accessible, press, screenshots
from tests.harness.daemon import BIN, eventually
from tests.harness.team import invite
from vyre_proof import receipts
from vyre_proof.checkpoints import LogKey

LETTER = {"via": "mailbox", "to": ["client@example.com"], "text": "Hello", "reason": "Asked"}


@contextmanager
def running(environment, *words):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([BIN / "vyre", *words], env=environment, **pipes) as process:
        try:
            yield process
        finally:
            process.kill()


def test_the_command_filters_reports_and_follows_across_a_restart(daemon, owner, agent, tmp_path):
    agent.call("system.echo", text="first")
    shown = daemon.vyre("log", "--agent", "assistant", "--all", "--since", "1h").stdout
    assert shown.splitlines()[1].endswith("assistant (for Owner) used system.echo.")
    assert "first" in daemon.vyre("log", "show", shown.splitlines()[1].split()[0]).stdout
    assert daemon.vyre("log", "list", "--until", "2001-01-01").stdout == ""
    assert "--since: cannot read" in daemon.vyre("log", "--since", "1/2/27", check=False).stderr
    assert "after the verb" in daemon.vyre("log", "--tool", "x", "erase", check=False).stderr
    assert "Agent of Owner" in daemon.vyre("log", "report").stdout
    daemon.vyre("log", "report", "-o", tmp_path / "report.md")
    assert "## What was approved" in (tmp_path / "report.md").read_text()
    assert json.loads(daemon.vyre("log", "feed").stdout)["events"][0]["seq"] == 1

    with running(daemon.environment, "log", "-f", "--tool", "system.echo", "--json") as follower:
        texts = (json.loads(line)["data"]["arguments"]["text"] for line in follower.stdout)
        assert next(texts) == "first"
        agent.call("system.echo", text="second")
        assert next(texts) == "second"
        daemon.restart()
        agent.call("system.echo", text="third")
        assert next(texts) == "third"

    owner.approve(
        json.loads(daemon.vyre("log", "erase", "--tool", "system", "--json").stdout)["held"]
    )
    eventually(lambda: owner.call("log.erasures")["erasures"][0]["state"] == "done")
    assert "tool system  Owner  done" in daemon.vyre("log", "erasures").stdout
    assert "Verified" in daemon.vyre("log", "verify").stdout


def test_a_paired_cli_raises_the_alarm_in_ordinary_use(daemon, owner, browsers, tmp_path):
    state = tmp_path / "laptop-state"
    laptop = {**os.environ, "VYRE_HOME": str(tmp_path / "laptop"), "XDG_STATE_HOME": str(state)}

    def status_a_while_later():
        for kept in state.glob("vyre/checkpoints/*"):
            os.utime(kept, (0, 0))
        with running(laptop, "status") as status:
            return status.communicate()[1]

    with running(laptop, "login", daemon.url) as login:
        link = login.stderr.readline().split()[-1]
        page = browsers.signed_in(owner, link.removeprefix(daemon.url))
        page.locator("form[data-tool] button[type=submit]").last.click()
        approve_in_dialog(page)
        assert login.wait(30) == 0
    page.close()
    daemon.stop()
    shutil.copytree(daemon.home, tmp_path / "backup")
    daemon.start()
    for _ in range(20):
        owner.call("system.echo", text="lost")
    assert status_a_while_later() == ""
    daemon.stop()
    shutil.rmtree(daemon.home)
    shutil.copytree(tmp_path / "backup", daemon.home)
    daemon.start()
    assert "ALARM: the log was rolled back" in status_a_while_later()
    for _ in range(40):
        owner.call("system.echo", text="rewritten")
    assert "ALARM: the log has forked" in status_a_while_later()


def test_the_page_is_live_and_does_not_feed_itself(owner, agent, page):
    page.goto(owner.daemon.url + "/log?all=on")
    agent.error("log.<i>lost")
    expect(
        page.get_by_text("assistant (for Owner) tried “log.<i>lost” and was refused.")
    ).to_be_visible()

    def rests():
        before = owner.call("log.list")["size"]
        page.wait_for_timeout(700)
        return owner.call("log.list")["size"] == before + 1

    eventually(rests, 10)
    page.get_by_label("Person").fill("Nobody")
    press(page, "Show")
    expect(page.get_by_text("no person has ever had that name")).to_be_visible()


def test_a_person_gets_a_receipt_and_a_report_then_erases(owner, agent, page, browsers):
    url, member = owner.daemon.url, invite(owner)
    hold = agent.ask("gate.request", **LETTER, subject="Figures")
    agent.error("vault.list")
    page.goto(hold["url"])
    press(page, "Approve")
    with page.expect_download() as saved:
        press(page, "Receipt")
    key = LogKey.parse((owner.daemon.home / "keys/log.pub").read_text())
    assert receipts.check(json.loads(Path(saved.value.path()).read_bytes()), key).hold == hold["id"]
    screenshots(page, "receipt")
    seq = owner.call("log.list", type="hold.prepared")["events"][0]["seq"]
    for name, path in {"log": "", "event": f"/{seq}", "report": "/report"}.items():
        page.goto(f"{url}/log{path}")
        check_accessible(page)
        screenshots(page, name)
    with page.expect_download() as saved:
        press(page, "CSV")
    assert hold["id"] in Path(saved.value.path()).read_text()

    page.goto(f"{url}/log?agent=assistant")
    screenshots(page, "filtered")
    press(page, "Erase what matches")
    approve_in_dialog(page)
    expect(page.locator(".entry .badge")).to_have_text("Done")
    page.get_by_label("Erase data after").fill("90")
    press(page, "Set the rule")
    approve_in_dialog(page)
    expect(page.get_by_role("heading", name="Data is kept for 90 days")).to_be_visible()
    check_accessible(page)
    screenshots(page, "erasure")
    page.goto(hold["url"])
    expect(page.get_by_role("heading", name="Erased request")).to_be_visible()
    expect(page.get_by_role("button", name="Receipt")).to_have_count(0)

    theirs = browsers.signed_in(member, "/log")
    expect(theirs.get_by_text("Member joined.")).to_be_visible()
    expect(theirs.get_by_text("assistant")).to_have_count(0)
