"""Claude Code's stream-json protocol."""

from vyre_adapters.sessions.drivers.base import Asked, Driver, as_prose
from vyre_adapters.sessions.drivers.fields import (
    Json,
    mapping,
    mappings,
    number,
    prompts_of,
    text_of,
    words,
)
from vyre_adapters.sessions.frames import Text, Thinking, ToolKind
from vyre_adapters.sessions.interface import Answer, Turn

_VYRE = "mcp__vyre__"
_QUESTION_TOOL = "AskUserQuestion"
_KINDS: dict[str, ToolKind] = {
    "Bash": "shell",
    "Read": "read",
    "Edit": "edit",
    "Write": "edit",
    "NotebookEdit": "edit",
    "Glob": "search",
    "Grep": "search",
}
_QUIET = ("keep_alive", "rate_limit_event", "tool_progress", "tool_use_summary", "auth_status")


class Claude(Driver):
    def greet(self) -> None:
        self._control("initialize")

    def prompt(self, turn: Turn) -> None:
        content: list[Json] = [{"type": "text", "text": as_prose(turn.text)}] if turn.text else []
        for image in turn.images:
            source = {"type": "base64", "media_type": image.media_type, "data": image.base64}
            content.append({"type": "image", "source": source})
        self.write({"type": "user", "message": {"role": "user", "content": content}})

    def cancel(self) -> None:
        self._control("interrupt")

    def reply(self, asked: Asked, answer: Answer) -> None:
        decision: Json = {"behavior": "deny", "message": "The person declined."}
        if answer.allow:
            replies = {prompt: ", ".join(reply) for prompt, reply in answer.replies.items()}
            added = {} if asked.permission else {"answers": replies}
            decision = {"behavior": "allow", "updatedInput": asked.context | added}
        response = {"subtype": "success", "request_id": asked.request, "response": decision}
        self.write({"type": "control_response", "response": response})

    def _control(self, subtype: str) -> None:
        id = f"{subtype} {self.state.written}"
        self.write({"type": "control_request", "request_id": id, "request": {"subtype": subtype}})

    def handle(self, event: Json) -> None:
        own = not event.get("parent_tool_use_id")  # A sub-agent's words are not the answer.
        match event:
            case {"type": "stream_event", "event": dict(streamed)}:
                if own:
                    self._stream(streamed)
                if own and event.get("abandoned_blocks"):
                    self.retract()
            case {"type": "assistant", "error": str(kind), "message": dict(message)}:
                self.state.notes["error"] = f"{text_of(message.get('content'))} ({kind})"
            case {"type": "assistant" | "user" as role, "message": dict(message)}:
                unheard = own and message.get("id") != self.state.notes.get("streamed")
                for block in mappings(message.get("content")):
                    self._block(block, speak=unheard and role == "assistant")
                if own:
                    self.settle()
            case {"type": "result"}:
                self._result(event)
            case {"type": "system"}:
                self._system(event)
            case {"type": "control_request", "request_id": str(id), "request": dict(request)}:
                self._request(id, request)
            case {"type": "control_cancel_request", "request_id": id}:
                self.withdraw(id)
            case {"type": "control_response"}:
                self.ready()
            case _ if event.get("type") not in _QUIET:
                self.unknown(event.get("type"))

    def _stream(self, event: Json) -> None:
        passage = f"{self.state.notes.get('streamed')} {event.get('index')}"
        match event:
            case {"type": "message_start", "message": {"id": str(id)}}:
                self.state.notes["streamed"] = id
            case {"delta": {"type": "text_delta", "text": str(text)}}:
                self.say(Text, text, passage)
            case {"delta": {"type": "thinking_delta", "thinking": str(text)}}:
                self.say(Thinking, text, passage)

    def _block(self, block: Json, *, speak: bool) -> None:
        match block:
            case {"type": "text", "text": str(text)} if speak:
                self.say(Text, text)
            case {"type": "tool_use", "id": str(id), "name": str(name), "input": dict(input)}:
                if name.startswith(_VYRE):
                    self.start_tool(id, name.removeprefix(_VYRE), "vyre", input)
                elif name != _QUESTION_TOOL:
                    self.start_tool(id, name, _KINDS.get(name, "other"), input, _title(input))
            case {"type": "tool_result", "tool_use_id": str(id)}:
                self.end_tool(id, text_of(block.get("content")), failed=bool(block.get("is_error")))

    def _system(self, event: Json) -> None:
        match event:
            case {"subtype": "init", "session_id": str(conversation)}:
                self.state.conversation, self.state.resumable = conversation, True
                if any(s.get("status") == "failed" for s in mappings(event.get("mcp_servers"))):
                    self.notice("Claude Code could not reach Vyre's tools.")
            case {"subtype": "api_retry"}:
                why = event.get("error_status") or "no reply"
                self.notice(f"The model's request failed ({why}). Trying again.")
            case {"subtype": "compact_boundary"}:
                self.notice("The earlier conversation was summarized to make room.")

    def _request(self, id: str, request: Json) -> None:
        match request:
            case {"subtype": "can_use_tool", "tool_name": str(name), "input": dict(input)}:
                if name == _QUESTION_TOOL:
                    self.ask(id, prompts_of(input.get("questions")), input)
                else:
                    self.ask_permission(id, _title(input) or name, input, input)
            case _:
                self.unknown(request.get("subtype"))
                response = {"subtype": "error", "request_id": id, "error": "Not supported"}
                self.write({"type": "control_response", "response": response})

    def _result(self, event: Json) -> None:
        usage = mapping(event.get("usage"))
        cached = number(usage.get("cache_read_input_tokens"))
        fresh = number(usage.get("input_tokens")) + number(usage.get("cache_creation_input_tokens"))
        self.count(fresh + cached, usage.get("output_tokens"), cached)
        if event.get("is_error") and not self.state.interrupted:
            errors = event.get("errors")
            listed = words(*errors) if isinstance(errors, list) else ""
            said = self.state.notes.get("error"), event.get("result"), listed, event.get("subtype")
            if self.resuming:
                self.forget()
            else:
                self.error(words(*said))
        self.end_turn("done")


def _title(input: Json) -> str:
    return words(*(input.get(name) for name in ("command", "file_path", "pattern", "description")))
