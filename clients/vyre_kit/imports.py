"""Reads a package's source for imports that go past the contract."""

import ast
from collections.abc import Iterator
from pathlib import Path

_ALLOWED = ("vyre_kernel.contract.", "vyre_adapters.")
_VYRE = tuple(
    f"vyre{part}."
    for part in ("", "_door", "_engine", "_kernel", "_kit", "_modules", "_proof", "_relay", "_web")
)
_OUTSIDE = (
    *("aiohttp.", "aiosmtplib.", "ftplib.", "http.client.", "httpx.", "httpx2.", "imaplib."),
    *("requests.", "smtplib.", "socket.", "subprocess.", "urllib.request.", "urllib3."),
)


def _imports(source: Path) -> Iterator[tuple[str, str]]:
    """Each imported name, and where."""
    for file in sorted(source.rglob("*.py")):
        try:
            tree = ast.parse(file.read_bytes())
        except (SyntaxError, ValueError):
            continue  # Importing it says what is wrong.
        for node in ast.walk(tree):
            if isinstance(node, ast.Import):
                names = [alias.name for alias in node.names]
            elif isinstance(node, ast.ImportFrom) and not node.level:
                names = [f"{node.module}.{alias.name}" for alias in node.names]
            else:
                continue
            place = f"{file.relative_to(source.parent)}:{node.lineno}"
            yield from ((name, place) for name in names)


def beyond_contract(source: Path) -> Iterator[str]:
    for name, place in _imports(source):
        if f"{name}.".startswith(_VYRE) and not f"{name}.".startswith(_ALLOWED):
            yield (
                f"{place} imports {name}. Import only vyre_kernel.contract and vyre_adapters,"
                " and use another module by calling its tools."
            )


def reaching_out(source: Path) -> Iterator[str]:
    for name, place in _imports(source):
        if f"{name}.".startswith(_OUTSIDE):
            yield f"{place} imports {name}. Reach outside only with a permit from Egress."
