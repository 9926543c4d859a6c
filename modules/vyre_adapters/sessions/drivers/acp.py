"""The Agent Client Protocol, version 1. Vyre offers the agent no files and no terminal."""

import re

from vyre_adapters.sandbox import WORKSPACE
from vyre_adapters.sessions.drivers.base import Asked, RequestId, as_prose
from vyre_adapters.sessions.drivers.fields import Json, mapping, mappings, text_of, words
from vyre_adapters.sessions.drivers.rpc import RpcDriver
from vyre_adapters.sessions.frames import Text, Thinking, ToolKind
from vyre_adapters.sessions.interface import MCP_URL, Answer, Turn

_PLACE = {
    "cwd": WORKSPACE,
    "mcpServers": [{"type": "http", "name": "vyre", "url": MCP_URL, "headers": []}],
}
_VYRE_PREFIXES = ("vyre-", "vyre_", "mcp__vyre__")
_KINDS: dict[str, ToolKind] = {
    "execute": "shell",
    "read": "read",
    "edit": "edit",
    "delete": "edit",
    "move": "edit",
    "search": "search",
}
_QUIET = (
    *("user_message_chunk", "plan", "available_commands_update", "current_mode_update"),
    *("config_option_update", "session_info_update", "usage_update"),
)
_CUT_SHORT = {
    "max_tokens": "The answer reached the model's length limit.",
    "max_turn_requests": "The turn reached the agent's limit on steps.",
    "refusal": "The model declined to go on.",
}


class Acp(RpcDriver):
    def greet(self) -> None:
        client = {"name": "vyre", "version": "1"}
        self.call(
            "initialize", {"protocolVersion": 1, "clientCapabilities": {}, "clientInfo": client}
        )

    def prompt(self, turn: Turn) -> None:
        blocks = [{"type": "text", "text": as_prose(turn.text)}]
        if turn.images and not self.state.sees_images:
            self.notice(f"{self.state.provider} takes no images, so it was given only the text.")
        else:
            for image in turn.images:
                blocks.append({"type": "image", "mimeType": image.media_type, "data": image.base64})
        self.state.resumable = True
        self.call("session/prompt", {"sessionId": self.state.conversation, "prompt": blocks})

    def cancel(self) -> None:
        self.notify("session/cancel", {"sessionId": self.state.conversation})
        for asked in list(self.state.questions.values()):
            self.respond(asked.request, {"outcome": {"outcome": "cancelled"}})
            self.withdraw(asked.request)

    def reply(self, asked: Asked, answer: Answer) -> None:
        option = asked.context.get("allow_once" if answer.allow else "reject_once")
        outcome = {"outcome": "selected", "optionId": option}
        self.respond(asked.request, {"outcome": outcome if option else {"outcome": "cancelled"}})

    def on_result(self, method: str, result: Json) -> None:
        match method, result:
            case "initialize", {"protocolVersion": 1}:
                self._open(mapping(result.get("agentCapabilities")))
            case "initialize", _:
                self.give_up("This agent does not speak version 1 of the Agent Client Protocol.")
            case "session/new", {"sessionId": str(conversation)}:
                self.state.conversation = conversation
                self.ready()
            case "session/load", _:
                self.ready()
            case "session/prompt", _:
                usage, reason = mapping(result.get("usage")), words(result.get("stopReason"))
                self.count(*map(usage.get, ("inputTokens", "outputTokens", "cachedReadTokens")))
                if reason in _CUT_SHORT:
                    self.notice(_CUT_SHORT[reason])
                self.end_turn("interrupted" if reason == "cancelled" else "done")

    def _open(self, abilities: Json) -> None:
        self.state.sees_images = bool(mapping(abilities.get("promptCapabilities")).get("image"))
        if self.state.resumable and not abilities.get("loadSession"):
            self.forget()
        elif self.state.resumable:
            self.call("session/load", {"sessionId": self.state.conversation, **_PLACE})
        else:
            self.call("session/new", _PLACE)

    def on_failure(self, method: str, message: str) -> None:
        if method == "session/load":
            self.forget()
        elif method == "session/prompt":
            if not self.state.interrupted:
                self.error(message)
            self.end_turn("failed")
        else:
            self.give_up(message)

    def on_request(self, id: RequestId, method: str, params: Json) -> bool:
        if method != "session/request_permission":
            return False
        call = mapping(params.get("toolCall"))
        options = {words(o.get("kind")): o.get("optionId") for o in mappings(params.get("options"))}
        self._tool(call)
        self.ask_permission(id, _title(call), _input(call), options)
        return True

    def on_notification(self, method: str, params: Json) -> None:
        if method != "session/update":
            if not method.startswith(("_", "$/")):  # The protocol lets a client ignore these.
                self.unknown(method)
        elif self.state.phase != "starting":  # Loading a session replays all of it.
            self._update(mapping(params.get("update")))

    def _update(self, update: Json) -> None:
        text, passage = text_of([update.get("content")]), words(update.get("messageId"))
        match update.get("sessionUpdate"):
            case "agent_message_chunk":
                self.say(Text, text, passage)
            case "agent_thought_chunk":
                self.say(Thinking, text, passage)
            case "tool_call" | "tool_call_update":
                self._tool(update)
            case kind if kind not in _QUIET:
                self.unknown(kind)

    def _tool(self, update: Json) -> None:
        """An update has only the fields that changed, and the input may come late."""
        state, id = self.state, words(update.get("toolCallId"))
        if update.get("sessionUpdate") == "tool_call":
            state.announced[id] = {"name": update.get("title")}
        status = update.get("status")
        if id in state.announced:
            call = state.announced[id]
            call |= {name: value for name, value in update.items() if value}
            has_input = _input(call).keys() - {"cwd"}
            if has_input or status in ("in_progress", "completed", "failed"):
                self._start(id, state.announced.pop(id))
        if status in ("completed", "failed"):
            self.end_tool(id, _output(update), failed=status == "failed")

    def _start(self, id: str, call: Json) -> None:
        name, input = words(call.get("name"), "tool"), _input(call)
        prefix = next((prefix for prefix in _VYRE_PREFIXES if name.startswith(prefix)), None)
        if prefix and call.get("kind") != "execute":
            self.start_tool(id, name.removeprefix(prefix), "vyre", input)
        else:
            kind = _KINDS.get(words(call.get("kind")), "other")
            self.start_tool(id, name, kind, input, _title(call))


def _input(call: Json) -> Json:
    raw = call.get("rawInput")
    return {"input": raw} if isinstance(raw, str) else mapping(raw)


def _title(call: Json) -> str:
    input = _input(call)
    named = (input.get(name) for name in ("command", "path", "filePath", "filepath", "fileName"))
    patched = re.findall(r"^\*\*\* \w+ File: (.+)", words(*input.values()), re.MULTILINE)
    return words(*named, ", ".join(patched), call.get("title"))


def _output(update: Json) -> str:
    text = text_of([part.get("content") for part in mappings(update.get("content"))])
    raw = update.get("rawOutput")
    return words(text, raw, *map(mapping(raw).get, ("content", "output", "message", "error")))
