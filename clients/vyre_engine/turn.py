"""One turn: replies and tool calls, until the model has no more to call."""

import asyncio
import secrets
from dataclasses import dataclass
from functools import partial

from pydantic import Field
from pydantic_ai.messages import (
    ModelRequest,
    ModelResponse,
    TextPart,
    ToolCallPart,
    ToolReturnPart,
)

from vyre_engine import limits
from vyre_engine.chat import Chat, Trouble
from vyre_engine.connection import Json
from vyre_engine.history import History
from vyre_engine.replies import Replies
from vyre_engine.tools import Arguments, Failed, Output, Result, Tool, tool

_AS_SUB_AGENT = (
    "\n\nYou are a sub-agent. Do the task that you are given. Nobody can answer your questions,"
    " and only your last message is read: make it a full report."
)


class Question(Arguments):
    """Ask the person something that only they can decide, and wait for the answer."""

    question: str = Field(min_length=1, max_length=2000)
    choices: list[str] = Field([], max_length=10, description="They may also answer freely.")
    multiple: bool = False


class Task(Arguments):
    """Give a task to a sub-agent with your tools and an empty context, and get its report.
    It sees none of this conversation. Several that you call in one reply work at once."""

    task: str = Field(min_length=1)


@dataclass
class Turn:
    """Sub-agents are tasks within it, so they share its limits, its usage and its interrupt."""

    chat: Chat
    replies: Replies
    instructions: str
    tools: list[Tool]
    ask_first: bool
    requests: int = 0
    sub_agents: int = 0

    async def run(self, history: History, depth: int = 0) -> ModelResponse:
        tools = self._offered(depth)
        definitions = [one.definition for one in tools.values()]
        instructions = self.instructions + (_AS_SUB_AGENT if depth else "")
        last, repeats = None, 0
        while True:
            self.requests += 1
            if self.requests > limits.REQUESTS:
                raise Trouble(
                    f"The turn was stopped after {limits.REQUESTS} requests to the model."
                    " Send a message to let it go on."
                )
            reply = await self.replies.next(history, instructions, definitions, aloud=not depth)
            if reply.finish_reason == "length":  # A call in it may be only half written.
                reply.parts = [part for part in reply.parts if isinstance(part, TextPart)]
            if reply.text or reply.tool_calls:
                history.add(reply)
            if not reply.tool_calls:
                return reply
            step = await self._call_all(reply.tool_calls, tools, history)
            repeats = repeats + 1 if step == last else 1
            last = step
            if repeats == limits.REPEATS:
                raise Trouble(
                    f"The turn was stopped: the model called {reply.tool_calls[0].tool_name}"
                    f" {repeats} times in a row, with the same input and the same result."
                )

    def _offered(self, depth: int) -> dict[str, Tool]:
        own = []
        if depth == 0:
            own.append(tool("ask_person", "question", Question, self._ask))
        if depth < limits.DEPTH:
            own.append(tool("sub_agent", "agent", Task, partial(self._delegate, depth + 1)))
        return {one.definition.name: one for one in (*self.tools, *own)}

    async def _call_all(
        self, calls: list[ToolCallPart], tools: dict[str, Tool], history: History
    ) -> list[tuple[str, Json, Result]]:
        """In order, except that a sub-agent does not hold up the calls after it."""

        async def answer(call: ToolCallPart) -> tuple[str, Json, Result]:
            result, failed = await self._call(call, tools.get(call.tool_name))
            part = ToolReturnPart(call.tool_name, result, call.tool_call_id)
            part.outcome = "failed" if failed else "success"
            history.add(ModelRequest([part]))
            return call.tool_name, call.args_as_dict(), result

        tasks = []
        try:
            async with asyncio.TaskGroup() as group:
                for call in calls:
                    tasks.append(group.create_task(answer(call)))
                    if call.tool_name != "sub_agent":
                        await asyncio.wait([tasks[-1]])
        except ExceptionGroup as errors:
            raise errors.exceptions[0] from None
        return [task.result() for task in tasks]

    async def _call(self, call: ToolCallPart, called: Tool | None) -> tuple[Result, bool]:
        id, name, input = secrets.token_hex(8), call.tool_name, call.args_as_dict()
        kind = called.kind if called else "other"
        if kind == "vyre":
            await self.chat.start_tool(id, f"vyre_{name}", "other", input)
        elif kind != "question":  # That has a card of its own.
            await self.chat.start_tool(id, name, "other" if kind == "agent" else kind, input)
        failed = False
        try:
            result = await self._perform(id, call, called)
        except (Failed, OSError, ValueError) as error:
            result, failed = str(error), True
        if kind != "question":
            shown = result if isinstance(result, str) else "[An image.]"
            await self.chat.end_tool(id, shown, failed=failed)
        return result, failed

    async def _perform(self, id: str, call: ToolCallPart, called: Tool | None) -> Result:
        if called is None:
            raise Failed(f"There is no tool named {call.tool_name}.")
        try:
            input = call.args_as_dict(raise_if_invalid=True)
        except (ValueError, AssertionError):
            raise Failed("The arguments are not a JSON object.") from None
        asks = self.ask_first and called.kind in ("execute", "edit")
        if asks and not await self.chat.permits(id, call.tool_name, input):
            raise Failed("The person did not allow this. Do not try another way to do it.")
        return await called.run(input)

    async def _ask(self, args: Question) -> str:
        answers = await self.chat.ask(args.question, args.choices, multiple=args.multiple)
        return "\n".join(answers) or "[The person chose not to answer.]"

    async def _delegate(self, depth: int, args: Task) -> str:
        if self.sub_agents == limits.SUB_AGENTS:
            raise Failed(f"A turn may have {limits.SUB_AGENTS} sub-agents. Do this one yourself.")
        self.sub_agents += 1
        history = History()
        history.begin_turn([args.task])
        try:
            report = await self.run(history, depth)
        except Trouble as trouble:
            raise Failed(f"The sub-agent failed. {trouble}") from None
        return str(Output((report.text or "[No report.]").encode()))
