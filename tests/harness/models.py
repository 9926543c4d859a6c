"""A scripted model on loopback: Anthropic Messages, OpenAI Responses and Chat Completions.

    pause = Pause()
    models.script(Shell("ls"), Tool("system_echo", text="hi"), Say("Half", pause, " and half."))

Each step answers one request, in the words of whichever API and tools the request uses. With no
step left, the model says "Done.". A request that offers no tools, such as a CLI's own request for
a title, takes no step, unless `models.toolless` is set.
"""

import json
import shlex
import threading
from collections import deque
from contextlib import suppress
from itertools import count

import pytest

from tests.harness.service import Service

INPUT_TOKENS, OUTPUT_TOKENS = 100, 10  # What every reply reports.
_ids = count(1)


class Pause:
    """Inside a `Say`: holds the stream until `release`. `reached` is a `threading.Event`."""

    def __init__(self):
        self.reached, self._released = threading.Event(), threading.Event()

    def release(self):
        self._released.set()

    def hold(self):
        self.reached.set()
        self._released.wait(170)


class Cut(Exception):
    """Inside a `Say`: the stream ends there without its last events, as when the daemon dies."""


class Say:
    """Streams each piece as one delta."""

    def __init__(self, *pieces, thinking=None):
        self.pieces, self.thinking = pieces, thinking


class Tool:
    """Calls the offered tool of this name, whatever prefix the CLI gives to Vyre's tools."""

    def __init__(self, name, /, **arguments):
        self.name, self.arguments = name, arguments

    def call(self, tools):
        prefixes = ("", "mcp__vyre__", "vyre-", "vyre_")
        names = [prefix + self.name for prefix in prefixes if prefix + self.name in tools]
        return (names[0], self.arguments) if names else None


class Shell:
    def __init__(self, command):
        self.command = command

    def call(self, tools):
        for name in ("Bash", "bash", "exec_command", "shell_command", "shell"):
            if name in tools:
                known = {"command": self.command, "cmd": self.command, "description": "Run it"}
                return name, _fitted(known, tools[name])
        return _code("exec_command", {"cmd": self.command}) if "exec" in tools else None


class Write:
    """Writes a new file in the workspace with the CLI's tool for that, or else with its shell."""

    def __init__(self, path, text):
        self.path, self.text = path, text

    def call(self, tools):
        for name in ("Write", "write", "create", "write_file"):
            if name in tools:
                known = dict.fromkeys(("file_path", "filePath", "path"), f"/workspace/{self.path}")
                known |= dict.fromkeys(("content", "file_text", "text"), self.text)
                return name, _fitted(known, tools[name])
        if tools.keys() & {"apply_patch", "exec"} and self.text.endswith("\n"):
            lines = "".join(f"+{line}\n" for line in self.text.splitlines())
            patch = f"*** Begin Patch\n*** Add File: {self.path}\n{lines}*** End Patch"
            if "exec" in tools:
                return _code("apply_patch", patch)
            as_json = "parameters" in tools["apply_patch"]
            return "apply_patch", {"patchText": patch} if as_json else patch
        return Shell(f"printf %s {shlex.quote(self.text)} > {shlex.quote(self.path)}").call(tools)


class Fail:
    """Answers with this status: `times` times, or until the next `script`, since CLIs retry."""

    def __init__(self, status, times=None):
        self.status, self.times = status, times

    def reply(self):
        kind = {401: "authentication_error", 429: "rate_limit_error"}.get(self.status, "api_error")
        error = {"type": kind, "code": kind, "message": f"Scripted {kind} ({self.status})"}
        return self.status, {"type": "error", "error": error}, {"Retry-After": "0"}


def _code(name, arguments):
    """Codex's newer models reach its built-in tools only through a script."""
    return "exec", f"text(await tools.{name}({json.dumps(arguments)}))"


def _fitted(known, tool):
    schema = tool.get("input_schema") or tool["parameters"]
    return {name: value for name, value in known.items() if name in schema["properties"]}


def offered(body):
    """A request's tools by name."""
    listed = list(body.get("tools") or ())
    if isinstance(body.get("input"), list):
        listed += [tool for item in body["input"] for tool in item.get("tools", ())]
    tools = {}
    for tool in listed:
        if tool.get("type") == "namespace":
            tools |= {each["name"]: {**each, "namespace": tool["name"]} for each in tool["tools"]}
        else:
            tool = tool.get("function") or tool.get("custom") or tool
            tools[tool.get("name", tool.get("type"))] = tool
    return tools


class Models(Service):
    """`requests` has every request, with its headers; `prompts` those that took a step."""

    def __init__(self, tls=None):
        super().__init__(tls)
        self.answer = self.reply
        self.prompts = []
        self.toolless = False
        self._steps = deque()
        self._pauses = []

    def script(self, *steps):
        """Replaces the steps that are left."""
        self._steps = self._queued(steps)

    def _queued(self, steps):
        pieces = [piece for step in steps for piece in getattr(step, "pieces", ())]
        self._pauses += [piece for piece in pieces if isinstance(piece, Pause)]
        return deque(steps)

    @property
    def heard(self):
        """The newest prompt as JSON text, with the conversation so far and the tools' results."""
        return json.dumps(self.prompts[-1].json, ensure_ascii=False)

    def __exit__(self, *error):
        for pause in self._pauses:
            pause.release()
        super().__exit__(*error)

    def reply(self, request):
        path = request.target.partition("?")[0]
        if path.endswith("/count_tokens"):
            return 200, {"input_tokens": INPUT_TOKENS}
        api = _APIS.get(path.rpartition("/")[2])
        if api is None or request.method != "POST":
            return 404, {"error": {"type": "not_found_error", "message": "No such route"}}
        body, call = request.json, None
        tools = offered(body)
        step = self._next(request) if tools or self.toolless else Say("A title")
        if isinstance(step, Fail):
            return step.reply()
        if not isinstance(step, Say):
            call = step.call(tools)
            step = Say() if call else Say(f"No tool for {vars(step)} among {sorted(tools)}.")
        whole = {}
        events = api(body, step, call, whole)
        if body.get("stream"):
            return 200, _streamed(events), {"Content-Type": "text/event-stream"}
        deque(events, maxlen=0)
        return 200, whole

    def _next(self, request):
        self.prompts.append(request)
        step = self._steps.popleft() if self._steps else Say("Done.")
        if isinstance(step, Fail) and step.times != 1:
            self._steps.appendleft(Fail(step.status, step.times and step.times - 1))
        return step


def _streamed(events):
    with suppress(Cut):
        yield from map(_event, events)


def _event(data):
    if isinstance(data, str):
        return f"data: {data}\n\n".encode()
    name = f"event: {data['type']}\n" if "type" in data else ""
    return f"{name}data: {json.dumps(data)}\n\n".encode()


def _spoken(say):
    for piece in say.pieces:
        if isinstance(piece, Pause):
            piece.hold()
        elif isinstance(piece, Cut):
            raise piece
        else:
            yield piece


def _text(say):
    return "".join(piece for piece in say.pieces if isinstance(piece, str))


# Each of these yields a reply's events, and leaves the unstreamed reply in `whole`.


def _messages(body, say, call, whole):
    usage = {"input_tokens": INPUT_TOKENS, "output_tokens": 1}
    whole.update(id=f"msg_{next(_ids)}", type="message", role="assistant", model=body["model"])
    whole.update(content=[], stop_reason=None, stop_sequence=None, usage=usage)
    yield {"type": "message_start", "message": whole}

    def block(empty, deltas, full):
        index = len(whole["content"])
        yield {"type": "content_block_start", "index": index, "content_block": full | empty}
        for delta in deltas:
            yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
        whole["content"].append(full)

    if say.thinking:
        deltas = [
            {"type": "thinking_delta", "thinking": say.thinking},
            {"type": "signature_delta", "signature": "c2ln"},
        ]
        full = {"type": "thinking", "thinking": say.thinking, "signature": "c2ln"}
        yield from block({"thinking": "", "signature": ""}, deltas, full)
    if call:
        full = {"type": "tool_use", "id": f"toolu_{next(_ids)}", "name": call[0], "input": call[1]}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(call[1])}
        yield from block({"input": {}}, [delta], full)
    else:
        deltas = ({"type": "text_delta", "text": piece} for piece in _spoken(say))
        yield from block({"text": ""}, deltas, {"type": "text", "text": _text(say)})
    stop = {"stop_reason": "tool_use" if call else "end_turn", "stop_sequence": None}
    whole.update(stop, usage=usage | {"output_tokens": OUTPUT_TOKENS})
    yield {"type": "message_delta", "delta": stop, "usage": {"output_tokens": OUTPUT_TOKENS}}
    yield {"type": "message_stop"}


def _responses(body, say, call, whole):
    whole.update(id=f"resp_{next(_ids)}", object="response", created_at=1, model=body["model"])
    whole.update(status="in_progress", output=[], tools=[], tool_choice="auto")
    whole.update(parallel_tool_calls=True)
    numbers = count()

    def event(kind, **fields):
        return {"type": f"response.{kind}", "sequence_number": next(numbers), **fields}

    def item(empty, kind, deltas, full, **part):
        full |= {"id": f"item_{next(_ids)}", "status": "completed"}
        place = {"output_index": len(whole["output"])}
        yield event("output_item.added", item=full | empty, **place)
        for delta in deltas:
            yield event(f"{kind}.delta", item_id=full["id"], delta=delta, **place, **part)
        yield event("output_item.done", item=full, **place)
        whole["output"].append(full)

    yield event("created", response=whole)
    if say.thinking:
        full = {"type": "reasoning", "summary": [{"type": "summary_text", "text": say.thinking}]}
        kind = "reasoning_summary_text"
        yield from item({"summary": []}, kind, [say.thinking], full, summary_index=0)
    if call:
        name, arguments = call
        full = {"call_id": f"call_{next(_ids)}", "name": name}
        if namespace := offered(body)[name].get("namespace"):
            full["namespace"] = namespace
        if isinstance(arguments, str):
            full |= {"type": "custom_tool_call", "input": arguments}
            yield from item({"input": ""}, "custom_tool_call_input", [arguments], full)
        else:
            full |= {"type": "function_call", "arguments": json.dumps(arguments)}
            yield from item({"arguments": ""}, "function_call_arguments", [full["arguments"]], full)
    else:
        content = [{"type": "output_text", "text": _text(say), "annotations": []}]
        full = {"type": "message", "role": "assistant", "content": content}
        part = {"content_index": 0, "logprobs": []}
        yield from item({"content": []}, "output_text", _spoken(say), full, **part)
    whole["status"] = "completed"
    whole["usage"] = {
        "input_tokens": INPUT_TOKENS,
        "input_tokens_details": {"cached_tokens": 0},
        "output_tokens": OUTPUT_TOKENS,
        "output_tokens_details": {"reasoning_tokens": 0},
        "total_tokens": INPUT_TOKENS + OUTPUT_TOKENS,
    }
    yield event("completed", response=whole)


def _completions(body, say, call, whole):
    head = {"id": f"chat_{next(_ids)}", "created": 1, "model": body["model"]}
    head["object"] = "chat.completion.chunk"
    message = {"role": "assistant", "content": _text(say) or None}

    def chunk(delta, finish=None):
        return head | {"choices": [{"index": 0, "delta": delta, "finish_reason": finish}]}

    yield chunk({"role": "assistant"})
    if say.thinking:
        yield chunk({"reasoning_content": say.thinking})
    for piece in _spoken(say):
        yield chunk({"content": piece})
    if call:
        name, arguments = call
        made = {"index": 0, "id": f"call_{next(_ids)}"}
        if isinstance(arguments, str):
            made |= {"type": "custom", "custom": {"name": name, "input": arguments}}
        else:
            function = {"name": name, "arguments": json.dumps(arguments)}
            made |= {"type": "function", "function": function}
        message["tool_calls"] = [made]
        yield chunk({"tool_calls": [made]})
    finish = "tool_calls" if call else "stop"
    yield chunk({}, finish)
    usage = {"prompt_tokens": INPUT_TOKENS, "completion_tokens": OUTPUT_TOKENS}
    usage["total_tokens"] = INPUT_TOKENS + OUTPUT_TOKENS
    choice = {"index": 0, "message": message, "finish_reason": finish}
    whole.update(head, object="chat.completion", choices=[choice], usage=usage)
    if body.get("stream_options", {}).get("include_usage"):
        yield head | {"choices": [], "usage": usage}
    yield "[DONE]"


_APIS = {"messages": _messages, "responses": _responses, "completions": _completions}


@pytest.fixture
def models():
    with Models() as running:
        yield running
