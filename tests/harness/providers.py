"""The real providers' programs, which `make test` installs into `.tools/providers`."""

from pathlib import Path

from tests.harness.programs import lacking, program

INSTALLS = Path(__file__).parents[2] / ".tools" / "providers"


def installed(*names):
    """The folder of installations, once it is known to have these."""
    from vyre_adapters.sessions.install import status

    program("bwrap")
    for name in names:
        if status(name, INSTALLS).state != "ready":
            lacking(f"the provider {name}, which `make test` installs")
    return INSTALLS.resolve()
