import pkgutil
import signal
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

pytest_plugins = [
    f"tests.harness.{part.name}"
    for part in pkgutil.iter_modules([str(Path(__file__).parent / "harness")])
]

pytest.register_assert_rewrite(*pytest_plugins)

# A shell's background job ignores Ctrl-C, and the programs that tests start would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)

_untimed = {"deadline": None, "suppress_health_check": [HealthCheck.too_slow], "database": None}
settings.register_profile("quick", derandomize=True, max_examples=100, **_untimed)
settings.register_profile("soak", derandomize=False, max_examples=5000, **_untimed)
settings.load_profile("quick")
