"""A clean stop finishes the sends under way."""

import re
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.harness.daemon import BIN, eventually
from tests.trust.damage import MAIL
from vyre.shell.systemd import UNIT_TEXT
from vyre_adapters import smtp
from vyre_adapters.git import remote


@pytest.mark.parametrize("seconds", [0.2, pytest.param(15, marks=pytest.mark.soak)])
def test_down_waits_for_a_slow_mail_and_leaves_the_next_for_the_next_start(
    daemon, owner, mail_server, seconds
):
    mail_server.connect(owner)
    answer = threading.Event()
    mail_server.on_data = lambda delivery: answer.wait(60) and None
    holds = [owner.ask("gate.request", via="work", subject=text, **MAIL) for text in "ab"]
    with ThreadPoolExecutor() as threads:
        approving = threads.submit(owner.approve_all, *holds)
        eventually(lambda: mail_server.deliveries)
        with subprocess.Popen([BIN / "vyre", "down"], env=daemon.environment) as down:
            eventually(lambda: '"stopping"' in (daemon.home / "vyred.log").read_text())
            with pytest.raises(subprocess.TimeoutExpired):
                down.wait(seconds)
            answer.set()
        assert [hold["state"] for hold in approving.result()] == ["done", "approved"]
    assert (down.returncode, daemon.process.wait(), len(mail_server.deliveries)) == (0, 0, 1)
    daemon.start()
    assert owner.call("gate.wait", id=holds[1]["id"])["state"] == "done"
    assert [delivery.message["Subject"] for delivery in mail_server.deliveries] == ["a", "b"]


def test_systemd_waits_longer_than_the_longest_send():
    waits = int(re.search(r"TimeoutStopSec=(\d+)", UNIT_TEXT)[1])
    assert waits > max(5 * smtp._DATA_SECONDS + 10 * smtp._STEP_SECONDS, remote._SECONDS) + 60
