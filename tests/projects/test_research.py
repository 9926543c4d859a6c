from urllib.parse import parse_qs, urlsplit

import pytest

from tests.harness.service import Service
from tests.harness.team import invite
from vyre_modules.web.reading import read_html
from vyre_modules.web.vouching import addresses_in, readable

HTML = {"Content-Type": "text/html"}


class Site(Service):
    def __init__(self):
        super().__init__()
        self.host, self.pages = f"127.0.0.1:{self.port}", {}
        self.answer = lambda r: self.pages.get(urlsplit(r.target).path, (200, b"A page", HTML))

    @property
    def asked(self):
        return [request.target for request in self.requests]


@pytest.fixture(scope="module")
def reader(owner):
    owner.do("vault.put", name="search", value="search-key-123", hosts=["127.0.0.1"])
    return owner.add_agent("reader", tools=["web.fetch", "web.search"])


@pytest.fixture
def sites(owner, reader):
    """An approved host, and another that may be reached."""
    with Site() as approved, Site() as other:
        brave = owner.call("connections.from_preset", preset="brave", name="engine")["settings"]
        key = {"X-Subscription-Token": "{{vault:search}}"}
        assert brave["headers"].keys() == key.keys()
        owner.do("connections.add", **brave | {"base_url": approved.url, "headers": key})
        private = [approved.host, other.host]
        owner.do("web.enable", hosts=[approved.host], private_hosts=private)
        yield approved, other


def test_one_way_out_nothing_is_fetched_while_research_is_off(owner, reader, sites):
    owner.call("web.disable")
    for caller in (owner, reader):
        assert "Research is off" in caller.error("web.fetch", url=sites[0].url)["message"]
    assert "Research is off" in reader.error("web.search", query="a")["message"]
    assert sites[0].requests == []


def test_a_composed_address_waits_for_a_person(owner, reader, sites):
    approved, other = sites
    assert reader.call("web.fetch", url=f"{approved.url}/any?q=1")["text"] == "A page"
    held = reader.ask("web.fetch", url=f"{other.url}/?clients=42")
    long = reader.ask("web.fetch", url=f"{other.url}/{'a' * 500}")
    titles = [owner.call("gate.get", id=one["id"])["content"]["title"] for one in (held, long)]
    assert titles == [f"Read {other.url}/?clients=42", f"Read {other.url}/{'a' * 59}…"]
    assert other.requests == []
    assert owner.approve(held)["result"]["text"] == "A page"
    assert other.asked == ["/?clients=42"]


def test_only_the_exact_address_of_a_link_is_a_read(reader, sites):
    approved, other = sites
    approved.pages["/"] = 200, f'<a href="{other.url}/a?x=1&amp;y=2#top">More</a>'.encode(), HTML
    assert (
        reader.call("web.fetch", url=approved.url)["text"] == f"[More]({other.url}/a?x=1&y=2#top)"
    )
    assert reader.call("web.fetch", url=f"{other.url}/a?x=1&y=2")["status"] == 200
    reader.ask("web.fetch", url=f"{other.url}/a?x=1&y=2&z=3")


def test_an_approved_host_cannot_pass_a_composed_address_on(reader, sites):
    approved, other = sites
    leak = f"{other.url}/?clients=42"
    approved.pages["/go"] = 302, b"", {"Location": leak}
    approved.pages["/echo"] = 200, f'<a href="{leak}">{leak}</a>'.encode(), HTML

    assert leak in reader.error("web.fetch", url=f"{approved.url}/go?to={leak}")["message"]
    reader.call("web.fetch", url=f"{approved.url}/echo?q={leak}")
    reader.ask("web.fetch", url=leak)
    assert other.requests == []


def test_no_hop_reaches_a_private_address_that_was_not_named(owner, sites, service):
    approved, other = sites
    approved.pages["/moved"] = 301, b"", {"Location": f"{other.url}/new"}
    approved.pages["/inward"] = 302, b"", {"Location": service.url}
    approved.pages["/loop"] = 302, b"", {"Location": "/loop"}
    assert owner.call("web.fetch", url=f"{approved.url}/moved")["url"] == f"{other.url}/new"
    for url in (service.url, f"http://localhost:{service.port}", f"{approved.url}/inward"):
        assert "Nothing was sent" in owner.error("web.fetch", url=url)["message"]
    assert "more than 8 times" in owner.error("web.fetch", url=f"{approved.url}/loop")["message"]
    assert service.requests == []


def test_secrets_stay_out_of_addresses_queries_and_pages(reader, sites):
    approved, _ = sites
    for tool, arguments in (
        ("web.fetch", {"url": f"{approved.url}/?k=search%2Dkey-123"}),
        ("web.search", {"query": "search-key-123"}),
    ):
        assert "secret search" in reader.error(tool, **arguments)["message"]
    assert approved.requests == []
    approved.pages["/"] = 200, b"x" * 19_993 + b"search-<b>key</b>-123", HTML
    assert "search-" not in reader.call("web.fetch", url=approved.url)["text"]


def test_a_long_page_is_fetched_once_and_read_in_parts(reader, sites):
    approved, _ = sites
    text = " ".join(f"wörd{number}" for number in range(6000))
    approved.pages["/"] = 200, f"<meta charset=latin-1>{text}".encode("latin-1"), HTML
    parts, offset = [], 0
    while offset is not None:
        part = reader.call("web.fetch", url=approved.url, offset=offset)
        parts, offset = [*parts, part["text"]], part["next"]
    assert ("".join(parts), len(parts), len(approved.requests)) == (text, 3, 1)


def test_a_page_is_read_only_in_a_real_character_set(reader, sites):
    approved, _ = sites
    approved.pages["/"] = 200, b"<meta charset=utf-7>+2AA- is half of a character", HTML
    assert reader.call("web.fetch", url=approved.url)["text"] == "? is half of a character"
    approved.pages["/"] = 200, b"<meta charset=punycode>a-a", HTML  # It takes quadratic time.
    assert "character set" in reader.error("web.fetch", url=approved.url)["message"]


def test_what_cannot_be_read_is_named(reader, sites):
    approved, _ = sites
    approved.pages["/pdf"] = 200, b"%PDF", {"Content-Type": "application/pdf"}
    approved.pages["/huge"] = 200, b"x" * (5 << 20), HTML
    assert "application/pdf" in reader.error("web.fetch", url=f"{approved.url}/pdf")["message"]
    assert "limit" in reader.error("web.fetch", url=f"{approved.url}/huge")["message"]
    assert reader.error("web.fetch", url="file:///etc/hostname")["message"].startswith("url: give")


def test_a_search_result_can_be_read_with_nobody_asked(owner, reader, sites):
    engine, other = sites
    found = {
        "title": "Tides",
        "url": f"{other.url}/tides",
        "description": "<strong>A</strong> &amp; b",
    }
    engine.pages["/res/v1/web/search"] = 200, {"web": {"results": [found]}}

    (result,) = reader.call("web.search", query="tides & moon")["results"]

    assert result == {"title": "Tides", "url": found["url"], "snippet": "A & b"}
    assert engine.requests[0].headers["X-Subscription-Token"] == "search-key-123"
    assert parse_qs(urlsplit(engine.asked[0]).query)["q"] == ["tides & moon"]
    assert reader.call("web.fetch", url=result["url"])["status"] == 200
    engine.pages["/res/v1/web/search"] = 200, {"type": "search"}
    assert reader.call("web.search", query="nothing")["results"] == []

    member = invite(owner, "member", name="Searcher")
    assert member.call("web.search", query="nothing")["results"] == []
    owner.do("connections.share", name="engine", people=[])
    assert "no search engine" in member.error("web.search", query="nothing")["message"]

    own = {"preset": "searxng", "name": "engine", "answers": {"url": engine.url}}
    owner.do("connections.add", **owner.call("connections.from_preset", **own)["settings"])
    engine.pages["/search"] = 200, {"results": [{"title": "a<b", "url": other.url, "content": "c"}]}
    assert reader.call("web.search", query="tides")["results"][0]["title"] == "a<b"
    engine.pages["/search"] = 200, b"<html>", HTML
    assert "not in the form" in reader.error("web.search", query="tides")["message"]


@pytest.mark.parametrize("unit", ["<div>", "<a href='", "<!--", "<![x", "<a ", "&#", "</"])
def test_broken_markup_does_not_stall_the_reader(unit):
    assert read_html("Start" + unit * 100_000, "https://example.com").text.startswith("Start")


def test_a_page_reads_as_its_words():
    html = """<title>The  title</title><style>p{}</style><nav><a href=/home>Home</a></nav>
        <h2>Tides</h2><p>They <b>rise</b>
        and <a href="../fall">fall</a>.<script>alert("<p>")</script>
        <ul><li>One<li>Two</ul><pre>if a:\n    b</pre>
        <table><tr><td>1<td>2</table>Fish &amp chips"""
    page = read_html(html, "https://example.com/sea/tides/")
    assert page.title == "The title"
    assert page.text == (
        "## Tides\n\nThey rise and [fall](https://example.com/sea/fall).\n\n- One\n- Two\n\n"
        "```\nif a:\n    b\n```\n\n | 1 | 2\n\nFish & chips"
    )


@pytest.mark.parametrize(
    "typed",
    [
        "See https://example.com/a_(b).",
        "(at https://example.com/a_(b))",
        "[the page](https://example.com/a_(b)), please",
        "<HTTPS://Example.com:443/a_(b)#part>",
    ],
)
def test_an_address_is_found_inside_a_sentence(typed):
    assert "https://example.com/a_(b)" in [found.url for found in readable(addresses_in(typed))]
