"""What a package under `pages/` declares. `docs/web-pages.md` explains it."""

import importlib
import pkgutil
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum
from typing import TYPE_CHECKING, NamedTuple

from starlette.responses import Response

from vyre_web import pages

if TYPE_CHECKING:
    from vyre_web.visit import Visit


class Section(Enum):
    """The groups of the navigation, from the top."""

    INBOX = ""
    WORK = "Work"
    AGENTS = "Agents"
    SPACE = "Settings"


class Nav(NamedTuple):
    label: str
    path: str
    section: Section
    order: int
    icon: str
    tool: str  # The entry shows only to a person who may call this.


class Item(NamedTuple):
    """Something besides a hold that waits for a person. `template` gets `value` as `item`."""

    key: str
    version: str  # It changes when the item does.
    template: str
    value: object


Handler = Callable[["Visit"], Awaitable[Response]]
Finder = Callable[["Visit"], Awaitable[Sequence[Item]]]


class Page(NamedTuple):
    path: str
    handler: Handler
    public: bool


class Waiting(NamedTuple):
    find: Finder
    tool: str
    stream: str | None


@dataclass
class Area:
    nav: Sequence[Nav] = ()
    cards: Mapping[str, str] = field(default_factory=dict)  # Templates, by card or tool name.
    pages: list[Page] = field(default_factory=list, init=False)
    sources: list[Waiting] = field(default_factory=list, init=False)

    def page(self, path: str, *, public: bool = False) -> Callable[[Handler], Handler]:
        """Serves GET at `path`. Unless it is public, a visitor signs in first."""

        def declare(handler: Handler) -> Handler:
            self.pages.append(Page(path, handler, public))
            return handler

        return declare

    def waiting(self, *, tool: str, stream: str | None = None) -> Callable[[Finder], Finder]:
        """Adds items to Needs you, for people who may call `tool`. `stream` tells of changes."""

        def declare(find: Finder) -> Finder:
            self.sources.append(Waiting(find, tool, stream))
            return find

        return declare


def discover() -> list[Area]:
    found = pkgutil.iter_modules(pages.__path__, f"{pages.__name__}.")
    return [importlib.import_module(package.name).area for package in found]
