"""The one way in: caller checks, `Door.call`, and the HTTP and MCP surfaces."""
