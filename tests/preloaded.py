"""What `tests.harness.forking` imports once, for all the daemons that it starts."""

import gc
import importlib

import vyre_modules

vyre_modules.modules()
for name in (
    *("tests.harness.forking", "vyre_door.daemon", "vyre_door.mcp_sdk", "vyre_web.app"),
    *("aiohttp", "cel", "webauthn", "yaml"),
):
    importlib.import_module(name)
gc.freeze()
