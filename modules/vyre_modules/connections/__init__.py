"""Destinations outside the server, and the tools that act through them."""

from vyre_modules.connections import (
    accounts,
    arrivals,
    inbox,
    listing,
    manage,
    mcp_discovery,
    mcp_import,
    mcp_pins,
    mcp_servers,
    mcp_sign_in,
    oauth_sign_in,
    openapi,
    presets,
)
from vyre_modules.connections.manifest import module

__all__ = [
    "accounts",
    "arrivals",
    "inbox",
    "listing",
    "manage",
    "mcp_discovery",
    "mcp_import",
    "mcp_pins",
    "mcp_servers",
    "mcp_sign_in",
    "module",
    "oauth_sign_in",
    "openapi",
    "presets",
]
