"""The OAuth 2.1 authorization server, through which an outside AI becomes a person's agent."""

from vyre_modules.oauth import consent, endpoints, manage
from vyre_modules.oauth.manifest import module

__all__ = ["consent", "endpoints", "manage", "module"]
