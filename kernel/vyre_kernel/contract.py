"""All that a module may import from the kernel. `docs/modules.md` explains it."""

from vyre_kernel import limits
from vyre_kernel.access import Access
from vyre_kernel.approvals import Approvals
from vyre_kernel.asking import Asking
from vyre_kernel.blobs import Blobs, Staged
from vyre_kernel.call import Call, ModuleWork
from vyre_kernel.chain import Chain
from vyre_kernel.egress import Egress, Permit
from vyre_kernel.entrance import Entrance
from vyre_kernel.errors import (
    Conflict,
    Invalid,
    Limit,
    NotFound,
    Refused,
    TooLarge,
    Unavailable,
    Upstream,
    VyreError,
)
from vyre_kernel.grants import SELF, Allowance, Grant, Need
from vyre_kernel.holds import ROWS as HOLD_ROWS
from vyre_kernel.holds import Holds, HoldView
from vyre_kernel.identity import Identity, Principal
from vyre_kernel.kinds import ALWAYS_ASK, Kind
from vyre_kernel.log import Log
from vyre_kernel.module import Module
from vyre_kernel.passkeys import Passkeys
from vyre_kernel.scrub import placeholder
from vyre_kernel.shapes import (
    Args,
    Content,
    Host,
    Line,
    Route,
    Secret,
    destination_of,
    invalid,
    is_loopback,
)
from vyre_kernel.space import About
from vyre_kernel.states import State
from vyre_kernel.store import Row
from vyre_kernel.tool_lists import ToolLists
from vyre_kernel.tools import After, Download, Input, Stream, Tool, Toolbox, filtered
from vyre_kernel.values import JsonObject, from_json, iso_time, new_id, parse_untrusted, to_json
from vyre_kernel.vault import PLACEHOLDER, SECRET_NAME, Vault
from vyre_kernel.visibility import Rows
