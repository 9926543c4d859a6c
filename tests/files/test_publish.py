import json
import shutil
import subprocess

import pytest

from tests.harness.callers import Caller
from tests.harness.files import put, visit


def publish(person, site, **source):
    snapshot = person.call("publish.draft", site=site, **source)["snapshot"]
    return person.do("publish.go_live", site=site, snapshot=snapshot)


def test_a_folder_is_served_as_a_site_and_nothing_else_is(me, stranger):
    for name, content in {
        "README.md": b"# Home\n[Guide](docs/README.md#top) <script>x</script>",
        "docs/README.md": b"[Back](../README.md)",
        "style.css": b"body{}",
        "404.html": b"Lost",
        ".env": b"hidden",
    }.items():
        put(me, f"www/{name}", content)
    draft = me.call("publish.draft", site="handbook", folder="www")
    assert (draft["files"], draft["left_out"]) == (4, [".env"])
    assert visit(stranger, "handbook").status_code == 404
    assert stranger.http.get(draft["preview"]).status_code == 401
    me.do("publish.go_live", site="handbook", snapshot=draft["snapshot"])
    home = visit(stranger, "handbook")
    assert '<a href="docs/index.html#top">Guide</a> &lt;script&gt;' in home.text
    assert visit(stranger, "handbook", "/docs").headers["location"] == "/docs/"
    assert 'href="../index.html"' in visit(stranger, "handbook", "/docs/").text
    assert visit(stranger, "handbook", "/style.css", Range="bytes=4-").text == "{}"
    assert visit(stranger, "handbook", **{"If-None-Match": home.headers["etag"]}).status_code == 304
    for path in ("/.env", "/%2e%2e/vyre.db", "/v1/health", "/files"):
        lost = visit(me, "handbook", path)
        assert (lost.status_code, lost.text) == (404, "Lost")
    assert visit(me, "handbook", "/v1/call/system.echo", "POST").status_code == 405


def test_rolling_back_and_retiring_wait_for_a_person(me, colleague, stranger):
    for text in ("One", "Two"):
        publish(me, "news", markdown=text)
    assert colleague.error("publish.draft", site="news", markdown="Mine")["code"] == "not_found"
    assert colleague.call("publish.list")["sites"] == []
    back, down = me.ask("publish.roll_back", site="news"), me.ask("publish.retire", site="news")
    (change,) = me.call("gate.get", id=back["id"])["content"]["changes"]
    assert "-<p>Two</p>\n+<p>One</p>" in change["patch"]
    assert "Two" in visit(stranger, "news").text
    me.approve(back)
    assert "One" in visit(stranger, "news").text
    assert me.approve(down)["error"]["code"] == "conflict"  # Its card showed another snapshot.
    assert "live" in me.error("publish.erase", site="news")["message"]
    me.approve(me.call("gate.revise", id=down["id"], digest=down["digest"], args={}))
    assert visit(stranger, "news").status_code == 404
    me.do("publish.erase", site="news")
    colleague.call("publish.draft", site="news", markdown="Mine")


def test_a_vault_value_is_not_published_even_if_it_became_one_later(me, boss, secret):
    put(me, "www/index.html", f"<p>{secret}</p>".encode())
    assert "secret token" in me.error("publish.draft", site="keys", folder="www")["message"]
    assert me.call("publish.list")["sites"] == []
    draft = me.call("publish.draft", site="keys", markdown="later0123456789")
    hold = me.ask("publish.go_live", site="keys", snapshot=draft["snapshot"])
    boss.do("vault.put", name="later", value="later0123456789", hosts=["example.com"])
    assert "secret later" in me.approve(hold)["error"]["message"]


def test_paths_and_links_that_leave_the_folder_are_refused(me, stranger):
    workspace = me.call("workspaces.add")["id"]
    source = {"site": "built", "workspace": workspace, "path": "dist"}
    command = "mkdir dist; echo Built > dist/index.html; echo x > other; ln -s ../other dist/out"
    me.call("workspaces.run", workspace=workspace, command=command)
    assert "out is a link" in me.error("publish.draft", **source)["message"]
    assert "inside" in me.error("publish.draft", **{**source, "path": "../.."})["message"]
    assert "outside" in me.error("publish.draft", site="built", markdown="![](../a.png)")["message"]
    broken = me.error("publish.draft", site="built", markdown="[Site](http://[a:b]/)")
    assert "not an address" in broken["message"]
    me.call("workspaces.delete", workspace=workspace, path="dist/out")
    publish(me, **source)
    assert visit(stranger, "built").text == "Built\n"


def test_a_site_never_shares_the_apps_host_and_outlives_a_restart(daemon, owner):
    publish(owner, "vyre", markdown="Hello")
    for domain in ("localhost", "sites.localhost", "127.0.0.1"):
        assert owner.error("publish.set_domain", domain=domain)["code"] == "invalid"
    owner.do("publish.set_domain", domain="Example.org")
    daemon.restart()
    assert "Hello" in visit(owner, "vyre.example.org").text
    assert visit(owner, "vyre").status_code == 401
    daemon.stop()
    daemon.start("--url", "https://example.org")
    assert visit(owner, "vyre.example.org").status_code == 401


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_markdown_as_editors_save_it_gives_the_same_page(me, encoding):
    pages = []
    for content in ("# Café\n\nText\n".encode(), "# Café\r\n\r\nText".encode(encoding)):
        put(me, "www/index.md", content)
        draft = me.call("publish.draft", site=encoding, folder="www")
        pages.append(me.http.get(draft["preview"], follow_redirects=True).text)
    assert pages[0] == pages[1]
    assert "Café</h1>" in pages[0]


def test_the_cli_drafts_and_asks(boss, tmp_path):
    (tmp_path / "page.md").write_text("# Hello")
    vyre = boss.daemon.vyre
    made = vyre("publish", "draft", "cli", "--markdown", tmp_path / "page.md", "--json").stdout
    held = vyre("publish", "go-live", "cli", json.loads(made)["snapshot"], "--json").stdout
    boss.approve(json.loads(held)["held"])
    assert "yes" in vyre("publish", "show", "cli").stdout


def test_a_rollback_serves_no_site_or_link_until_an_owner_has_looked(daemon, owner, tmp_path):
    publish(owner, "prices", markdown="Old prices")
    file = put(owner, "old.txt", b"Old prices")["id"]
    link = owner.do("files.link", id=file)["id"]
    (shared,) = owner.call("files.links", id=file)["links"]
    data, stranger = daemon.home / "data", Caller(daemon)
    daemon.stop()
    shutil.copytree(data, tmp_path / "older")
    daemon.start()
    owner.call("files.unlink", link=link)
    owner.do("publish.retire", site="prices")
    daemon.stop()
    shutil.rmtree(data)
    shutil.copytree(tmp_path / "older", data)
    subprocess.run([*daemon.program, "--home", daemon.home, "--recover"], check=True)
    daemon.start()
    for reply in (visit(stranger, "prices"), stranger.http.get(shared["url"])):
        assert reply.status_code == 503 and "Old prices" not in reply.text
    owner.sign_in()
    owner.do("system.resume")
    for reply in (visit(stranger, "prices"), stranger.http.get(shared["url"])):
        assert "Old prices" in reply.text
