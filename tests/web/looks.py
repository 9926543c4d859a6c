"""What every page must be like, in each colour scheme and at each width."""

from itertools import product
from typing import NamedTuple

from tests.harness.browser import DESK, PHONE


class Look(NamedTuple):
    scheme: str
    screen: str

    def put_on(self, page):
        page.emulate_media(color_scheme=self.scheme)
        page.set_viewport_size(PHONE if self.screen == "phone" else DESK)


NOWHERE = "/nowhere"
LOOKS = [Look(*pair) for pair in product(("light", "dark"), ("desk", "phone"))]

# Notes each control of the page, or of its open dialog, and strikes it off when it shows a focus.
_EXPECT_FOCUS = """(most) => {
  const root = document.querySelector("dialog:modal") ?? document.querySelector("main");
  const selector = "a[href], button, input, select, textarea, summary, [tabindex='0']";
  const isChosen = (radio) => radio === (
    radio.form.querySelector(`[name="${radio.name}"]:checked`) ?? radio.form.elements[radio.name][0]
  );
  const controls = [...root.querySelectorAll(selector)].filter((one) =>
    one.checkVisibility({ visibilityProperty: true }) && !one.matches(":disabled, h1, main")
    && !one.closest("[inert]") && (one.type !== "radio" || isChosen(one))
  ).slice(0, most);
  const ring = (one) => {
    const style = getComputedStyle(one);
    return style.outlineStyle !== "none" && parseFloat(style.outlineWidth) > 0;
  };
  window.unreached = new Set(controls);
  root.addEventListener("focusin", ({ target }) => {
    if (ring(target) || ring(target.parentElement)) unreached.delete(target);
  });
  const start = document.createElement("span");
  start.tabIndex = -1;
  root.prepend(start);
  start.focus();
  start.remove();
  return controls.length;
}"""
_KIND_OF_DIALOG = """(opener) => {
  const parts = document.getElementById(opener.dataset.open).querySelectorAll("form, [name]");
  return [opener.textContent, ...[...parts].map((one) => one.dataset.tool ?? one.name)].join();
}"""
_PARTS_OF_A_DATE = 8  # Tab stops at each part of a date and time.


def unreached_by_tab(page, most):
    """Those of the first `most` controls that Tab does not reach, or that show no focus."""
    left = page.evaluate(_EXPECT_FOCUS, most)
    presses = left * _PARTS_OF_A_DATE
    while left and presses > 0:
        for _ in range(left):
            page.keyboard.press("Tab")
        presses -= left
        left = page.evaluate("unreached.size")
    return page.evaluate("[...unreached].map((one) => one.outerHTML.slice(0, 200))")


def dialogs(page, seen):
    """Opens each dialog of a kind not yet `seen` by keyboard, gives its name, and closes it."""
    for opener in page.locator("main [data-open]:visible").all():
        name = opener.get_attribute("data-open").partition("_")[0]
        if (kind := opener.evaluate(_KIND_OF_DIALOG)) not in seen:
            seen.add(kind)
            opener.press("Enter")
            page.locator("dialog:modal").wait_for()
            yield name
            page.keyboard.press("Escape")
            page.locator("dialog:modal").wait_for(state="detached")
            assert opener.evaluate("(one) => one === document.activeElement"), name


def visit(page, address):
    """Goes there, and waits for the parts that its scripts fetch."""
    assert page.goto(address).ok or address == NOWHERE, address
    if page.locator("#problems").count():
        page.locator("#problems > *").first.wait_for()
    if page.locator("#chat-log").count():
        page.locator("#chat-log[data-drawn]").wait_for(state="attached")
