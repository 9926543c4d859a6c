"""The shapes that calls answer in."""

from typing import Any, NamedTuple, NotRequired, TypedDict

from vyre.errors import NotYetApproved

JsonObject = dict[str, Any]

UNDER_WAY = ("approved", "running")


class Held(NamedTuple):
    """A call that waits for a person, who approves it at `url`."""

    id: str
    digest: str
    url: str


class Hold(TypedDict):
    id: str
    state: str
    digest: str
    tool: str
    kind: str
    content: JsonObject
    url: str
    chain: list[dict[str, str]]
    created: str
    updated: str
    expires: str
    revised_by: NotRequired[str]
    note: NotRequired[str]
    result: NotRequired[JsonObject]
    error: NotRequired[dict[str, str]]


class Reply(NamedTuple):
    body: JsonObject

    @property
    def decision(self) -> str:
        """The id under which the log has this call."""
        return str(self.body["decision"])

    @property
    def held(self) -> Held | None:
        held = self.body.get("held")
        return Held(held["id"], held["digest"], held["url"]) if held else None

    @property
    def result(self) -> JsonObject:
        if held := self.held:
            raise NotYetApproved(f"This waits for a person's approval at {held.url}")
        result: JsonObject = self.body["result"]
        return result
