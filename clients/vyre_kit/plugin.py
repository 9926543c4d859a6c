"""The pytest plugin. A package turns it on with `addopts = "-p vyre_kit.plugin"`."""

from collections.abc import Iterator

import pytest

from vyre_kernel.contract import Module
from vyre_kit.project import Project
from vyre_kit.trial import Trial


def pytest_configure(config: pytest.Config) -> None:
    """Lets tests import the package from its folder, and not an older copy that is installed."""
    project = Project(config.rootpath)
    for entry in project.entries:
        project.source(entry)


@pytest.fixture
def vyre_modules(pytestconfig: pytest.Config) -> list[Module]:
    """The modules that `vyre` loads: by default, those that pyproject.toml names."""
    return [entry.load() for entry in Project(pytestconfig.rootpath).entries]


@pytest.fixture
def vyre(tmp_path_factory: pytest.TempPathFactory, vyre_modules: list[Module]) -> Iterator[Trial]:
    """A new Space with the module, and its `owner`, `admin`, `member`, `guest` and `auditor`."""
    with Trial(tmp_path_factory.mktemp("vyre") / "home", vyre_modules) as trial:
        yield trial
