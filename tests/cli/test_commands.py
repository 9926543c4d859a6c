import json
import signal
import subprocess
import tomllib
from hashlib import sha256
from pathlib import Path

import pytest

import vyre
from tests.harness.callers import Agent
from tests.harness.daemon import BIN, eventually

MAIL = {"via": "mailbox", "to": ["client@example.com"], "text": "Hello", "reason": "Asked"}


def approve(cli, *words, **how):
    hold = cli.owner.approve(cli.json(*words, **how)["held"])
    assert hold["state"] == "done", hold
    return hold


def test_every_command_is_in_the_help(cli):
    shown = cli.vyre().stdout
    for file in Path(vyre.__file__).with_name("commands").glob("[a-z]*.py"):
        assert f"\n  {file.stem.replace('_', '-')} " in shown


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["stauts"], "`vyre status`"),
        (["gate", "reject"], "`vyre gate reject --help`"),
        (["gate", "show", "h_0"], "`vyre gate list`"),
        (["call", "no such/tool"], "`vyre tools`"),
        (["call", "system.echo", "{text: 1}"], "not usable JSON"),
        (["call", "system.echo", '{"text": 1}'], "text"),
        (["call", "system.echo", "@missing.json"], "missing.json: No such file"),
    ],
)
def test_an_error_is_one_line_that_says_what_to_do(cli, words, said):
    assert said in cli.refusal(*words)


def test_call_prints_the_body_of_a_result_a_hold_and_an_error(cli):
    echoed = cli.vyre("call", "system.echo", "-", stdin='\ufeff{"text": "é"}\r\n')
    assert json.loads(echoed.stdout)["result"] == {"text": "é"}
    held = json.loads(cli.vyre("call", "gate.request", json.dumps(MAIL)).stdout)["held"]
    assert cli.json("gate", "withdraw", held["id"])["state"] == "withdrawn"
    missing = cli.vyre("call", "no.tool", check=False)
    assert json.loads(missing.stdout)["error"]["code"] == "not_found"


def test_an_agents_words_cannot_act_on_the_terminal(cli):
    text = "[red]a[/red]\x1b]0;title\x07\x9b2J\u202e\u200b\ufe0f\U000e0041\nState     done"
    hold = cli.owner.ask("gate.request", **{**MAIL, "text": text})
    shown = cli.vyre("gate", "show", hold["id"]).stdout
    assert shown.isascii() and "\x1b" not in shown and "\nState     done" not in shown
    assert "[red]a[/red]<U+001B>]0;title<U+0007><U+009B>2J<U+202E><U+200B><U+FE0F>" in shown
    as_json = cli.vyre("gate", "show", hold["id"], "--json").stdout
    assert as_json.isascii() and json.loads(as_json)["content"]["text"] == text
    assert hold["id"] in cli.vyre("gate", "list").stdout


def test_a_mail_goes_out_through_a_connection_made_with_no_json(cli, mail_server, tmp_path):
    ca, note = tmp_path / "ca.pem", tmp_path / "note.txt"
    ca.write_text(mail_server.settings()["ca"])
    note.write_text("attached")
    place = ["--host", "127.0.0.1", "--port", mail_server.port, "--ca", ca]
    account = ["--from", "office@example.com", "--username", mail_server.username]
    password = mail_server.password + "\r\n"
    approve(cli, "connections", "add", "smtp", "work", *place, *account, stdin=password)
    assert cli.json("connections", "test", "work") == {"ok": True}
    assert "{{vault:work}}" in cli.vyre("connections", "show", "work").stdout

    mail = ["--via", "work", "--to", "client@example.com", "--text", "Draft", "--attach", note]
    hold = cli.json("gate", "request", *mail)["held"]["id"]
    assert cli.vyre("gate", "attachment", hold).stdout == "attached"
    cli.vyre("gate", "revise", hold, "--text-file", "-", stdin="Final\n")
    approve(cli, "gate", "approve", hold)
    assert [delivery.text for delivery in mail_server.deliveries] == ["Final\n"]
    assert cli.json("gate", "wait", hold)["state"] == "done"


def test_an_http_connection_takes_its_token_and_only_its_declared_query(cli, service):
    shop = ["--base-url", service.url, "--operation", "orders read GET /shops/{id}/orders?status"]
    approve(cli, "connections", "add", "http", "shop", *shop, "--bearer", stdin="token-123456\n")
    cli.vyre("call", "shop.orders", '{"id": 7, "status": "open"}')
    assert "other" in cli.refusal("call", "shop.orders", '{"id": 7, "other": "x"}')
    (request,) = service.requests
    assert request.target == "/shops/7/orders?status=open"
    assert request.headers["Authorization"] == "Bearer token-123456"
    assert "status" in cli.vyre("tools", "shop.orders").stdout
    approve(cli, "connections", "remove", "shop")
    assert "shop" not in cli.vyre("connections", "list").stdout


def newest_hold(cli, terminal):
    terminal.expect("Waiting for approval")
    return cli.owner.call("gate.list")["holds"][0]


def test_a_secret_is_never_echoed_and_the_terminal_waits_for_the_passkey(cli):
    assert "swordfish" not in cli.refusal("vault", "put", "api", "swordfish")
    terminal = cli.terminal("vault", "put", "api", "--host", "api.example.com")
    terminal.expect("Value of api")
    terminal.type("swordfish-123")
    hold = newest_hold(cli, terminal)
    assert hold["url"] in cli.opened.read_text()
    cli.owner.approve(hold)
    assert terminal.finish() == 0
    assert "Stored" in terminal.shown and "swordfish" not in terminal.shown
    again = approve(cli, "vault", "put", "api", stdin="another-value")
    assert again["content"]["hosts"] == ["api.example.com"]
    assert "api.example.com" in cli.vyre("vault", "list").stdout


def test_a_terminal_fails_on_a_rejection_but_not_when_left(cli):
    words = ["gate", "request", "--via", "mailbox", "--to", "client@example.com", "--text", "Hi"]
    left = cli.terminal(*words)
    hold = newest_hold(cli, left)
    left.process.send_signal(signal.SIGINT)
    assert left.finish() == 0
    waiting = cli.terminal("gate", "approve", hold["id"])
    waiting.expect("Waiting for approval")
    cli.vyre("gate", "reject", hold["id"], "--note", "Too short")
    assert waiting.finish() == 1 and "rejected: Too short" in waiting.shown


def test_watch_prints_a_change_as_it_happens(cli):
    watching = cli.terminal("gate", "watch")
    watching.expect("Watching")
    hold = cli.owner.ask("gate.request", **{**MAIL, "subject": "Watched"})
    cli.owner.approve(hold)
    watching.expect(f"{hold['id']}  done")
    assert "Watched" in eventually(lambda: cli.vyre("mailbox", "show").stdout)


def test_a_key_is_made_narrowed_and_revoked(cli):
    made = cli.json("keys", "add", "script")
    cli.owner.approve(made["held"])
    agent = Agent(cli, made["key"])
    assert agent.call("system.echo", text="x")
    approve(cli, "keys", "update", "script", "--remove", "system.echo")
    assert agent.error("system.echo", text="x")["code"] == "not_found"
    assert "gate.request" in cli.vyre("keys", "show", "script").stdout
    cli.vyre("keys", "revoke", "script")
    assert agent.error("gate.list")["code"] == "unauthenticated"


@pytest.mark.parametrize("client", ["claude", "codex", "cursor"])
def test_connect_gives_a_working_key_and_settings_that_name_the_home(cli, client):
    made = cli.json("connect", client)
    cli.owner.approve(made["held"])
    assert Agent(cli, made["key"]).call("system.echo", text="x")
    adding, *denials = made["steps"]
    assert f"Bearer {made['key']}" in adding["text"] and f"{cli.url}/mcp" in adding["text"]
    parse = tomllib.loads if client == "codex" else json.loads
    settings = [parse(step["text"]) for step in made["steps"] if step["file"]]
    assert denials and str(cli.home) in str(settings) and made["shares_user"]


def test_connect_with_no_credential_links_to_the_page_that_asks_for_the_key(cli, fresh):
    made = fresh.json("connect", "codex", "--name", "my laptop", "--url", cli.url)
    hashed = sha256(made["key"].encode()).hexdigest()
    assert made["approve_url"] == f"{cli.url}/keys#agent=my%20laptop&sha256={hashed}"
    assert len(made["steps"]) == 1 and not made["shares_user"]


def test_doctor_leads_to_the_service_and_fails_an_open_home(cli):
    assert "`sudo vyre service install`" in cli.vyre("doctor").stdout
    cli.home.chmod(0o755)
    try:
        assert "chmod 700" in cli.refusal("doctor")
    finally:
        cli.home.chmod(0o700)


def test_bash_completes_commands_and_tools(cli):
    script = """eval "$(vyre completion bash)"
        COMP_WORDS=(vyre va) COMP_CWORD=1; _vyre_completion vyre; echo "${COMPREPLY[@]}"
        COMP_WORDS=(vyre call system.ec) COMP_CWORD=2; _vyre_completion vyre; echo $COMPREPLY"""
    environment = {**cli.environment, "PATH": f"{BIN}:{cli.environment['PATH']}"}
    done = subprocess.run(["bash", "-c", script], env=environment, capture_output=True, text=True)
    assert done.stdout.split() == ["vault", "system.echo"], done.stderr
