"""What the engine is told when it starts."""

from pathlib import Path
from typing import Literal

from pydantic import BaseModel


class Settings(BaseModel):
    api: Literal["anthropic", "responses", "chat"]
    url: str  # The model proxy, without /v1.
    key: str  # A dummy: the proxy adds the real one.
    model: str
    fallback_model: str = ""
    instructions: Path
    ask_first: bool = False
