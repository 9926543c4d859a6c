"""Which server a name belongs to: by the operator's list, or by the id in the name itself."""

import re
from collections.abc import Mapping

from vyre_relay import wire
from vyre_relay.hello import Junk, host_name

_ID = re.compile(f"[a-z2-7]{{{wire.ID_LENGTH}}}")
_SITES = "-sites"  # Published sites lie neither beneath nor above the app's name.


def read_list(text: str) -> dict[str, str]:
    """Lines of `NAME ID`. Raises `ValueError`."""
    listed: dict[str, str] = {}
    for number, line in enumerate(text.splitlines(), 1):
        if not (words := line.partition("#")[0].lower().split()):
            continue
        if len(words) != 2 or not _ID.fullmatch(words[1]):
            raise ValueError(f"line {number}: give a name, then the id from `vyre expose id`")
        wild = "*." if words[0].startswith("*.") else ""
        try:
            name = wild + host_name(words[0].removeprefix(wild))
        except Junk:
            raise ValueError(f"line {number}: give a host name in ASCII, or *.NAME") from None
        if listed.setdefault(name, words[1]) != words[1]:
            raise ValueError(f"line {number}: {name} is already listed for another server")
    return listed


class Names:
    def __init__(self, listed: Mapping[str, str], domain: str | None) -> None:
        self._listed, self._ids, self._domain = listed, set(listed.values()), domain

    def owner(self, name: str) -> str | None:
        parent = name.partition(".")[2]
        if listed := self._listed.get(name) or self._listed.get(f"*.{parent}"):
            return listed
        for domain in filter(None, (wire.OWN_DOMAIN, self._domain)):
            if name.endswith(f".{domain}"):
                label = name.removesuffix(f".{domain}").rpartition(".")[2].removesuffix(_SITES)
                if _ID.fullmatch(label) and (self._domain or label in self._ids):
                    return label
        return None
