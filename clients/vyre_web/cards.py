"""Renders a hold as a card, so that no signed field is left out."""

from collections.abc import Callable, Mapping
from typing import Any

from jinja2 import pass_context
from jinja2.runtime import Context
from markupsafe import Markup

from vyre_kernel.values import JsonObject

_TECHNICAL = ("tool", "salt", "route", "connection", "sealed_value", "sha256")


class Signed:
    """A hold's content. What a card neither takes nor tucks away is listed on its face."""

    def __init__(self, content: JsonObject) -> None:
        self._content = content
        self._taken: set[str] = set()
        self._tucked = set(_TECHNICAL)

    def take(self, name: str) -> Any:
        """A field that the card shows in full."""
        self._taken.add(name)
        return self._content.get(name, "")

    def tuck(self, name: str) -> Any:
        """A field that the card shows in part or not at all. It goes under Details in full."""
        self._tucked.add(name)
        return self._content.get(name, "")

    def rest(self) -> JsonObject:
        placed = self._taken | self._tucked
        return {name: value for name, value in self._content.items() if name not in placed}

    def details(self) -> JsonObject:
        tucked = self._tucked - self._taken
        return {name: value for name, value in self._content.items() if name in tucked}


def asker(hold: JsonObject, person: str) -> str:
    """Who asked, as `person` would say it."""
    links = [link for link in hold["chain"] if not link["id"].startswith(("device:", "module:"))]
    people = [link for link in links if link["id"].startswith("person:")]
    helpers = [link["name"] for link in links if link["id"].startswith(("agent:", "flow:"))]
    mine = people[0]["id"] == person
    if not helpers:
        return "You" if mine else str(people[0]["name"])
    return ", ".join(helpers) + ("" if mine else f", for {people[0]['name']}")


def renderer(templates: Mapping[str, str]) -> Callable[..., Markup]:
    @pass_context
    def hold_card(context: Context, hold: JsonObject, place: str = "page") -> Markup:
        """`place` is `page`, `list` (it can be selected) or `dialog` (it can only be approved)."""
        name = templates.get(hold["tool"]) or templates.get(hold["card"], "card.html")
        if hold["content"].get("erased"):
            name = "card.html"
        person, approvals = context["person"], hold["approvals"]
        approvers = {approver["id"] for group in approvals for approver in group["people"]}
        signatures = sum(len(group["signed"]) for group in approvals)
        html = context.environment.get_template(name).render(
            hold=hold,
            signed=Signed(hold["content"]),
            place=place,
            person=person,
            may=context["may"],
            may_sign=hold["yours"],
            needs_others=bool(approvers - {person}),
            version=f"{hold['digest']} {hold['state']} {hold['updated']} {signatures}",
        )
        return Markup(html)

    return hold_card
