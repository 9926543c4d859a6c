"""Runs git in the sandbox, where whatever a repository makes it do stays."""

import asyncio
from collections.abc import AsyncGenerator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from vyre_adapters import sandbox
from vyre_kernel.contract import Conflict, TooLarge, Unavailable, limits

SECONDS = 300  # Enough to index the largest pack that is accepted.
OUTPUT_BYTES = 64 * limits.MIB
EMPTY_TREE = "4b825dc642cb6eb9a060e54bf8d69288fbee4904"
NO_COMMIT = "0" * 40

# These outrank a repository's own configuration.
_SETTINGS = {
    "core.hooksPath": "/dev/null",
    "core.fsmonitor": "false",
    "core.quotePath": "false",
    "commit.gpgSign": "false",
    "gc.auto": "0",  # Snapshots lean on a project's objects, so none is ever dropped.
    "maintenance.auto": "false",
    "init.defaultBranch": "main",
}
_ENVIRONMENT = {
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_NO_REPLACE_OBJECTS": "1",
    "GIT_LITERAL_PATHSPECS": "1",
    "GIT_CONFIG_COUNT": str(len(_SETTINGS)),
    **{f"GIT_CONFIG_KEY_{n}": name for n, name in enumerate(_SETTINGS)},
    **{f"GIT_CONFIG_VALUE_{n}": value for n, value in enumerate(_SETTINGS.values())},
}


@dataclass(frozen=True)
class Git:
    """Git with these mounts and this environment, on behalf of `author`."""

    box: sandbox.Sandbox
    author: str = "Vyre"

    def seeing(self, mounts: Mapping[str, Path], *, writable: bool = False) -> "Git":
        if writable:
            return replace(self, box=replace(self.box, writable={**self.box.writable, **mounts}))
        return replace(self, box=replace(self.box, read_only={**self.box.read_only, **mounts}))

    def setting(self, **env: str) -> "Git":
        return replace(self, box=replace(self.box, env={**self.box.env, **env}))

    async def attempt(
        self, *words: str, stdin: bytes = b"", most: int = OUTPUT_BYTES
    ) -> sandbox.Finished:
        """Leaves the exit code, and an output that was cut at `most` bytes, to the caller."""
        return await self._run(["git", *words], stdin, most)

    async def raw(self, *words: str, stdin: bytes = b"") -> bytes:
        return _checked(await self.attempt(*words, stdin=stdin))

    async def text(self, *words: str, stdin: bytes = b"") -> str:
        return (await self.raw(*words, stdin=stdin)).decode(errors="replace").rstrip("\n")

    async def script(self, script: str, *values: str, stdin: bytes = b"") -> str:
        """Runs a shell script written in the source. `values` are its $1, $2 and so on."""
        done = await self._run(_shell(script, values), stdin, OUTPUT_BYTES)
        return _checked(done).decode(errors="replace").rstrip("\n")

    async def stream(
        self, script: str, *values: str, stdin: bytes = b""
    ) -> AsyncGenerator[bytes, None]:
        """The output of such a script. It must read all of `stdin` before it writes much."""
        command = _shell(script, values)
        process = await sandbox.spawn(self._box(), command, stderr=asyncio.subprocess.DEVNULL)
        assert process.stdout
        try:
            process.feed(stdin)
            while chunk := await asyncio.wait_for(process.stdout.read(limits.MIB), SECONDS):
                yield chunk
            if await process.wait():
                raise Conflict("Git could not read the repository.")
        finally:
            await process.end()

    async def commit_of(self, name: str) -> str | None:
        found = await self.attempt("rev-parse", "-q", "--verify", name + "^{commit}")
        return found.stdout.decode(errors="replace").strip() if found.code == 0 else None

    async def is_ancestor(self, older: str, newer: str) -> bool:
        return (await self.attempt("merge-base", "--is-ancestor", older, newer)).code == 0

    async def commit(self, tree: str, message: str, *parents: str | None) -> str:
        lineage = [word for parent in parents if parent for word in ("-p", parent)]
        return await self.text("commit-tree", tree, *lineage, stdin=f"{message}\n".encode())

    async def merge_trees(self, ours: str, theirs: str) -> tuple[str, list[str]]:
        """The merged tree, and the paths that conflict. It touches no folder and no index."""
        options = ("--write-tree", "--allow-unrelated-histories", "--name-only", "--no-messages")
        done = await self.attempt("merge-tree", *options, "-z", ours, theirs)
        if done.code == 129:
            raise Unavailable("Merging and undoing need git 2.38 or later on the server.")
        output = done.stdout if done.code == 1 and done.stdout else _checked(done)
        tree, *conflicts = filter(None, output.decode(errors="replace").split("\0"))
        return tree, conflicts

    def _box(self) -> sandbox.Sandbox:
        signature = {
            f"GIT_{role}_{part}": value
            for role in ("AUTHOR", "COMMITTER")
            for part, value in (("NAME", self.author), ("EMAIL", "vyre@localhost"))
        }
        return replace(self.box, env={**_ENVIRONMENT, **signature, **self.box.env})

    async def _run(self, command: Sequence[str], stdin: bytes, most: int) -> sandbox.Finished:
        box = self._box()
        done = await sandbox.run(box, command, stdin=stdin, seconds=SECONDS, output_bytes=most)
        if done.timed_out:
            raise Unavailable(f"Git did not finish within {SECONDS} seconds.")
        if b"execvp git" in done.stderr or b"git: command not found" in done.stderr:
            raise Unavailable("Projects need git on the server. Install it: sudo apt install git")
        return done


def _shell(script: str, values: Sequence[str]) -> list[str]:
    return ["bash", "-euo", "pipefail", "-c", script, "git", *values]


def _checked(done: sandbox.Finished) -> bytes:
    if done.truncated:
        raise TooLarge(f"Git's answer is larger than the limit of {OUTPUT_BYTES:,} bytes.")
    if done.code:
        lines = (done.stderr or done.stdout).decode(errors="replace").strip().splitlines()
        raise Conflict("Git could not do it: " + " ".join(lines[-4:]))
    return done.stdout
