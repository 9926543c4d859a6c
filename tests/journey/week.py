"""What a small team has: browsers, terminals, and a mail server, a shop and a model outside."""

import re
from contextlib import ExitStack

from playwright.sync_api import expect

from tests.cli.conftest import Cli
from tests.harness.browser import press, screenshots
from tests.harness.jobs import JobModels
from tests.harness.service import Service
from tests.harness.smtp import MailServer

_FIELDS = ("textbox", "combobox")
_SETTINGS = ("Team", "Computers", "Phone", "Your account")


class Week(ExitStack):
    def __init__(self, folder, browsers):
        super().__init__()
        self.folder, self.browsers = folder, browsers
        self.mail = self.enter_context(MailServer())
        self.shop = self.enter_context(Service())
        self.models = self.enter_context(JobModels())
        self.server = self.machine("server")

    def machine(self, name):
        return self.enter_context(Cli(self.folder / name))

    def vyre(self, *words, **how):
        """All that a command on the server prints."""
        done = self.server.vyre(*words, **how)
        return done.stdout + done.stderr

    def approved(self, *words, **how):
        """Runs a command, opens the link that it prints, and signs there as the owner."""
        printed = self.vyre(*words, **how)
        self.owner.goto(link_in(printed, "/holds/"))
        approve(self.owner.get_by_role("article"))
        return printed

    def newcomer(self, link, name):
        page = self.browsers.visitor(self.url)
        page.goto(link)
        fill(page, {"Your name": name})
        press(page, "Create a passkey")
        page.get_by_label("I have put it somewhere safe").check()
        press(page, "Continue")
        expect(page.get_by_role("heading", name="Needs you", exact=True)).to_be_visible()
        return page


def link_in(text, part):
    return re.search(rf'http\S*{part}[^\s"]*', text)[0]


def visit(page, *links):
    """Goes from the first page, by the links of these names."""
    page.goto("/")
    if links and links[0] in _SETTINGS:
        page.get_by_role("navigation").get_by_text("Settings", exact=True).click()
    for name in links:
        page.get_by_role("link", name=name, exact=True).first.click()
        page.wait_for_load_state()


def fill(within, fields):
    for label, value in fields.items():
        box, menu = (within.get_by_role(role, name=label, exact=True) for role in _FIELDS)
        field = box.or_(menu)
        if field.evaluate("field => field.tagName") == "SELECT":
            field.select_option(label=value)
        else:
            field.fill(str(value))


def approve(card):
    press(card, "Approve")
    expect(card.get_by_role("button", name="Approve", exact=True)).to_have_count(0)


def submit_and_approve(page, button):
    press(page.get_by_role("dialog").or_(page.get_by_role("main")).last, button)
    approve(page.get_by_role("dialog", name="Read it, then approve"))


def sees(page, text, picture=None):
    expect(page.get_by_text(text).filter(visible=True).first).to_be_visible()
    if picture:
        screenshots(page, f"journey-{picture}")
