"""The end of the week: a second machine, a backup, and a new server made from it."""

import socket

from tests.harness.browser import press
from tests.journey import settling_in, working
from tests.journey.week import sees, submit_and_approve, visit


def _free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def join_a_second_machine(week):
    assert "--no-certificate" in week.server.refusal("devices", "add")
    week.approved("expose", "add", "127.0.0.1", "--port", _free_port(), "--no-certificate")
    week.vyre("expose", "status", "--wait")
    visit(week.member, "Computers")
    submit_and_approve(week.member, "Add a computer")
    code = week.member.get_by_text("vyre1.").inner_text()
    press(week.member, "Done")

    week.laptop = week.machine("laptop")
    week.laptop.vyre("up", "--port", 0)
    assert "move that folder aside" in week.laptop.refusal("join", stdin=code)
    week.laptop.vyre("down")
    week.laptop.home.rename(week.folder / "unused")
    week.laptop.vyre("join", "--name", "Laptop", "--port", 0, stdin=code)
    week.laptop.vyre("records", "set", "Clients/Acme", "status=Paid")
    assert "Bookkeeper" in week.vyre("records", "history", "Clients/Acme")
    visit(week.member, "Computers")
    sees(week.member, "Laptop", "computers")


def back_up_and_restore(week):
    key, backup = week.folder / "recovery-key.txt", week.folder / "friday.vyre"
    assert "`vyre backup setup`" in week.server.refusal("backup", "-o", backup)
    week.vyre("backup", "setup", "--key-file", key)
    assert "waits for your passkey" in week.server.refusal("backup", "-o", backup)
    week.approved("gate", "approve")
    week.vyre("backup", "-o", backup)
    assert "is not empty" in week.server.refusal("restore", backup, "--key-file", key)
    week.vyre("down")
    assert week.server.complaints() == []

    week.server = week.machine("new-server")
    assert "`vyre devices add`" in week.vyre("restore", backup, "--key-file", key)
    assert week.url in week.vyre("up")
    for page in (week.owner, week.member, week.guest):
        visit(page)
        press(page, "Sign in with a passkey")
        sees(page, "Agents are paused." if page is week.owner else "only an owner can sign in")
    week.approved("resume")
    for page in (week.member, week.guest):
        press(page, "Sign in with a passkey")
        page.get_by_role("button", name="Sign in with a passkey").wait_for(state="detached")


def everything_still_works(week):
    assert "Paid" in week.vyre("records", "show", "Clients/Acme")
    transcript = week.server.vyre("chat", "show", "Who owes the most?").stdout
    assert transcript.index("@codex") < transcript.index("Send them a reminder.")
    assert "Wrote two pages." in week.vyre("tasks", "show", "Write it")
    assert "remind" in week.vyre("flows", "list")
    assert "join with a new code" in week.laptop.refusal("records", "list", "Clients")
    settling_in.the_guest_sees_only_their_own_record(week)
    working.anyone_reads_the_page(week)
    working.start_the_flow(week)
    working.approve_on_a_phone(week)
    assert (len(week.mail.deliveries), len(week.shop.requests)) == (3, 1)
    assert "Verified" in week.vyre("log", "verify")
