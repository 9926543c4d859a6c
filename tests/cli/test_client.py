import asyncio
import io
import json
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import aclosing

import pytest

from tests.harness.daemon import Daemon, eventually
from vyre import AsyncClient, Client, errors

MAIL = {"via": "mailbox", "to": ["client@example.com"], "text": "Hello", "reason": "Asked"}


@pytest.fixture
def key(cli):
    return (cli.home / "keys/cli.token").read_text()


def test_results_holds_pages_and_typed_errors(cli):
    with Client(cli.url, cli.owner.add_agent("library").key) as client:
        assert client.call("system.echo", {"text": "é"}).result == {"text": "é"}
        replies = [client.call("gate.request", {**MAIL, "subject": str(n)}) for n in range(3)]
        with pytest.raises(errors.NotYetApproved):
            replies[0].result  # noqa: B018
        assert len(list(client.pages("gate.list", "holds", {"limit": 1}))) == 3
        assert client.wait(replies[0].held.id, timeout=0.05)["state"] == "held"
        with pytest.raises(errors.NotFound):
            client.call("vault.list")
        with pytest.raises(errors.Invalid, match="text"):
            client.call("system.echo")
        with pytest.raises(errors.TooLarge):
            client.call("system.echo", {"text": "x" * (40 << 20)})
        assert client.call("system.echo", {"text": "still"}).result == {"text": "still"}


def test_async_waits_do_not_hold_each_other_up_and_cancelling_frees_their_threads(cli, key):
    async def session():
        async with AsyncClient(cli.url, key) as client:
            async with aclosing(client.stream("gate.watch")) as changes:
                assert await anext(changes) == {"ready": True}
                held = (await client.call("gate.request", {**MAIL, "subject": "Async"})).held
                assert (await anext(changes))["id"] == held.id
            waits = [asyncio.create_task(client.wait(held.id)) for _ in range(40)]
            export = b"".join([chunk async for chunk in client.download("log.export")])
            assert "checkpoint" in json.loads(export.splitlines()[-1])
            for wait in waits[1:]:
                wait.cancel()
            await asyncio.wait(waits[1:])
            eventually(lambda: sum(t.name.startswith("vyre") for t in threading.enumerate()) <= 2)
            cli.owner.approve(held._asdict())
            assert (await waits[0])["state"] == "done"

    asyncio.run(session())


def test_a_key_never_travels_unencrypted_or_after_a_redirect(service):
    with pytest.raises(errors.Invalid, match="https"):
        Client("http://vyre.invalid", "vyre_key")
    service.answer = lambda request: (307, b"", {"Location": "/elsewhere"})
    with Client(service.url, "vyre_key") as client, pytest.raises(errors.Unavailable):
        client.call("system.echo")
    assert len(service.requests) == 1


def test_a_call_whose_reply_is_lost_is_not_repeated(service):
    service.answer = lambda request: None
    with Client(service.url, "vyre_key") as client, pytest.raises(errors.ConnectionLost):
        client.call("gate.request", MAIL)
    assert len(service.requests) == 1


def test_an_upload_comes_back_byte_for_byte(lab):
    content = bytes(range(256)) * 4000
    with Client(lab.url, (lab.home / "keys/cli.token").read_text()) as client:
        for given in (content, io.BytesIO(content), iter([content[:9], content[9:]])):
            blob = client.upload("notes.upload", {"text": "a&b é+"}, given).result["blob"]
            assert b"".join(client.download("notes.download", {"text": blob})) == content
        with pytest.raises(errors.NotFound):
            client.upload("no.tool", {}, io.BytesIO(content * 40))
    assert lab.notes() == ["a&b é+"] * 3


def test_call_uploads_and_saves_files(lab, tmp_path):
    elsewhere = Daemon(tmp_path / "elsewhere")
    elsewhere.environment |= {
        "VYRE_URL": lab.url,
        "VYRE_KEY": (lab.home / "keys/cli.token").read_text(),
    }
    (tmp_path / "in").write_bytes(b"\x00\xff\r\n")
    uploaded = elsewhere.vyre("call", "notes.upload", "--upload", tmp_path / "in")
    blob = json.loads(uploaded.stdout)["result"]["blob"]
    elsewhere.vyre("call", "notes.download", json.dumps({"text": blob}), "-o", tmp_path / "out")
    assert (tmp_path / "out").read_bytes() == b"\x00\xff\r\n"


def test_a_wait_outlasts_a_restart(lab):
    def waits():
        return [e for e in lab.owner.events() if e["data"].get("tool") == "gate.get"]

    agent = lab.owner.add_agent()
    hold = agent.ask("bank.pay", amount=1)
    with ThreadPoolExecutor() as threads, Client(lab.url, agent.key) as client:
        outcome = threads.submit(client.wait, hold["id"])
        eventually(waits)
        lab.restart()
        lab.owner.approve(hold)
        assert outcome.result()["result"] == {"paid": 1}
