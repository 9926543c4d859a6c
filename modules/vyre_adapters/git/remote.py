"""Git's smart HTTP protocol, in its first version. Each function is one request, with one permit.

The git program never touches the network, so no token is ever in its arguments, its environment
or a file, and a push is a single request that names the commits before and after.
"""

import re
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from typing import NamedTuple

from vyre_adapters.http import HttpClient, Login, Response
from vyre_kernel.contract import Permit, Refused, Upstream, limits

REFS = 20_000
_LISTING_BYTES = 128 * limits.MIB  # It includes refs that are not fetched, as for pull requests.
_SECONDS = 1800
_FLUSH = b"0000"
_DATA, _REMARKS, _FATAL = 1, 2, 3  # The side bands. A packet's first byte says which it is in.
_REF = re.compile(rb"([0-9a-f]{40}) (refs/(?:heads|tags)/[^\x00-\x20^]+)(?:[\x00\n]|\Z)")
_ADVICE = {
    401: "It wants a token, or does not accept this one.",
    403: "The token may not do this.",
    404: "There is no such repository, or the token may not see it.",
}


class Listing(NamedTuple):
    refs: dict[str, str]  # Branches and tags.
    default: str | None  # The branch that HEAD names.


class Remote(NamedTuple):
    client: HttpClient
    url: str
    login: Login

    async def list(self, permit: Permit) -> Listing:
        refs: dict[str, str] = {}
        default, size = None, 0
        async with self._ask(permit, "info/refs?service=git-upload-pack") as lines:
            async for line in lines:
                if (size := size + len(line)) > _LISTING_BYTES or len(refs) > REFS:
                    raise Upstream(f"It has more than the limit of {REFS:,} branches and tags.")
                if b" object-format=sha256" in line:
                    raise Upstream("It names commits by SHA-256, which Vyre does not support.")
                if found := re.search(rb"\0.*symref=HEAD:(refs/heads/\S+)", line):
                    default = found[1].decode(errors="replace")
                if found := _REF.match(line):
                    refs[found[2].decode(errors="replace")] = found[1].decode()
        return Listing(refs, default)

    async def pack(
        self, permit: Permit, wanted: Sequence[str], had: Sequence[str]
    ) -> AsyncIterator[bytes]:
        request = [
            _line(f"want {wanted[0]} side-band-64k ofs-delta no-progress\n"),
            *(_line(f"want {commit}\n") for commit in wanted[1:]),
            _FLUSH,
            *(_line(f"have {commit}\n") for commit in had),
            _line("done\n"),
        ]
        async with self._ask(permit, "git-upload-pack", b"".join(request)) as lines:
            async for line in lines:
                if line[0] == _DATA:
                    yield line[1:]
                elif line[0] == _FATAL:
                    raise Upstream(f"The git server gave up: {_words(permit, line[1:])}")

    async def push(self, permit: Permit, ref: str, old: str, new: str, pack: bytes) -> str:
        """Moves `ref` only if it is at `old`. Gives what the server said on the side."""
        request = _line(f"{old} {new} {ref}\0 report-status side-band-64k quiet") + _FLUSH + pack
        bands = dict.fromkeys((_DATA, _REMARKS, _FATAL), b"")
        broke: Upstream | None = None
        async with self._ask(permit, "git-receive-pack", request) as lines:
            try:
                async for line in lines:
                    if line[0] in bands and len(bands[line[0]]) < limits.MIB:
                        bands[line[0]] += line[1:]
            except Upstream as fault:  # The report may have come in full before this.
                broke = fault
        remarks, name = _words(permit, bands[_REMARKS] + bands[_FATAL]), re.escape(ref.encode())
        if re.search(rb"[0-9a-f]{4}ok %s\n" % name, bands[_DATA]):
            return remarks
        if refusal := re.search(rb"[0-9a-f]{4}ng %s (.*)\n" % name, bands[_DATA]):
            raise Refused(f"The git server refused it: {_words(permit, refusal[1])}. {remarks}")
        raise Upstream(f"The git server did not say whether it took the push. {broke or remarks}")

    @asynccontextmanager
    async def _ask(
        self, permit: Permit, path: str, body: bytes | None = None
    ) -> AsyncIterator[AsyncIterator[bytes]]:
        headers = {"User-Agent": "git/vyre"}  # Some hosts speak this protocol only to such a name.
        if body:
            headers["Content-Type"] = f"application/x-{path}-request"
            headers["Accept"] = f"application/x-{path}-result"
        async with self.client.stream(
            permit,
            "POST" if body else "GET",
            f"{self.url}/{path}",
            headers=headers,
            body=body,
            login=self.login,
            seconds=_SECONDS,
        ) as response:
            _check(response)
            yield _lines(permit, response.chunks)


def _check(response: Response) -> None:
    answered = f"The git server answered {response.status}."
    if 400 <= response.status < 500:
        raise Refused(f"{answered} {_ADVICE.get(response.status, '')}".strip())
    if 300 <= response.status < 400:
        raise Upstream(
            f"{answered} Redirects are not followed: give the address that ends in .git."
        )
    if response.status != 200:
        raise Upstream(answered)
    if not (response.header("content-type") or "").startswith("application/x-git-"):
        raise Upstream("What answers at that address is not a git server.")


def _line(text: str) -> bytes:
    return b"%04x%s" % (len(text.encode()) + 4, text.encode())


async def _lines(permit: Permit, chunks: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
    """The packets' contents. Flushes and empty packets are left out."""
    waiting = bytearray()
    async for chunk in chunks:
        waiting += chunk
        while len(waiting) >= 4:
            if not re.fullmatch(rb"[0-9a-f]{4}", waiting[:4]):
                raise Upstream("The git server's answer is malformed.")
            if len(waiting) < (size := max(int(waiting[:4], 16), 4)):
                break
            line = bytes(waiting[4:size])
            del waiting[:size]
            if line.startswith(b"ERR "):
                raise Upstream(f"The git server gave up: {_words(permit, line[4:])}")
            if line:
                yield line
    if waiting:
        raise Upstream("The git server's answer broke off.")


def _words(permit: Permit, said: bytes) -> str:
    return " ".join(permit.scrubber.text(said.decode(errors="replace")).split())[:1000]
