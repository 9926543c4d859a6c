"""What the engine tells and asks the chat. Methods under `_vyre/` extend ACP."""

from dataclasses import dataclass
from typing import Literal

from pydantic_ai.usage import RequestUsage

from vyre_engine.connection import Connection, Json

Voice = Literal["agent_message_chunk", "agent_thought_chunk"]

_OPTIONS = [
    {"optionId": "allow", "name": "Allow", "kind": "allow_once"},
    {"optionId": "refuse", "name": "Refuse", "kind": "reject_once"},
]


class Trouble(Exception):
    """Ends the turn. Its words are for the person."""


@dataclass(frozen=True)
class Chat:
    connection: Connection
    session: str

    async def say(self, voice: Voice, text: str, passage: str) -> None:
        content = {"type": "text", "text": text}
        await self._update(voice, content=content, messageId=passage)

    async def start_tool(self, id: str, title: str, kind: str, input: Json) -> None:
        await self._update(
            "tool_call", toolCallId=id, title=title, kind=kind, rawInput=input, status="in_progress"
        )

    async def end_tool(self, id: str, output: str, *, failed: bool) -> None:
        content = [{"type": "content", "content": {"type": "text", "text": output}}]
        status = "failed" if failed else "completed"
        await self._update("tool_call_update", toolCallId=id, status=status, content=content)

    async def permits(self, id: str, title: str, input: Json) -> bool:
        call = {"toolCallId": id, "title": title, "rawInput": input}
        reply = await self._request("session/request_permission", toolCall=call, options=_OPTIONS)
        return bool(reply["outcome"].get("optionId") == "allow")

    async def ask(self, question: str, choices: list[str], *, multiple: bool) -> list[str]:
        """The person's answers, or none if they decline."""
        reply = await self._request(
            "_vyre/ask", question=question, choices=choices, multiple=multiple
        )
        return list(reply["answers"])

    async def notice(self, message: str) -> None:
        await self._notify("_vyre/notice", message=message)

    async def retract(self) -> None:
        """The reply that was being streamed is abandoned."""
        await self._notify("_vyre/retract")

    async def count(self, usage: RequestUsage) -> None:
        await self._notify(
            "_vyre/usage",
            input=usage.input_tokens,
            output=usage.output_tokens,
            cached=usage.cache_read_tokens,
        )

    async def _update(self, update: str, /, **fields: object) -> None:
        await self._notify("session/update", update={"sessionUpdate": update, **fields})

    async def _notify(self, method: str, **params: object) -> None:
        await self.connection.notify(method, {"sessionId": self.session, **params})

    async def _request(self, method: str, **params: object) -> Json:
        return await self.connection.request(method, {"sessionId": self.session, **params})
