"""An exported log: one event a line, then a checkpoint over them all."""

from collections.abc import Iterable

import msgspec

from vyre_proof import Unverified, checkpoints
from vyre_proof.checkpoints import Checkpoint, LogKey
from vyre_proof.events import BadEvent, History
from vyre_proof.versions import newer

FORMAT = 1
_EVENT = b'{"hash":"%b","event":%b,"data":%b}\n'
_FRAME = len(_EVENT % (b"0" * 64, b"", b"")) - 1


class _Line(msgspec.Struct, gc=False):
    hash: str
    event: msgspec.Raw
    data: msgspec.Raw


class _Ending(msgspec.Struct, forbid_unknown_fields=True):
    checkpoint: str


def event_line(event_hash: bytes, body: bytes, data: bytes | None) -> bytes:
    return _EVENT % (event_hash.hex().encode(), body, data or b"null")


def checkpoint_line(note: str) -> bytes:
    return msgspec.json.encode(_Ending(note)) + b"\n"


def check(lines: Iterable[bytes], key: LogKey, known: Checkpoint | None = None) -> str:
    """Verifies an export in constant memory, and returns the signed note that ends it.

    `known` is a checkpoint seen earlier. An export of its epoch that reaches it must agree.
    """
    history, decode = History(), msgspec.json.Decoder(_Line).decode
    tree, known_size, root_at_known = history.tree, known.size if known else -1, None
    filled = filter(None, map(bytes.strip, lines))
    for line in filled:
        try:
            parts = decode(line)
        except (ValueError, RecursionError):
            note = _ending(line, tree.size)
            break
        body, data = bytes(parts.event), bytes(parts.data)
        # The length rules out any further member, which other readers might believe.
        if len(line) != _FRAME + len(body) + len(data):
            raise BadEvent(tree.size + 1, "was edited: its line holds more than the event")
        history.add(parts.hash, body, None if data == b"null" else data)
        if tree.size == known_size:
            root_at_known = tree.root()
    else:
        raise BadEvent(tree.size + 1, "or the closing checkpoint is missing: the export was cut")
    if next(filled, None):
        raise BadEvent(tree.size + 1, "is out of order: it comes after the checkpoint")

    signed = checkpoints.check(note, key)
    if signed.size > tree.size:
        raise BadEvent(tree.size + 1, f"is missing: the checkpoint covers {signed.size} events")
    if signed.size < tree.size:
        raise BadEvent(signed.size + 1, "is not covered by the checkpoint")
    if signed.root != tree.root():
        raise BadEvent(tree.size, "ends a rewritten history: the checkpoint covers another")
    if known and root_at_known and known.origin == signed.origin and root_at_known != known.root:
        raise Unverified(f"the log has forked: its first {known.size} events are not as they were")
    history.finish()
    return note


def _ending(line: bytes, events_before: int) -> str:
    if not events_before and (refusal := newer(line, "the export", FORMAT)):
        raise Unverified(refusal.removesuffix("."))
    try:
        return msgspec.json.decode(line, type=_Ending).checkpoint
    except (ValueError, RecursionError):
        raise BadEvent(events_before + 1, "cannot be read: its line is cut or edited") from None
