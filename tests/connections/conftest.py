import itertools

import pytest

_numbers = itertools.count()


@pytest.fixture
def name():
    """A name that no other test on a shared daemon has."""
    return f"place{next(_numbers)}"


@pytest.fixture
def connect(founder, service, name):
    """Adds an HTTP connection to `service` with one operation, and gives that tool's name."""

    def add(kind="read", method="GET", path="/things", settings=None, **operation):
        operations = {"it": {"kind": kind, "method": method, "path": path, **operation}}
        given = {"name": name, "type": "http", "base_url": service.url, "operations": operations}
        founder.do("connections.add", **given | (settings or {}))
        return f"{name}.it"

    return add
