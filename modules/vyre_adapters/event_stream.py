"""Cuts a stream of server-sent events into events. It does no I/O."""

from codecs import BOM_UTF8


class Events:
    """A line may end in CR, LF or both, and a chunk anywhere. Each event is given with LF."""

    def __init__(self) -> None:
        self.unread = bytearray()  # The start of an event.
        self._after_return = self._begun = False

    def feed(self, chunk: bytes) -> list[bytes]:
        """The events that this chunk completes."""
        if not chunk:
            return []
        own = chunk.removeprefix(b"\n") if self._after_return else chunk
        self._after_return = chunk.endswith(b"\r")
        searched = max(len(self.unread) - 1, 0)
        self.unread += own.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        if self.unread.find(b"\n\n", searched) == -1:
            return []
        whole = bytes(self.unread)
        *events, rest = (whole if self._begun else whole.removeprefix(BOM_UTF8)).split(b"\n\n")
        self.unread, self._begun = bytearray(rest), True
        return events


def data_of(event: bytes) -> bytes:
    return b"\n".join(line[5:] for line in event.split(b"\n") if line.startswith(b"data:"))
