"""RFC 9162 Merkle trees.

A proof is a list of subtree hashes. `*_spans` says which subtrees, as half-open ranges of leaves,
so that the prover may keep its hashes wherever it likes; `check_*` verifies the hashes.
"""

from collections.abc import Iterable, Sequence
from hashlib import sha256

from vyre_proof import Unverified

Span = tuple[int, int]
EMPTY_ROOT = sha256().digest()


def leaf_hash(leaf: bytes) -> bytes:
    return sha256(b"\x00" + leaf).digest()


def node_hash(left: bytes, right: bytes) -> bytes:
    return sha256(b"\x01" + left + right).digest()


class Frontier:
    """A growing tree, kept as the roots of its perfect subtrees, largest first."""

    def __init__(self, size: int = 0, peaks: Iterable[bytes] = ()) -> None:
        self.size = size
        self.peaks = list(peaks)

    def append(self, node: bytes) -> None:
        carry, peaks = self.size, self.peaks
        while carry & 1:
            node = node_hash(peaks.pop(), node)
            carry >>= 1
        peaks.append(node)
        self.size += 1

    def root(self) -> bytes:
        if not self.peaks:
            return EMPTY_ROOT
        node = self.peaks[-1]
        for peak in reversed(self.peaks[:-1]):
            node = node_hash(peak, node)
        return node


def root_of(leaf_hashes: Iterable[bytes]) -> bytes:
    tree = Frontier()
    for leaf in leaf_hashes:
        tree.append(leaf)
    return tree.root()


def split(start: int, end: int) -> int:
    """Where a subtree of two or more leaves divides into its children."""
    return start + (1 << (end - start - 1).bit_length() - 1)


def peak_spans(size: int) -> list[Span]:
    bits = [bit for bit in reversed(range(size.bit_length())) if size >> bit & 1]
    return [((size >> bit << bit) - (1 << bit), size >> bit << bit) for bit in bits]


def inclusion_spans(index: int, size: int) -> list[Span]:
    spans, start, end = [], 0, size
    while end - start > 1:
        middle = split(start, end)
        spans.append((middle, end) if index < middle else (start, middle))
        start, end = (start, middle) if index < middle else (middle, end)
    return spans[::-1]


def check_inclusion(
    leaf: bytes, index: int, size: int, root: bytes, proof: Sequence[bytes]
) -> None:
    spans = inclusion_spans(index, size)
    if not 0 <= index < size or len(spans) != len(proof):
        raise Unverified("the inclusion proof has the wrong shape")
    node = leaf
    for (start, _), sibling in zip(spans, proof, strict=True):
        node = node_hash(node, sibling) if start > index else node_hash(sibling, node)
    if node != root:
        raise Unverified("the inclusion proof does not lead to the checkpoint")


def consistency_spans(old_size: int, size: int) -> list[Span]:
    if not 0 < old_size < size:
        return []
    spans, start, end = [], 0, size
    while end != old_size:
        middle = split(start, end)
        spans.append((middle, end) if old_size <= middle else (start, middle))
        start, end = (start, middle) if old_size <= middle else (middle, end)
    if start > 0:
        spans.append((start, end))
    return spans[::-1]


def check_consistency(
    old_size: int, old_root: bytes, size: int, root: bytes, proof: Sequence[bytes]
) -> None:
    if size < old_size:
        raise Unverified(f"the log was rolled back: it had {old_size} events and now has {size}")
    spans = consistency_spans(old_size, size)
    if len(spans) != len(proof):
        raise Unverified("the consistency proof has the wrong shape")
    if old_size == 0 and size > 0:
        return
    old = new = old_root
    for (start, end), node in zip(spans, proof, strict=True):
        if end == old_size:
            old = new = node
        elif start >= old_size:
            new = node_hash(new, node)
        else:
            old, new = node_hash(node, old), node_hash(node, new)
    if (old, new) != (old_root, root):
        raise Unverified(f"the log has forked: its first {old_size} events are not what they were")
