"""Mail addresses as people write them: `ana@example.com`, or `Ana <ana@example.com>`."""

import re
from typing import Annotated, NamedTuple

import idna
from pydantic import AfterValidator, Field

from vyre_kernel.contract import Line

_ATOM = r"[A-Za-z0-9!#$%&'*+/=?^_`{|}~-]+"
_PLAIN = re.compile(rf"({_ATOM}(?:\.{_ATOM})*)@([^\s@<>]+)")
_NAMED = re.compile(r"([^<>]*)<([^<>]*)>")


class Address(NamedTuple):
    name: str
    mailbox: str

    def __str__(self) -> str:
        return f"{self.name} <{self.mailbox}>" if self.name else self.mailbox


def parse(text: str) -> Address:
    """A domain comes back in ASCII, which also shows one that only looks like another."""
    name, mailbox = "", text.strip()
    if named := _NAMED.fullmatch(mailbox):
        name, mailbox = named[1].strip().strip('"').strip(), named[2].strip()
    plain = _PLAIN.fullmatch(mailbox)
    if not plain or len(plain[1]) > 64 or "=?" in text:
        raise ValueError("give one address, such as ana@example.com or Ana <ana@example.com>")
    try:
        mailbox = f"{plain[1]}@{idna.encode(plain[2].removesuffix('.'), uts46=True).decode()}"
    except idna.IDNAError:
        raise ValueError("the part after the @ is not a domain name") from None
    if name.lower() == mailbox.lower():
        name = ""
    if "@" in name:
        raise ValueError("give one address in each entry, and no @ in the name before it")
    return Address(name, mailbox)


EmailAddress = Annotated[Line, Field(max_length=400), AfterValidator(lambda text: str(parse(text)))]
