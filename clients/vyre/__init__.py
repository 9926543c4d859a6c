"""Vyre's Python client. `docs/python.md` describes it; the `vyre` command is built on it."""

from vyre import errors
from vyre.async_client import AsyncClient
from vyre.client import Client
from vyre.errors import VyreError
from vyre.replies import Held, Hold, JsonObject, Reply

__all__ = ["AsyncClient", "Client", "Held", "Hold", "JsonObject", "Reply", "VyreError", "errors"]
