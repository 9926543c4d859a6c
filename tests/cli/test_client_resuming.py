"""The client across restarts, and the examples in its manual."""

import asyncio
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tests.harness.daemon import BIN, eventually
from vyre import AsyncClient, Client, errors
from vyre import client as client_module

MAIL = {"via": "mailbox", "to": ["client@example.com"], "text": "Hello", "reason": "Asked"}
MANUAL = (Path(__file__).parents[2] / "docs/python.md").read_text()
EXAMPLES = re.findall(r"```python\n(.*?)```", MANUAL, flags=re.DOTALL)


def client_of(daemon, kind=Client):
    return kind(daemon.url, (daemon.home / "keys/cli.token").read_text())


def test_the_examples_in_the_manual_run(daemon, owner):
    first, *others = ([sys.executable, "-u", "-c", example] for example in EXAMPLES)
    with subprocess.Popen(first, env=daemon.environment, stdout=subprocess.PIPE, text=True) as asks:
        hold = asks.stdout.readline().strip().rpartition("/")[2]
        owner.approve(owner.call("gate.get", id=hold))
        assert asks.stdout.read() == "done\n"
    printed = [subprocess.check_output(one, env=daemon.environment, text=True) for one in others]
    assert printed == ["Call back on Monday.\ngate.request\n", "hold.done\n", "invalid\n"]


def test_a_program_that_uses_the_client_is_checked_by_its_types(tmp_path):
    wrong = "import vyre\nstate: int = vyre.Client().wait('h')['state']\n"
    for number, program in enumerate([wrong, *EXAMPLES]):
        (tmp_path / f"program{number}.py").write_text(program)
    command = [BIN / "mypy", "--strict", "--no-error-summary", "."]
    found = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stdout
    assert re.findall(r"^(\w+)\.py.*\[(.*)\]$", found, flags=re.M) == [("program0", "assignment")]


def test_a_followed_log_gives_each_event_once_across_a_stop_and_a_crash(daemon, owner):
    seen = []

    async def follow():
        async with client_of(daemon, AsyncClient) as client:
            async for item in client.follow("log.watch", {"tool": "system.echo"}):
                seen.extend([event["seq"] for event in item.get("events", ())] or ["ready"])
                if len(seen) - seen.count("ready") >= 9:
                    return

    owner.call("system.echo", text="before it begins")
    with ThreadPoolExecutor() as threads:
        following = threads.submit(asyncio.run, asyncio.wait_for(follow(), 60))
        eventually(lambda: seen)
        for interrupt in (daemon.stop, daemon.kill, None):
            for _ in range(3):
                owner.call("system.echo", text="while it follows")
            if interrupt:
                interrupt()
                daemon.start()
        following.result()
    echoes = [e["seq"] for e in owner.events() if e["data"].get("tool") == "system.echo"]
    assert [seq for seq in seen if seq != "ready"] == echoes[1:]


def test_following_ends_with_the_key_or_with_patience_and_never_opens_a_shell_again(lab):
    agent = lab.owner.add_agent("watcher", tools=["gate.watch"])
    with Client(lab.url, agent.key) as revoked, client_of(lab) as owner:
        changes, others = revoked.follow("gate.watch"), owner.follow("gate.watch", patience=0)
        assert next(changes) == next(others) == {"ready": True}
        lab.owner.call("keys.revoke", agent="watcher")
        with pytest.raises(errors.Unauthenticated):
            next(changes)
        with pytest.raises(errors.Invalid, match="cannot be resumed"):
            next(owner.follow("threads.shell"))
        lab.stop()
        with pytest.raises(errors.Unreachable):
            next(others)
        lab.start()


def test_a_wait_outlasts_the_longest_that_the_daemon_waits(lab, monkeypatch):
    def waits():
        return sum(event["data"].get("tool") == "gate.wait" for event in lab.owner.events())

    monkeypatch.setattr(client_module, "_LONGEST_WAIT", 0.01)
    with ThreadPoolExecutor() as threads, client_of(lab) as client:
        held = client.call("bank.pay", {"amount": 1}, idempotency_key="once").held
        outcome = threads.submit(client.wait, held.id)
        eventually(
            lambda: [e["data"].get("tool") for e in lab.owner.events()].count("gate.wait") > 1
        )
        lab.owner.approve(held._asdict())
        assert outcome.result()["state"] == "done"
        assert client.call("bank.pay", {"amount": 1}, idempotency_key="once").held.id == held.id


@pytest.mark.soak
def test_a_wait_of_minutes_outlasts_a_crash(daemon, owner):
    with ThreadPoolExecutor() as threads, client_of(daemon) as client:
        held = client.call("gate.request", MAIL).held
        outcome = threads.submit(client.wait, held.id)
        with pytest.raises(TimeoutError):
            outcome.result(55)
        daemon.kill()
        daemon.start()
        owner.approve(held._asdict())
        assert outcome.result()["state"] == "done"


def test_closing_an_async_client_ends_what_is_under_way(lab):
    async def session():
        async with client_of(lab, AsyncClient) as client:
            changes = client.follow("gate.watch")
            await anext(changes)
            waiting = asyncio.ensure_future(anext(changes))
            await asyncio.sleep(0)
        for late in (waiting, client.call("system.status")):
            with pytest.raises(errors.VyreError, match="closed"):
                await late

    asyncio.run(session())
