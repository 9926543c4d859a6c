import json
import os
import shutil
import signal
import socket
import subprocess
import sys

import pytest

from tests.harness.daemon import BIN, eventually


def test_a_home_from_its_first_start_to_its_stop(fresh):
    assert "`vyre up`" in fresh.refusal("status")
    state = fresh.start().state
    code = (fresh.home / "keys/setup.code").read_text()
    assert state["setup_url"] == f"http://localhost:{fresh.port}/setup#{code}"
    assert not fresh.opened.exists()
    assert "no owner" in fresh.refusal("call", "system.echo", '{"text": "x"}')
    assert "`vyre down`" in fresh.refusal("up", "--url", "https://vyre.localhost")

    fresh.environment["SSH_CONNECTION"] = "192.0.2.1 50000 192.0.2.7 2222"
    at_terminal = fresh.terminal("up")
    assert at_terminal.finish() == 0
    assert f"ssh -L {fresh.port}:localhost:{fresh.port} -p 2222 " in at_terminal.shown
    assert fresh.opened.read_text() == state["setup_url"] + "\n"

    fresh.set_up()
    assert fresh.json("up") == {**state, "setup_url": None}
    assert fresh.json("status")["name"] == "Owner"
    assert fresh.json("down") == {"running": False, "stopped": True}
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(("127.0.0.1", fresh.port))
    assert json.loads(fresh.vyre("status", "--json", check=False).stdout)["running"] is False


def test_foreground_ends_cleanly_on_a_signal(fresh):
    command = [BIN / "vyre", "up", "--foreground", "--port", "0", "--json"]
    with subprocess.Popen(command, env=fresh.environment, stdout=subprocess.PIPE) as up:
        try:
            assert json.loads(up.stdout.readline())["setup_url"]
        finally:
            up.terminate()
    assert up.returncode == 0
    assert not (fresh.home / "vyred.json").exists()


def test_the_token_never_goes_to_whoever_took_a_dead_daemons_port(fresh):
    fresh.start().set_up()
    os.kill(fresh.state["pid"], signal.SIGKILL)
    eventually(lambda: fresh.vyre("status", check=False).returncode)
    # The process id is in use again, too.
    (fresh.home / "vyred.json").write_text(json.dumps({**fresh.state, "pid": os.getpid()}))
    with socket.create_server(("127.0.0.1", fresh.port)) as stranger:
        assert "not running" in fresh.refusal("call", "system.status")
        assert "--port" in fresh.refusal("up")
        fresh.environment["VYRE_URL"] = fresh.url
        assert "VYRE_KEY" in fresh.refusal("call", "system.status")
        stranger.setblocking(False)
        with pytest.raises(BlockingIOError):
            stranger.accept()


def test_an_older_data_folder_is_refused_until_it_is_recovered(fresh, tmp_path):
    owner = fresh.start().set_up()
    agent = owner.add_agent()
    mail = {"via": "mailbox", "to": ["client@example.com"], "text": "Hi", "reason": "Asked"}
    hold = agent.ask("gate.request", **mail)
    fresh.stop()
    shutil.copytree(fresh.home / "data", tmp_path / "older")
    fresh.start()
    assert owner.approve(hold)["state"] == "done"
    fresh.stop()
    shutil.rmtree(fresh.home / "data")
    shutil.copytree(tmp_path / "older", fresh.home / "data")

    refusal = fresh.refusal("up")
    assert "rolled back" in refusal and "`vyre recover`" in refusal
    unconfirmed = fresh.vyre("recover", check=False)
    assert unconfirmed.returncode and "--yes" in unconfirmed.stderr
    asking = fresh.terminal("recover")
    asking.expect("Start a new epoch?")
    asking.type("y")
    assert asking.finish() == 0

    assert "`vyre resume`" in fresh.vyre("up").stderr
    assert fresh.json("log", "verify")["verified"]
    assert agent.error("system.echo", text="x")
    assert "gate settle" in fresh.refusal("gate", "wait", hold["id"])
    assert fresh.json("gate", "settle", hold["id"], "--happened")["state"] == "done"
    owner.sign_in()
    owner.approve(fresh.json("resume")["held"])
    assert agent.call("system.echo", text="x") == {"text": "x"}


def test_a_whole_home_put_back_raises_the_alarm_until_it_is_trusted(fresh, tmp_path):
    owner = fresh.start().set_up()
    fresh.stop()
    shutil.copytree(fresh.home, tmp_path / "older")
    fresh.start()
    for _ in range(20):
        owner.call("system.echo", text="lost")
    fresh.stop()
    shutil.rmtree(fresh.home)
    shutil.copytree(tmp_path / "older", fresh.home)

    assert "ALARM: the log was rolled back" in fresh.vyre("up").stderr
    for _ in range(40):
        owner.call("system.echo", text="other")
    assert "ALARM: the log has forked" in fresh.refusal("log", "verify")
    assert "ALARM" in fresh.refusal("doctor")
    fresh.vyre("log", "trust", "--yes")
    assert fresh.json("log", "verify")["verified"]


def test_status_call_and_lists_load_nothing_heavy(cli):
    cli.vyre("log", "checkpoint")  # Checking one that is a minute old does load cryptography.
    for words in (["status"], ["call", "system.status"], ["gate", "list", "--json"]):
        command = [sys.executable, "-X", "importtime", "-m", "vyre", *words]
        done = subprocess.run(command, env=cli.environment, capture_output=True, text=True)
        loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
        assert done.returncode == 0 and "typer" in loaded
        assert not loaded & {"asyncio", "rich", "pydantic", "httpx2", "cryptography", "msgspec"}
