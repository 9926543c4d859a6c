"""`make screenshots`: a picture of every page in every look, and the one in the README.

Words on the command line keep only the pictures whose name has one of them.
"""

import sys
import tempfile
from pathlib import Path

from playwright.sync_api import sync_playwright

from tests.harness.browser import FLAGS, Browsers
from tests.harness.daemon import Daemon
from tests.harness.furnished import REFUND, ask_to_mail_and_refund
from tests.harness.programs import program
from tests.web.looks import LOOKS, dialogs, visit
from tests.web.reachable import furnished_and_reachable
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


def readme_picture(place, browsers):
    """A mail and a refund that wait. Nobody approves them, so neither host is ever dialled."""
    with Daemon(place / "readme") as daemon:
        owner = daemon.start().set_up()
        server = {"type": "smtp", "host": "smtp.example.com", "from": "Studio <office@example.com>"}
        owner.do("connections.add", name="work", **server)
        shop = {"type": "http", "base_url": "https://shop.example.com/api"}
        owner.do("connections.add", name="shop", **shop, operations={"refund": REFUND})
        ask_to_mail_and_refund(owner.add_agent("assistant", tools=["gate.request", "shop.refund"]))
        page = browsers.signed_in(owner, viewport={"width": 1280, "height": 1040})
        page.screenshot(path=ROOT / "docs/needs-you.png")
        browsers.close()


def main(place, browsers):
    if wanted("readme"):
        readme_picture(place, browsers)
    with Daemon(place / "empty") as daemon:
        photograph(browsers.visitor(daemon.start().url), "outside", ENTRANCES)
        owner = daemon.set_up()
        photograph(browsers.signed_in(owner), "empty", follow_links(owner)[0])
        browsers.close()
    with furnished_and_reachable(place) as space:
        photograph(browsers.signed_in(space.owner), "full", furnished_pages(space))
        for person in (space.member, space.guest):
            photograph(browsers.signed_in(person), person.name.lower(), follow_links(person)[0])
        browsers.close()


if __name__ == "__main__":
    FOLDER.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as temporary, sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=program("chromium"), args=FLAGS)
        main(Path(temporary), Browsers(chromium))
