"""The parts of the app that are the same for every visitor."""

from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from vyre_door.door import Door
from vyre_web import cards, wording
from vyre_web.area import discover
from vyre_web.assets import Assets
from vyre_web.icons import ICONS
from vyre_web.markdown import markdown

_HERE = Path(__file__).parent


class Site:
    def __init__(self, door: Door) -> None:
        self.door = door
        self.areas = discover()
        self.assets = Assets(_HERE / "static", _HERE / "pages")
        self.nav = sorted((nav for area in self.areas for nav in area.nav), key=lambda n: n.order)
        self.sources = [source for area in self.areas for source in area.sources]
        self.templates = Environment(
            loader=FileSystemLoader([_HERE / "templates", _HERE / "pages"]),
            autoescape=True,
            undefined=StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
            auto_reload=False,
        )
        self.templates.filters.update(
            visible=wording.visible,
            ticked=wording.ticked,
            label=wording.label,
            diff_lines=wording.diff_lines,
            diff_halves=wording.diff_halves,
            secret_title=wording.secret_title,
            by_id=wording.by_id,
            asker=cards.asker,
            markdown=markdown,
        )
        by_name = {name: card for area in self.areas for name, card in area.cards.items()}
        self.templates.globals.update(
            static=self.assets.url,
            icons=ICONS,
            hold_card=cards.renderer(by_name),
        )
        self.templates.globals["ui"] = self.templates.get_template("ui.html").module
