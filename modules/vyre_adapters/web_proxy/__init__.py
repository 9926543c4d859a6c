"""The proxy through which programs in the sandbox reach the web. It reaches nothing itself: it
turns each request into a call, and plays back the reply."""

from vyre_adapters.web_proxy.certificates import Authority, authority
from vyre_adapters.web_proxy.server import WebProxy, reply_head

__all__ = ["Authority", "WebProxy", "authority", "reply_head"]
