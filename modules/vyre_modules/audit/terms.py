"""The terms under which the index files an event."""

from collections.abc import Iterator
from itertools import accumulate

from vyre_kernel.contract import Kind, Toolbox

EVERY = "every"
NOTABLE = "notable"  # What the default view shows.
UNREFUSED = "unrefused"
UNFAILED = "unfailed"
FAILURES = ("call.denied", "call.failed")
ERASABLE = "erasable"
OF_A_HOLD = "of a hold"
CHANGE = "change"  # To who may do what, or to how the Space is set up.
DEEPEST = 8  # How many segments of a resource can be searched for.

# Steps that always come with an event that says more.
_STEPS = {
    *("call.asked", "call.repeated", "hold.approved", "hold.started", "proof.accepted"),
    *("grant.added", "grant.removed", "code.issued", "code.used", "code.withdrawn"),
    *("channel.opened", "channel.closed", "log.erased", "attention.needed", "job.decided"),
}
_NOTABLE_READS = {"log.export", "log.report_file"}
# Who had access, and who signed: receipts, reports and `vyre why` rest on these.
_KEPT_NOUNS = {
    *("person", "agent", "device", "group", "grant", "passkey", "proof"),
    *("log", "erasure", "retention"),
}
_KEPT_WITH_THEIR_HOLD = {"hold.signed", "hold.approved"}
_CHANGING_VERBS = {
    *("added", "changed", "saved", "stored", "removed", "revoked", "revealed", "erased", "shared"),
    *("linked", "unlinked", "connected", "paused", "resumed", "turned_on", "turned_off"),
    *("announced", "cancelled", "ending", "kept", "published", "epoch"),
}
_SET_UP = {"principals", "vault", "connections", "accounts", "rules", "space", "flows", "log"}


def terms_of(
    tools: Toolbox, kind: str, chain: list[str], resource: str, tool: str | None
) -> Iterator[str]:
    noun, _, verb = kind.partition(".")
    segments = resource.split("/")[:DEEPEST]
    by_module = bool(chain) and chain[-1].startswith("module:")
    yield from (EVERY, f"type {kind}", f"type {noun}")
    yield from (f"link {link}" for link in chain)
    yield from (f"under {path}" for path in accumulate(segments, "{}/{}".format))
    if tool:
        yield from (f"tool {tool}", f"tool {tool.partition('.')[0]}")
    if kind != "call.denied":
        yield UNREFUSED
    if kind not in FAILURES:
        yield UNFAILED
    # That a module's own call was refused would show a member how far their call had got.
    if not (kind == "call.denied" and by_module):
        yield from [f"own {link}" for link in chain if link.startswith("person:")][:1]
    if noun == "hold" or kind == "call.repeated":
        yield OF_A_HOLD
    if noun not in _KEPT_NOUNS and kind not in _KEPT_WITH_THEIR_HOLD:
        yield ERASABLE
    if kind in _STEPS or (kind == "call.allowed" and (by_module or _is_routine(tools, tool))):
        return
    yield NOTABLE
    if kind == "erasure.finished" or (verb in _CHANGING_VERBS and _is_set_up(noun, segments)):
        yield CHANGE


def _is_routine(tools: Toolbox, name: str | None) -> bool:
    if (tool := tools.by_name.get(name or "")) is None or name in _NOTABLE_READS:
        return False
    return tool.kind is Kind.READ or tool.reach == "holds"


def _is_set_up(noun: str, segments: list[str]) -> bool:
    return segments[0] in _SET_UP and noun not in ("device", "session", "run")
