"""Codex's app-server protocol."""

import shlex
from contextlib import suppress

from vyre_adapters.sessions.drivers.base import Asked, RequestId
from vyre_adapters.sessions.drivers.fields import (
    Json,
    mapping,
    mappings,
    prompts_of,
    text_of,
    words,
)
from vyre_adapters.sessions.drivers.rpc import RpcDriver
from vyre_adapters.sessions.frames import Text, Thinking
from vyre_adapters.sessions.interface import Answer, Turn

_END_COMMANDS = "thread/backgroundTerminals/clean"

# Families of notifications that tell a person nothing beyond what is mapped below.
_QUIET = (
    *("thread/", "turn/", "item/", "account/", "mcpServer/", "model/", "remoteControl/", "skills/"),
    *("rawResponse", "project/", "app/", "configWarning", "deprecationNotice", "warning"),
)


class Codex(RpcDriver):
    def greet(self) -> None:
        client = {"name": "vyre", "version": "1"}
        self.call("initialize", {"clientInfo": client, "capabilities": {"experimentalApi": True}})

    def _open(self) -> None:
        # With a `cwd`, Codex would trust the workspace and load its settings.
        policy = "untrusted" if self.state.ask_first else "never"
        settings = {"approvalPolicy": policy, "sandbox": "danger-full-access"}
        settings["model"] = self.state.model
        if self.state.resumable:
            thread = {"threadId": self.state.conversation, "excludeTurns": True}
            self.call("thread/resume", settings | thread)
        else:
            self.call("thread/start", settings)

    def prompt(self, turn: Turn) -> None:
        input = [{"type": "text", "text": turn.text}]
        for image in turn.images:
            input.append({"type": "image", "url": f"data:{image.media_type};base64,{image.base64}"})
        self.call("turn/start", {"threadId": self.state.conversation, "input": input})

    def cancel(self) -> None:
        if turn := self.state.notes.get("turn"):
            self.call("turn/interrupt", {"threadId": self.state.conversation, "turnId": turn})

    def reply(self, asked: Asked, answer: Answer) -> None:
        if asked.permission:
            self.respond(asked.request, {"decision": "accept" if answer.allow else "decline"})
        else:
            replies = answer.replies if answer.allow else {}
            answers = {prompt: {"answers": reply} for prompt, reply in replies.items()}
            self.respond(asked.request, {"answers": answers})

    def on_result(self, method: str, result: Json) -> None:
        match method, result:
            case "initialize", _:
                self.notify("initialized", {})
                self._open()
            case "thread/start" | "thread/resume", {"thread": {"id": str(conversation)}}:
                self.state.conversation = conversation
                self.ready()

    def on_failure(self, method: str, message: str) -> None:
        if method == "thread/resume":
            self.forget()
        elif method == "turn/start":
            self.error(message)
            self.end_turn("failed")
        elif method == _END_COMMANDS:
            self.notice(f"A command may still be running. {message}")
        elif method != "turn/interrupt":
            self.give_up(message)

    def on_request(self, id: RequestId, method: str, params: Json) -> bool:
        match method:
            case "item/commandExecution/requestApproval":
                command = _unwrapped(words(params.get("command")))
                self.ask_permission(id, command, {"command": command}, {})
            case "item/fileChange/requestApproval":
                change = self.state.tools.get(words(params.get("itemId")), {})
                self.ask_permission(id, _paths(change) or "Change files", change, {})
            case "item/tool/requestUserInput":
                self.ask(id, prompts_of(params.get("questions")), {})
            case _:
                return False
        return True

    def on_notification(self, method: str, params: Json) -> None:
        state = self.state
        match method, params:
            case "item/agentMessage/delta", {"delta": str(text), "itemId": str(item)}:
                state.notes["streamed"] = item
                self.say(Text, text, item)
            case "item/reasoning/summaryTextDelta" | "item/reasoning/textDelta", _:
                passage = f"{params.get('itemId')} {params.get('summaryIndex')}"
                self.say(Thinking, words(params.get("delta")), passage)
            case "item/started", {"item": {"id": str(id)} as item}:
                self._started(id, mapping(item))
            case "item/completed", {"item": {"id": str(id)} as item}:
                self._completed(id, mapping(item))
                self.settle()
            case "thread/tokenUsage/updated", {"tokenUsage": {"last": dict(used)}}:
                if params.get("turnId") == state.notes.get("turn"):  # Not a resumed thread's past.
                    names = "inputTokens", "outputTokens", "cachedInputTokens"
                    self.count(*map(used.get, names))
            case "turn/started", {"turn": {"id": str(turn)}}:
                state.notes["turn"], state.resumable = turn, True
                if state.interrupted:
                    self.cancel()
            case "turn/completed", {"turn": dict(turn)}:
                if turn.get("status") == "failed":
                    self.error(words(mapping(turn.get("error")).get("message"), "The turn failed."))
                if state.interrupted:  # Codex would leave its commands running.
                    self.call(_END_COMMANDS, {"threadId": state.conversation})
                self.end_turn("interrupted" if turn.get("status") == "interrupted" else "done")
            case "error", {"error": {"message": str(message)}}:
                if params.get("willRetry"):
                    self.retract()
                    self.notice(f"The model's request failed. {message}")
            case "serverRequest/resolved", {"requestId": request}:
                self.withdraw(request)
            case _ if not method.startswith(_QUIET):
                self.unknown(method)

    def _started(self, id: str, item: Json) -> None:
        match item:
            case {"type": "commandExecution", "command": str(wrapped)}:
                command = _unwrapped(wrapped)
                self.start_tool(id, "shell", "shell", {"command": command}, command)
            case {"type": "fileChange", "changes": list(changes)}:
                self.start_tool(id, "apply_patch", "edit", {"changes": changes}, _paths(item))
                self.state.tools[id] = {"changes": changes}
            case {"type": "mcpToolCall", "tool": str(name)}:
                self.start_tool(id, name, "vyre", mapping(item.get("arguments")))
            case {"type": "imageView", "path": str(path)}:
                self.start_tool(id, "view_image", "read", {"path": path}, path)
            case {"type": "contextCompaction"}:
                self.notice("The earlier conversation is being summarized to make room.")

    def _completed(self, id: str, item: Json) -> None:
        if item.get("type") == "agentMessage" and id != self.state.notes.get("streamed"):
            self.say(Text, words(item.get("text")), id)
        result = text_of(mapping(item.get("result")).get("content"))
        error = mapping(item.get("error")).get("message")
        output = words(item.get("aggregatedOutput"), result, error)
        self.end_tool(id, output, failed=item.get("status") in ("failed", "declined"))


def _paths(change: Json) -> str:
    return ", ".join(words(each.get("path")) for each in mappings(change.get("changes")))


def _unwrapped(command: str) -> str:
    """The model's command, without the shell that Codex puts around it."""
    with suppress(ValueError):
        match shlex.split(command):
            case ["/bin/bash" | "/usr/bin/bash", "-lc" | "-c", inner]:
                return inner
    return command
