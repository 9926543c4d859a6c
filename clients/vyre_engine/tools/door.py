"""Vyre's own tools. Its MCP endpoint keeps no state and answers each POST with plain JSON, so
this needs no connection that a restart could break, nor the second that the MCP SDK takes to load.
"""

from dataclasses import dataclass
from functools import partial

import httpx2

from vyre_engine.connection import Json
from vyre_engine.tools import Failed, Output, Tool, define

_HEADERS = {"Accept": "application/json, text/event-stream", "MCP-Protocol-Version": "2025-06-18"}


@dataclass(frozen=True)
class Door:
    http: httpx2.AsyncClient
    url: str

    async def tools(self) -> list[Tool]:
        """In the order of their names, so that a prompt's beginning stays the same."""
        page = await self._request("tools/list", {})
        listed = page["tools"]
        while cursor := page.get("nextCursor"):
            page = await self._request("tools/list", {"cursor": cursor})
            listed += page["tools"]
        return [self._tool(one) for one in sorted(listed, key=lambda one: one["name"])]

    def _tool(self, listed: Json) -> Tool:
        definition = define(listed["name"], listed.get("description", ""), listed["inputSchema"])
        return Tool(definition, "vyre", partial(self._call, listed["name"]))

    async def _call(self, name: str, arguments: Json) -> str:
        result = await self._request("tools/call", {"name": name, "arguments": arguments})
        blocks = [block.get("text", f"[{block['type']}]") for block in result["content"]]
        text = str(Output("\n".join(blocks).encode()))
        if result.get("isError"):
            raise Failed(text)
        return text

    async def _request(self, method: str, params: Json) -> Json:
        """Never repeats a request."""
        message = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
        try:
            response = await self.http.post(self.url, json=message, headers=_HEADERS)
            reply = response.json()
        except (httpx2.HTTPError, ValueError):
            raise Failed("Vyre gave no answer. The call may have taken effect, or not.") from None
        match reply:
            case {"result": dict(result)}:
                return result
            case {"error": {"message": str(refusal)}}:
                raise Failed(refusal)
        raise Failed(f"Vyre answered {response.status_code}.")
