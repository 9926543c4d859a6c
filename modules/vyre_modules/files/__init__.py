"""Files: folders, versions, the bin, previews, search and share links."""

from vyre_modules.files import arranging, contents, finding, links, previews, searching
from vyre_modules.files.manifest import module

__all__ = ["arranging", "contents", "finding", "links", "module", "previews", "searching"]
