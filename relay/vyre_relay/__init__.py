"""The relay, which routes TLS by server name, and the tunnel that dials out to it."""
