"""Other people's packages, laid out in a folder as an installer leaves them."""

import shutil
import sys
import textwrap

from tests.harness.daemon import Daemon
from vyre_adapters.packages.declaration import declare
from vyre_kernel.contract import to_json

_STARTER = """
import sys
from vyre_door.daemon import main
sys.path.append({folder!r})
main()
"""
_SOURCE = '''
import asyncio, os, sys, time
from pathlib import Path
from starlette.responses import PlainTextResponse
from vyre_kernel.contract import *

MIGRATIONS = ["CREATE TABLE NAME_items (text TEXT); CREATE TABLE NAME_heard (seq INTEGER)"]
module = Module("NAME", migrations=MIGRATIONS, services={Gateway, Jobs, Toolbox})
module.allow([roles.MEMBER], [Kind.READ, Kind.WRITE], "NAME")
module.announce("NAME.added", "NAME", "An item was added.")

class Item(Args):
    text: str

@module.tool(kind=Kind.WRITE, resource="NAME")
async def add(call: Call, args: Item) -> JsonObject:
    """Add an item."""
    await call.db.execute("INSERT INTO NAME_items VALUES (?)", args.text)
    return {}

@module.tool(kind=Kind.READ, resource="NAME")
async def list_(call: Call, args: Args) -> JsonObject:
    """List the items."""
    return {"items": [row[0] for row in await call.db.rows("SELECT text FROM NAME_items")]}

@module.route("/m/NAME/hello", "GET")
async def hello(gateway, request):
    return PlainTextResponse("Hello")

@module.on("call.failed")
async def hear(work, event):
    await work.db.execute("INSERT INTO NAME_heard VALUES (?)", event.seq)
'''


def source(name, more=""):
    """A module with a table, two tools, a grant, an event, a route and a subscription."""
    return (_SOURCE + textwrap.dedent(more)).replace("NAME", name)


class Shelf:
    """A folder of packages, and a daemon whose Python finds them."""

    def __init__(self, folder):
        self.folder, self.daemon = folder / "packages", Daemon(folder / "home")
        self.folder.mkdir()
        starter = self.folder / "vyred.py"
        starter.write_text(_STARTER.format(folder=str(self.folder)))
        self.daemon.program = [sys.executable, str(starter)]

    def install(self, name, more="", *, undeclared="", version="1.0", package=None):
        """The declaration is that of `source(name, more)`. The code also runs `undeclared`.

        That lies outside the package, as a library does, so it can change under an approval.
        """
        package = package or f"{name}_package"
        self.uninstall(name, package)
        code, about = self.folder / package, self.folder / f"{package}-{version}.dist-info"
        code.mkdir()
        about.mkdir()
        exec(source(name, more), names := {})
        (code / f"{name}.vyre.json").write_bytes(to_json(declare(names["module"])))
        library = self.folder / f"{package}.txt"
        library.write_text(textwrap.dedent(undeclared).replace("NAME", name))
        noted = "Path(__file__).with_name('.imported').touch()\n"
        using = f"\nexec(Path(__file__).parent.with_name({library.name!r}).read_text())\n"
        (code / "__init__.py").write_text(source(name, noted + textwrap.dedent(more)) + using)
        facts = f"Metadata-Version: 2.1\nName: {package}\nVersion: {version}\nSummary: Items.\n"
        (about / "METADATA").write_text(facts)
        (about / "entry_points.txt").write_text(f"[vyre.modules]\n{name} = {package}:module\n")
        return code

    def uninstall(self, name, package=None):
        package = package or f"{name}_package"
        for folder in (*self.folder.glob(package), *self.folder.glob(f"{package}-*")):
            shutil.rmtree(folder)
