"""All that a module may import from the kernel. `docs/modules.md` explains it."""

from vyre_kernel import limits, roles
from vyre_kernel.access import Access
from vyre_kernel.approvals import Approvals
from vyre_kernel.asking import Asking
from vyre_kernel.authorize import Effect, Quorum
from vyre_kernel.blobs import FREE_BYTES, Blobs, Staged
from vyre_kernel.call import Call, ModuleWork, Reply
from vyre_kernel.chain import Chain
from vyre_kernel.egress import Egress, Permit, is_address, is_evident
from vyre_kernel.entrance import Entrance
from vyre_kernel.errors import (
    Conflict,
    Invalid,
    Limit,
    NotFound,
    Outdated,
    Refused,
    TooLarge,
    Unauthenticated,
    Unavailable,
    Upstream,
    VyreError,
)
from vyre_kernel.flows import definition as flow_steps
from vyre_kernel.flows.checking import Check as FlowCheck
from vyre_kernel.flows.definition import Definition as FlowDefinition
from vyre_kernel.flows.definition import Plan as FlowPlan
from vyre_kernel.flows.engine import Flows
from vyre_kernel.flows.expressions import expression
from vyre_kernel.flows.reading import Unsound
from vyre_kernel.flows.versions import Version as FlowVersion
from vyre_kernel.flows.versions import plan_from
from vyre_kernel.flows.vocabulary import Errand
from vyre_kernel.flows.yaml_values import read_yaml, yaml_scalar
from vyre_kernel.front import Front, TlsService, Way, host_of
from vyre_kernel.gateway import Gateway
from vyre_kernel.grants import SELF, Allowance, Grant, Need
from vyre_kernel.holds import ROWS as HOLD_ROWS
from vyre_kernel.holds import Holds, HoldView
from vyre_kernel.home import sync_folder, write_durably
from vyre_kernel.identity import Identity, Principal, fingerprint
from vyre_kernel.jobs import Jobs
from vyre_kernel.kinds import ALWAYS_ASK, Kind
from vyre_kernel.loader import Loader
from vyre_kernel.log import Log
from vyre_kernel.module import Module
from vyre_kernel.notifier import Notifier
from vyre_kernel.passkeys import Passkeys
from vyre_kernel.rules import Rules, Ruling
from vyre_kernel.scrub import Scrubber, placeholder
from vyre_kernel.seal import Seal
from vyre_kernel.shapes import (
    ANY_HOST,
    MASKED,
    AgentName,
    Args,
    Content,
    Fingerprint,
    Host,
    Id,
    Line,
    Route,
    Secret,
    Sha256,
    invalid,
)
from vyre_kernel.snapshots import Snapshots
from vyre_kernel.space import About
from vyre_kernel.states import OPEN as OPEN_STATES
from vyre_kernel.states import State
from vyre_kernel.store import Row
from vyre_kernel.subscriptions import Event
from vyre_kernel.tool_lists import SHARE, ToolLists
from vyre_kernel.tools import After, Download, Input, Stream, Tool, Toolbox, filtered
from vyre_kernel.transaction import Work
from vyre_kernel.values import JsonObject, from_json, iso_time, new_id, paged, to_json
from vyre_kernel.vault import ISSUED, PLACEHOLDER, SECRET_NAME, NewVersion, Vault
from vyre_kernel.visibility import Rows, Where
from vyre_kernel.vitals import Figure, Tally, Vitals
from vyre_proof.unseen import spelled_out
