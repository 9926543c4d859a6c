"""`make screenshots`: a picture of every page in every look, and the one in the README.

Words on the command line keep only the pictures whose name has one of them.
"""

import sys
import tempfile
from pathlib import Path

from playwright.sync_api import sync_playwright

from tests.harness.browser import FLAGS, Browsers
from tests.harness.daemon import Daemon
from tests.harness.furnished import furnished
from tests.harness.programs import program
from tests.web.looks import LOOKS, dialogs, visit
from tests.web.walk import ENTRANCES, follow_links, furnished_pages

ROOT = Path(__file__).parents[2]
FOLDER = ROOT / "build/screenshots"
WORDS = sys.argv[1:] or [""]


def wanted(name):
    return any(word in name for word in WORDS)


def picture(page, name, whole=True):
    for look in LOOKS:
        look.put_on(page)
        page.screenshot(path=FOLDER / f"{name}.{look.scheme}-{look.screen}.png", full_page=whole)


def photograph(page, group, pages):
    seen = set()
    for kind, address in pages.items():
        if wanted(name := f"{group}.{kind}"):
            print(name, flush=True)
            visit(page, address)
            picture(page, name)
            for dialog in dialogs(page, seen) if group == "full" else ():
                picture(page, f"{name}.{dialog}", whole=False)


def readme_picture(browsers, space):
    """Needs you with only the mail and the refund."""
    owner, kept = space.owner, {space.things.holds[name]["id"] for name in ("mail", "refund")}
    for hold in owner.call("gate.list", state="held", limit=100)["holds"]:
        if hold["id"] not in kept:
            owner.call("gate.reject", id=hold["id"])
    page = browsers.signed_in(owner, viewport={"width": 1280, "height": 790})
    page.screenshot(path=ROOT / "docs/needs-you.png")


def main(place, browsers):
    with Daemon(place / "empty") as daemon:
        photograph(browsers.visitor(daemon.start().url), "outside", ENTRANCES)
        owner = daemon.set_up()
        photograph(browsers.signed_in(owner), "empty", follow_links(owner)[0])
        browsers.close()
    with furnished(place) as space:
        photograph(browsers.signed_in(space.owner), "full", furnished_pages(space))
        for person in (space.member, space.guest):
            photograph(browsers.signed_in(person), person.name.lower(), follow_links(person)[0])
        if wanted("readme"):
            readme_picture(browsers, space)
        browsers.close()


if __name__ == "__main__":
    FOLDER.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as temporary, sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=program("chromium"), args=FLAGS)
        main(Path(temporary), Browsers(chromium))
