"""Real Chromium, with a virtual authenticator in each tab.

Playwright's sync API marks an event loop as running in the test's thread. The mark is lifted
between the tests that use a browser; inside one, run async code with `run_async`.
"""

import asyncio
import os
import re
from base64 import b64encode
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from tests.harness.programs import program

# Each window would otherwise load Chromium's own toolbar pages, which doubles a test's cost. The
# flag replaces Playwright's list, so the features that call out or delay a page are here too.
_UNUSED = (
    *("InitialWebUI", "PreloadTopChromeWebUI", "SpareRendererForSitePerProcess"),
    *("WebUIOmniboxAimPopup", "WebUIOmniboxPopup", "WebUIReloadButton"),
    *("AimEnabled", "HttpsFirstBalancedModeAutoEnable", "HttpsUpgrades", "LensOverlay"),
    *("MediaRouter", "NetworkTimeServiceQuerying", "OptimizationHints", "PaintHolding"),
    *("DestroyProfileOnBrowserClose", "PreconnectToSearch", "AvoidCorsURLLoaderRestartOnRedirect"),
)
FLAGS = [
    f"--disable-features={','.join(_UNUSED)}",
    "--disable-gpu",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
    "--no-first-run",
]
PHONE, DESK = {"width": 390, "height": 844}, {"width": 1280, "height": 800}
PATIENCE = 20_000  # It only keeps a broken test from hanging.

# Chromium reports each refusal by the daemon, and each connection cut by a restart, as an error.
_EXPECTED = re.compile(r"status of 4\d\d|net::ERR_(CONNECTION|INCOMPLETE|EMPTY|SOCKET|ABORTED)")


def run_async(coroutine):
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(asyncio.run, coroutine).result()


class Browsers:
    """Opens Playwright pages, each in a profile of its own, and collects what goes wrong there."""

    def __init__(self, chromium):
        self._chromium, self._contexts, self.problems = chromium, [], []

    def visitor(self, url, *, authenticator=True, **options):
        """A signed-out page. `options` go to `new_context`. `goto` takes a path under `url`."""
        context = self._chromium.new_context(base_url=url, **{"viewport": DESK, **options})
        self._contexts.append(context)
        context.set_default_timeout(PATIENCE)
        context.on("console", self._heard)
        context.on("weberror", lambda failure: self.problems.append(failure.error.stack))
        page = context.new_page()
        page.devtools = context.new_cdp_session(page)
        page.devtools.send("WebAuthn.enable")
        if authenticator:
            add_authenticator(page)
        return page

    def signed_in(self, person, path="/", **options):
        """A page at `path`, with the sign-in and the passkey of a harness `Person`."""
        url = person.daemon.url
        page = self.visitor(url, **options)
        give_passkey(page, person)
        cookies = [{"name": c.name, "value": c.value, "url": url} for c in person.http.cookies.jar]
        page.context.add_cookies(cookies)
        page.goto(path)
        return page

    def _heard(self, message):
        expected = _EXPECTED.search(message.text) and "/static/" not in message.location["url"]
        if message.type == "error" and not expected:
            self.problems.append(f"{message.text} ({message.location['url']})")

    def close(self):
        for context in self._contexts:
            context.close()


def add_authenticator(page, transport="internal", **options):
    """By default it is like a synced passkey provider, and verifies its user at once."""
    abilities = ("hasResidentKey", "hasUserVerification", "isUserVerified")
    synced = ("defaultBackupEligibility", "defaultBackupState")
    options = {**dict.fromkeys(abilities + synced, True), **options}
    options |= {"protocol": "ctap2", "transport": transport}
    added = page.devtools.send("WebAuthn.addVirtualAuthenticator", {"options": options})
    page.authenticator = added["authenticatorId"]


def give_passkey(page, person):
    key = person.passkey.key.private_bytes(Encoding.DER, PrivateFormat.PKCS8, NoEncryption())
    credential = {
        "credentialId": b64encode(person.passkey.id).decode(),
        "isResidentCredential": True,
        "rpId": "localhost",
        "privateKey": b64encode(key).decode(),
        "userHandle": b64encode(person.id.encode()).decode(),
        "signCount": -1,  # No counter, like the software passkey, so that both can go on signing.
    }
    page.devtools.send(
        "WebAuthn.addCredential", {"authenticatorId": page.authenticator, "credential": credential}
    )


def press(within, name):
    within.get_by_role("button", name=name, exact=True).click()


_MARK_LEAVING = """() => navigation.addEventListener("navigate", (event) => {
  if (!event.destination.sameDocument && event.downloadRequest === null) {
    document.documentElement.dataset.leaving = "";
  }
})"""


def approve_in_dialog(page):
    """Approves the call that a form has just made, and waits until it has led where it leads."""
    page.locator("#approval").wait_for()
    page.evaluate(_MARK_LEAVING)
    press(page.locator("#approval"), "Approve")
    page.locator("#approval").wait_for(state="hidden")
    page.locator("html[data-leaving], form[aria-busy]").first.wait_for(state="detached")


def faults_of(page):
    """Whatever axe finds, and the width of a page that is wider than its window."""
    from axe_playwright_python.sync_playwright import Axe

    found = Axe().run(page).response["violations"]
    faults = [(fault["id"], [node["html"] for node in fault["nodes"]]) for fault in found]
    beyond = page.evaluate("document.documentElement.scrollWidth - innerWidth")
    return [*faults, ("scrolls sideways", beyond)] if beyond > 0 else faults


def check_accessible(page):
    assert faults_of(page) == []


def screenshots(page, name):
    """If SCREENSHOTS names a folder, saves the page there: light, dark and on a phone."""
    if folder := os.environ.get("SCREENSHOTS"):
        size = page.viewport_size
        for look, scheme in (("dark", "dark"), ("phone", "light"), ("light", "light")):
            page.emulate_media(color_scheme=scheme)
            page.set_viewport_size(PHONE if look == "phone" else size)
            page.screenshot(path=Path(folder, f"{name}-{look}.png"), full_page=True)


@pytest.fixture(scope="session")
def _chromium():
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=PATIENCE)
    path = program("chromium")
    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=path, args=FLAGS)
        loop = asyncio.get_running_loop()
        yield chromium, loop
        asyncio._set_running_loop(loop)
        chromium.close()


@pytest.fixture
def browsers(_chromium):
    """Fails the test on a script error, a console error or a breach of the content policy."""
    chromium, loop = _chromium
    asyncio._set_running_loop(loop)
    opened = Browsers(chromium)
    try:
        yield opened
    finally:
        opened.close()
        asyncio._set_running_loop(None)
    assert opened.problems == []


@pytest.fixture
def page(owner, browsers):
    """The owner's browser, on Needs you."""
    return browsers.signed_in(owner)
