import json
import re
import shutil
import socket
import subprocess
from pathlib import Path

import httpx2
import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.harness.daemon import Daemon, eventually

MAIL = {"via": "mailbox", "to": ["client@example.com"], "text": "Hello", "reason": "Asked"}
MANUAL = (Path(__file__).parents[2] / "docs/operating.md").read_text()


@pytest.fixture(scope="module")
def watched(tmp_path_factory):
    with Daemon(tmp_path_factory.mktemp("metrics") / "home") as daemon:
        daemon.owner = daemon.start().set_up()
        daemon.scraper = daemon.owner.add_agent("prometheus", tools=["metrics.export"])
        yield daemon
    assert daemon.complaints() == []


def program(name):
    """`make test` leaves Prometheus out, as its package starts a server."""
    return shutil.which(name) or pytest.skip(f"needs the program {name}")


def scrape(daemon):
    families = text_string_to_metric_families(daemon.scraper.http.get("/metrics").text)
    return {" ".join([s.name, *s.labels.values()]): s.value for f in families for s in f.samples}


def test_only_a_key_that_names_the_tool_reads_the_metrics(watched):
    owner = watched.owner
    assert httpx2.get(f"{watched.url}/metrics", trust_env=False).status_code == 401
    for other in (owner.add_agent("plain"), owner.add_agent("watching", watch_only=True)):
        assert other.http.get("/metrics").status_code == 404
    assert watched.scraper.error("gate.list")["code"] == "not_found"
    assert watched.scraper.http.get("/metrics").status_code == 200
    last = [event for event in owner.events() if event["data"].get("tool") == "metrics.export"][-1]
    assert last["type"] == "call.allowed"


def test_the_figures_follow_what_happens_and_name_nobody(watched):
    owner, before = watched.owner, scrape(watched)
    owner.ask("gate.request", **MAIL)
    owner.error("no.such.tool")
    owner.error("system.echo")
    after = scrape(watched)
    grown = {name: after[name] - before[name] for name in before}
    for outcome in ("allowed", "asked", "denied", "failed"):
        assert grown[f"vyre_calls_total {outcome}"] == 1
    assert grown["vyre_holds held"] == 1 and after["vyre_oldest_hold_seconds held"] > 0
    assert grown["vyre_commit_seconds_count"] >= 4 and grown["vyre_log_events"] >= 5
    assert after["vyre_store_bytes wal"] and after["process_open_fds"]
    assert not re.search("Owner|client@|prometheus|no.such|:[a-z]", " ".join(after))
    for name in re.findall(r"^# TYPE (vyre_\w+)", watched.scraper.http.get("/metrics").text, re.M):
        assert f"`{name}`" in MANUAL


def test_each_metric_is_typed_and_described_once_and_the_manuals_alerts_name_real_ones(watched):
    families = list(text_string_to_metric_families(watched.scraper.http.get("/metrics").text))
    names = [family.name for family in families]
    assert len(set(names)) == len(names) > 15
    assert [f.name for f in families if f.type == "unknown" or not f.documentation] == []
    alerted = re.findall(r"expr: .*?(vyre_\w+)", MANUAL)
    assert alerted and set(alerted) <= set(names)


@pytest.mark.soak
def test_promtool_accepts_the_metrics_and_the_manuals_configuration(watched, tmp_path):
    promtool, text = program("promtool"), watched.scraper.http.get("/metrics").content
    subprocess.run([promtool, "check", "metrics"], input=text, check=True)
    for kind, given in zip(
        ("config", "rules"), re.findall(r"```yaml\n(.*?)```", MANUAL, re.S), strict=True
    ):
        (tmp_path / "given.yml").write_text(given)
        (tmp_path / "vyre.key").write_text("key")
        subprocess.run([promtool, "check", kind, "given.yml"], cwd=tmp_path, check=True)


@pytest.mark.soak
def test_prometheus_itself_scrapes_with_the_manuals_configuration(watched, tmp_path):
    given = re.search(r"```yaml\n(.*?)```", MANUAL, re.S)[1]
    (tmp_path / "prometheus.yml").write_text(
        given.replace("7420", str(watched.port)).replace("60s", "1s")
    )
    (tmp_path / "vyre.key").write_text(watched.scraper.key + "\n")
    with socket.create_server(("127.0.0.1", 0)) as free:
        place = f"127.0.0.1:{free.getsockname()[1]}"

    def stored():
        query = [program("promtool"), "query", "instant", "-o", "json", f"http://{place}"]
        found = subprocess.run([*query, "vyre_log_events"], capture_output=True).stdout
        return found and json.loads(found)

    command = [program("prometheus"), f"--web.listen-address={place}"]
    with subprocess.Popen(
        [*command, "--config.file=prometheus.yml", "--storage.tsdb.path=data"], cwd=tmp_path
    ) as prometheus:
        try:
            assert int(eventually(stored)[0]["value"][1]) > 0
        finally:
            prometheus.terminate()
