import json

import pytest


@pytest.fixture(scope="module")
def export(cli):
    cli.owner.call("system.echo", text="Grüße\u2028from 東京")
    return cli.vyre("log", "export").stdout.removesuffix("\n").split("\n")


def saved(folder, lines, encoding="utf-8", ending="\n"):
    file = folder / "log.jsonl"
    file.write_bytes("".join(line + ending for line in lines).encode(encoding))
    return file


@pytest.mark.parametrize(
    ("tamper", "named"),
    [
        (lambda lines: [*lines[:2], lines[2].replace('"time":1', '"time":2'), *lines[3:]], 3),
        (lambda lines: [*lines[:3], *lines[4:]], 4),
        (lambda lines: lines[:5], 6),
        (lambda lines: [*lines[:4], lines[-1]], 5),
        (lambda lines: [lines[0], lines[2], lines[1], *lines[3:]], 2),
    ],
    ids=["edited", "gap", "cut", "cut under its checkpoint", "reordered"],
)
def test_a_changed_export_fails_at_its_first_bad_event(cli, export, tmp_path, tamper, named):
    assert f": event {named} " in cli.refusal("log", "verify", saved(tmp_path, tamper(export)))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_an_export_saved_on_windows_still_verifies(cli, export, tmp_path, encoding):
    file = saved(tmp_path, export, encoding, "\r\n")
    assert cli.json("log", "verify", file)["events"] == len(export) - 1


def test_an_export_verifies_with_no_daemon_but_only_by_its_own_key(cli, fresh, tmp_path):
    file, key = tmp_path / "log.jsonl", cli.json("log", "key")["key"]
    cli.vyre("log", "export", "-o", file)
    assert file.stat().st_mode & 0o077 == 0
    assert "--key" in fresh.refusal("log", "verify", file)
    assert fresh.json("log", "verify", "-", "--key", key, stdin=file.read_text())["verified"]
    fresh.start().stop()
    assert "not signed by" in fresh.refusal("log", "verify", file)


def test_the_live_log_verifies_and_shows_each_decision(cli):
    decision = json.loads(cli.vyre("call", "system.echo", '{"text": "x"}').stdout)["decision"]
    assert decision in [event["decision"] for event in cli.json("log", "--all")["events"]]
    assert "system.echo" in cli.vyre("log", "list", "--all").stdout
    assert "Verified" in cli.vyre("log", "verify").stdout
