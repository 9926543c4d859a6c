"""Static sites: snapshots, private previews, and going live."""

from vyre_modules.publish import domains, drafts, releases, serving
from vyre_modules.publish.manifest import module

__all__ = ["domains", "drafts", "module", "releases", "serving"]
