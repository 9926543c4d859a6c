"""Every page, empty and full: axe, the console, the width and the keyboard.

The usual run gives each page one look, in turn, and tabs through its first controls.
`soak` gives each page and dialog all four.
"""

import re

import pytest
from playwright.sync_api import expect

from tests.harness.browser import PHONE, faults_of
from tests.web.looks import LOOKS, dialogs, unreached_by_tab, visit
from tests.web.reachable import furnished_and_reachable
from tests.web.walk import ENTRANCES, NOT_PAGES, ROUTES, follow_links, furnished_pages, route_of

PIECES = 24
RAW = re.compile(r'(?<![a-z0-9])[0-9a-f]{12,}(?![a-z0-9])|\{"|`|<code>')  # Ids, JSON, markup.
CONTENT_OR_ADVICE = (
    "main :is(.empty p, .entries li, tbody tr, .panel, .hold, .banner, .flows-node, textarea,"
    " iframe, .button.primary:not(.page-header *)):visible"
)


@pytest.fixture(scope="module")
def space(tmp_path_factory):
    with furnished_and_reachable(tmp_path_factory.mktemp("furnished")) as running:
        running.pages = furnished_pages(running)
        yield running


def faults(page, controls):
    found = faults_of(page) + [("no Tab reaches", one) for one in unreached_by_tab(page, controls)]
    to_copy = "".join(page.locator(".copyable").all_inner_texts())
    raw = RAW.findall(page.locator("main").inner_text())
    found += [("is raw", one) for one in raw if one not in to_copy]
    if not page.locator(CONTENT_OR_ADVICE).count():
        found.append("is blank, and does not say what to do next")
    return found


def walk(page, pages, thorough):
    found, seen = {}, {look: set() for look in LOOKS}
    controls = 1000 if thorough else 25
    for turn, (name, address) in enumerate(pages.items()):
        for look in LOOKS if thorough else [LOOKS[turn % len(LOOKS)]]:
            look.put_on(page)
            visit(page, address)
            found[name, look] = faults(page, controls)
            for dialog in dialogs(page, seen[look]) if thorough else ():
                found[name, dialog, look] = faults(page, controls)
            print(name, *look, found[name, look])
    return {where: what for where, what in found.items() if what}


@pytest.mark.timeout(1200)
def test_no_page_is_left_out_or_hard_to_use(space, browsers):
    reached = {route_of(address) for address in (space.pages | ENTRANCES).values()}
    assert ROUTES.keys() - reached == NOT_PAGES
    one_of_each = {
        route_of(address): (name, address) for name, address in reversed(space.pages.items())
    }
    assert walk(browsers.signed_in(space.owner), dict(one_of_each.values()), thorough=False) == {}
    assert walk(browsers.visitor(space.url), ENTRANCES, thorough=False) == {}
    for person in (space.member, space.guest):
        assert follow_links(person)[1] == []


def test_a_chats_reader_is_offered_no_way_to_change_its_files(space):
    chat = space.things.chat
    workspace = space.owner.call("threads.get", id=chat)["workspace"]
    snapshot = space.owner.call("workspaces.history", workspace=workspace)["snapshots"][0]["id"]
    for address in (f"/workspaces/{workspace}", f"/chats/{chat}/changes?snapshot={snapshot}"):
        assert 'data-tool="workspaces.undo"' in space.owner.http.get(address).text
        shown = space.member.http.get(address).text
        assert "src/totals.py" in shown
        assert 'data-tool="workspaces.' not in shown and "Merge" not in shown


def test_a_chats_reader_gets_no_link_to_a_request_that_they_cannot_open(space):
    log = f"/chats/{space.things.chat}/log"
    assert 'href="/holds/' in space.owner.http.get(log).text
    shown = space.member.http.get(log).text
    assert "Mail to accountant@example.com" in shown and 'href="/holds/' not in shown


def test_a_model_key_and_a_changed_tool_are_put_in_words(space, browsers):
    page = browsers.signed_in(space.owner, "/vault")
    expect(page.get_by_role("link", name="Key of the model account “models”")).to_be_visible()
    page.goto(space.things.holds["changed-tool"]["url"])
    face = page.locator(".hold-face")
    assert "+Search the pages" in face.inner_text() and "{" not in face.inner_text()
    face.get_by_text("The whole comparison").click()
    assert '"properties"' in face.inner_text()


def test_the_service_worker_does_not_shut_a_browser_out_of_consent(space, browsers):
    page = browsers.signed_in(space.owner, "/phone")
    page.evaluate("navigator.serviceWorker.ready.then(() => null)")
    assert page.goto(space.pages["consent"]).status == 200
    assert page.evaluate("navigator.serviceWorker.controller !== null")


def test_the_buttons_of_a_list_start_in_one_column_on_a_phone(space, browsers):
    page = browsers.signed_in(space.owner, "/sites/opening-hours", viewport=PHONE)
    first, second = page.locator(".entry").get_by_text("Preview").all()
    assert first.bounding_box()["x"] == second.bounding_box()["x"]


@pytest.mark.soak
@pytest.mark.parametrize("piece", range(PIECES))
def test_no_full_page_or_dialog_is_hard_to_use_in_any_look(space, browsers, piece):
    pages = dict(list(space.pages.items())[piece::PIECES])
    assert walk(browsers.signed_in(space.owner), pages, thorough=True) == {}


@pytest.mark.soak
def test_no_empty_page_is_hard_to_use_in_any_look(owner, page, browsers):
    pages, refused = follow_links(owner)
    assert refused == []
    assert walk(page, pages, thorough=True) == {}
    assert walk(browsers.visitor(owner.daemon.url), ENTRANCES, thorough=True) == {}


@pytest.mark.soak
@pytest.mark.parametrize("role", ["owner", "member", "guest", "auditor"])
def test_no_link_leads_to_a_refusal(space, role):
    assert follow_links(getattr(space, role), of_a_kind=50)[1] == []
