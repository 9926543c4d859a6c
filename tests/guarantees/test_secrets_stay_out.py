import base64
import html
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from urllib.parse import quote

from tests.harness.daemon import Daemon
from tests.harness.mcp_client import McpClient

SECRET = 'planted/9f3 "k7Qz" <&>+end'
MAIL = {"to": ["client@example.com"], "reason": "Due"}


def forms(secret):
    raw = secret.encode()
    encoded = [base64.b64encode(raw).decode(), raw.hex(), quote(secret, safe="")]
    return [secret, html.escape(secret), json.dumps(secret)[1:-1], *encoded]


def test_secrets_stay_out_of_the_home_the_logs_and_replies_though_echoed(
    daemon, owner, agent, service, mail_server
):
    seen = []
    for caller in (owner, agent):
        caller.http.event_hooks["response"] = [lambda reply: seen.append(reply.read())]
    held = owner.ask("vault.put", name="shop", value="a first thought", hosts=["127.0.0.1"])
    revision = {"id": held["id"], "digest": held["digest"], "args": {"value": SECRET}}
    assert owner.error("vault.put", name="?", value=SECRET, hosts=[])["code"] == "invalid"
    assert owner.approve(owner.call("gate.revise", **revision))["state"] == "done"
    operations = {
        "look": {"kind": "read", "method": "GET", "path": "/{id}"},
        "pay": {"kind": "spend", "method": "POST", "path": "/pay"},
    }
    shop = {"base_url": service.url, "headers": {"Authorization": "Bearer {{vault:shop}}"}}
    owner.do("connections.add", name="shop", type="http", operations=operations, **shop)
    mail_server.connect(owner)

    echo = {
        "all": forms(SECRET),
        SECRET: 1,
        "basic": base64.b64encode(f"u:{SECRET}".encode()).decode(),
    }
    for number, answer in enumerate(
        [(200, echo), (400, " ".join(forms(SECRET)).encode()), (500, echo)]
    ):
        service.answer = lambda request, answer=answer: answer
        assert "{{vault:shop}}" in str(agent.call("shop.look", id="1"))
        owner.approve(agent.ask("shop.pay", note="{{vault:shop}}", number=number))
    assert service.requests[-1].headers["Authorization"] == f"Bearer {SECRET}"
    assert service.requests[-1].json["note"] == "{{vault:shop}}"
    mail_server.on_rcpt = lambda address: f"550 No, {mail_server.password}"
    refused = owner.approve(agent.ask("gate.request", via="work", text="Hi", **MAIL))
    assert "{{vault:mail}}" in refused["error"]["message"]
    assert agent.error("gate.request", via="mailbox", text=SECRET, **MAIL)["code"] == "invalid"
    assert agent.error("shop.look", id=SECRET)["code"] == "invalid"
    agent.error("system.echo", **{SECRET: 1})
    with McpClient(daemon.url, agent.key) as mcp:
        seen.append(mcp.call_tool("shop_look", id="2").model_dump_json().encode())
        assert mcp.call("system_echo", text=SECRET) == {"text": "{{vault:shop}}"}
    owner.call("gate.list")
    owner.post("log.export")

    daemon.kill()  # The write-ahead log stays, and is searched too.
    seen += [path.read_bytes() for path in daemon.home.rglob("*") if path.is_file()]
    everything = b"".join(seen)
    needles = [*forms(SECRET), *forms(mail_server.password), "k7Qz", echo["basic"], agent.key]
    assert [needle for needle in needles if needle.encode() in everything] == []


def test_secrets_stay_out_of_a_host_that_they_do_not_list(owner, service):
    owner.do("vault.put", name="shop", value=SECRET, hosts=["localhost"])
    error = owner.error(
        "connections.add",
        name="shop",
        type="http",
        base_url=service.url,
        headers={"Authorization": "{{vault:shop}}"},
        operations={"look": {"kind": "read", "method": "GET", "path": "/"}},
    )
    assert (error["code"], service.requests) == ("invalid", [])


def test_secrets_stay_out_of_reach_of_another_os_user():
    with tempfile.TemporaryDirectory() as name, Daemon(Path(name) / "home") as daemon:
        daemon.home.mkdir(mode=0o755)
        Path(name).chmod(0o755)
        daemon.start().set_up().do("vault.put", name="shop", value=SECRET, hosts=[])
        inside = [daemon.home, *daemon.home.rglob("*")]
        assert [path for path in inside if path.stat().st_mode & 0o077] == []
        if os.geteuid() or sys.platform != "linux":
            return  # Only root can become another user. The modes say the same.

        def readable(path):
            test = ["test", "-r", path]
            return not subprocess.run(test, user=65534, group=65534, extra_groups=[]).returncode

        assert list(filter(readable, [name, *inside])) == [name]
