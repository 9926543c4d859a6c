"""Usage: python -I -m vyre_engine SETTINGS, which are JSON. It speaks ACP on its streams."""

import asyncio
import gc
import sys

from pydantic import BaseModel


def main(text: str) -> None:
    # Starting is nearly all imports, which define thousands of types of which few are used.
    gc.disable()
    BaseModel.model_config["defer_build"] = True
    sys.modules["aiohttp"] = None  # type: ignore[assignment]  # An SDK loads it only if it can.
    from vyre_engine.server import Server
    from vyre_engine.settings import Settings

    server = Server(Settings.model_validate_json(text))
    gc.freeze()
    gc.enable()
    asyncio.run(server.serve())


if __name__ == "__main__":
    main(*sys.argv[1:])
