import pytest

from tests.harness.space import LocalSpace


@pytest.fixture
def space(tmp_path):
    """A Space whose clock the test moves."""
    with LocalSpace(tmp_path / "space", "team", "rules") as running:
        yield running
        assert running.complaints() == []


@pytest.fixture
def chief(space):
    return space.set_up()
