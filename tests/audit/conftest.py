import pytest

from tests.harness.space import LocalSpace


@pytest.fixture
def space(tmp_path):
    with LocalSpace(tmp_path / "home", "team", "connections", "vault") as running:
        running.owner = running.set_up()
        yield running
        assert running.complaints() == []
