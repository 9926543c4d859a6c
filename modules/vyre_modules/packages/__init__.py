"""Other people's modules. One runs only as an admin approved it, and fails alone."""

from vyre_modules.packages import approving, listing
from vyre_modules.packages.manifest import module

__all__ = ["approving", "listing", "module"]
