"""What a backup file holds. `spec/formats.md` describes it."""

from pathlib import PurePosixPath

from msgspec import Struct

FORMAT = 1
MANIFEST = "backup.json"  # The first member.
DATABASE, HEAD, BLOBS = "data/vyre.db", "keys/head", "data/blobs"
CHUNK = 1 << 18

FOLDER = "backups"  # In the home, unless an owner names another.
INSTALLS = "providers"
DRAFT = "restoring"  # Where a restore builds the home.
_OUTERMOST_LINK = 4  # As in data/workspaces/ID/NAME and sessions/ID/home/NAME.


class Manifest(Struct):
    format: int
    version: str
    space: str
    made: str
    events: int


def may_be_link(name: PurePosixPath) -> bool:
    """Whether it lies deep enough to be a sandbox's own, so that Vyre never follows it."""
    return len(name.parts) >= _OUTERMOST_LINK
