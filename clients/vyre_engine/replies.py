"""Gets one reply: streams it, tries again, makes room, and turns to the fallback model."""

import asyncio
import re
import secrets
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from functools import partial

from pydantic_ai import exceptions as errors
from pydantic_ai.direct import model_request_stream
from pydantic_ai.messages import (
    InstructionPart,
    ModelMessage,
    ModelResponse,
    ModelResponseStreamEvent,
    PartDeltaEvent,
    PartStartEvent,
    TextPart,
    TextPartDelta,
    ThinkingPart,
    ThinkingPartDelta,
)
from pydantic_ai.models import Model, ModelRequestParameters, StreamedResponse
from pydantic_ai.settings import ModelSettings
from pydantic_ai.tools import ToolDefinition

from vyre_engine import limits, window
from vyre_engine.chat import Chat, Trouble, Voice
from vyre_engine.history import History
from vyre_engine.models import Models

_PASSING = (
    errors.ModelConnectionError,
    errors.ModelEmptyResponseError,
    errors.ModelRateLimitError,
    errors.ModelServerError,
    errors.ModelUnavailableError,
)
# Each compatible service has its own words for it.
_TOO_LONG = re.compile(r"context.(size|length|window)|prompt.(length|is too long)", re.IGNORECASE)
_SUMMARY = "reasoning.summary"
_FULL = (
    "The newest message or result does not fit, even alone."
    " Send less, or choose a model with a larger context."
)


@dataclass
class Replies:
    """For one turn. Once the fallback model has taken over, it keeps the turn."""

    models: Models
    chat: Chat
    fallen_back: bool = False
    options: ModelSettings = field(default_factory=lambda: ModelSettings())

    async def next(
        self, history: History, instructions: str, tools: list[ToolDefinition], *, aloud: bool
    ) -> ModelResponse:
        offer = ModelRequestParameters(
            function_tools=tools, instruction_parts=[InstructionPart(instructions)]
        )
        budget, images_from = history.budget, history.images_from
        while True:
            model = (self.fallen_back and self.models.fallback) or self.models.chosen
            room = budget
            if model.context_window:
                room = min(budget, model.context_window * limits.WINDOW_PERCENT // 100)
            messages = history.messages.copy()
            messages[:images_from] = map(window.without_images, messages[:images_from])
            start = window.start_of(messages, room)
            sent = window.window(messages, start)
            request = partial(self._stream, model, sent, offer, history if aloud else None)
            try:
                reply = await self._persist(request)
            except errors.ModelAPIError as error:
                if _is_too_long(error):
                    budget = _smaller(messages, start)
                elif _may_be_an_image(error, sent):
                    images_from = len(messages)
                else:
                    await self._recover(model, error)
            else:
                if aloud and start > history.start:
                    await self.chat.notice("The oldest messages are left out, to make room.")
                if aloud and images_from > history.images_from:
                    await self.chat.notice("The model refused an image, and answers without any.")
                history.budget, history.start, history.images_from = budget, start, images_from
                return reply

    async def _recover(self, model: Model, error: errors.ModelAPIError) -> None:
        if _SUMMARY in str(error) and not self.options:
            self.options = {"thinking_summary": False}  # OpenAI shows it only to some accounts.
            return
        refused = isinstance(error, errors.ModelRequestRejectedError)
        futile = refused and not isinstance(error, errors.ModelNotFoundError)
        fallback = self.models.fallback
        if futile or fallback is None or model is fallback:
            raise Trouble(_worded(error))
        if not self.fallen_back:
            self.fallen_back = True
            taking_over = f"The fallback model, {fallback.model_name}, takes over for this turn."
            await self.chat.notice(f"{taking_over} {_worded(error)}")

    async def _persist(self, request: Callable[[], Awaitable[ModelResponse]]) -> ModelResponse:
        for attempt in range(limits.ATTEMPTS - 1):
            try:
                return await request()
            except _PASSING as error:
                wait = 2**attempt / 2 if error.retry_after is None else error.retry_after
                if wait > limits.RETRY_SECONDS:
                    raise
                await self.chat.notice(f"Trying again. {_worded(error)}")
                await asyncio.sleep(wait)
        return await request()

    async def _stream(
        self,
        model: Model,
        sent: list[ModelMessage],
        offer: ModelRequestParameters,
        heard: History | None,
    ) -> ModelResponse:
        """`heard` is the conversation, if this reply is one that the person follows."""
        async with model_request_stream(
            model, sent, model_settings=self.options, model_request_parameters=offer
        ) as stream:
            try:
                return await self._follow(stream, aloud=heard is not None)
            except errors.ModelAPIError:
                if heard:
                    await self.chat.retract()
                raise
            except asyncio.CancelledError:
                if heard and (text := stream.get().text):
                    heard.add(ModelResponse([TextPart(f"{text}\n[Interrupted.]")]))
                raise

    async def _follow(self, stream: StreamedResponse, *, aloud: bool) -> ModelResponse:
        passage = secrets.token_hex(4)
        async for event in stream:
            if aloud and (words := _words(event)):
                voice, text, part = words
                await self.chat.say(voice, text, f"{passage}-{part}")
        reply = stream.get()
        told = (reply.provider_details or {}).get("finish_reason")
        if not told and reply.finish_reason in (None, "stop"):  # That can be the library's guess.
            raise errors.ModelConnectionError(stream.model_name, "It lacks its last event.")
        await self.chat.count(reply.usage)
        return reply


def _is_too_long(error: errors.ModelAPIError) -> bool:
    if isinstance(error, errors.ModelContextWindowExceededError):
        return True
    status = error.status_code if isinstance(error, errors.ModelHTTPError) else None
    return status == 413 or (status == 400 and bool(_TOO_LONG.search(str(error.body))))


def _may_be_an_image(error: errors.ModelAPIError, sent: list[ModelMessage]) -> bool:
    """Services word it in many ways, so the test is whether the same prompt passes without."""
    if not isinstance(error, errors.ModelHTTPError) or _SUMMARY in str(error):
        return False
    suspect = error.status_code in (400, 415, 422) or "image" in str(error.body).lower()
    return suspect and list(map(window.without_images, sent)) != sent


def _smaller(messages: list[ModelMessage], start: int) -> int:
    """A budget with which the window starts later."""
    budget = sum(map(window.tokens, messages[start:]))
    while budget:
        budget //= 2
        if window.start_of(messages, budget) > start:
            return budget
    raise Trouble(_FULL)


def _words(event: ModelResponseStreamEvent) -> tuple[Voice, str, int] | None:
    match event:
        case (
            PartStartEvent(part=TextPart(content=text))
            | PartDeltaEvent(delta=TextPartDelta(content_delta=text))
        ) if text:
            return "agent_message_chunk", text, event.index
        case (
            PartStartEvent(part=ThinkingPart(content=thought))
            | PartDeltaEvent(delta=ThinkingPartDelta(content_delta=thought))
        ) if thought:
            return "agent_thought_chunk", thought, event.index
    return None


def _worded(error: errors.ModelAPIError) -> str:
    if not isinstance(error, errors.ModelHTTPError):
        cut = isinstance(error, errors.ModelConnectionError | errors.ModelEmptyResponseError)
        if cut:
            return f"The reply from {error.model_name} was cut off."
        return f"{error.model_name} failed: {error.message}"
    match error.body:
        case {"error": {"message": str(said)}} | {"message": str(said)}:
            return f"{error.model_name} answered {error.status_code}: {said}"
    return f"{error.model_name} answered {error.status_code}: {error.body}"
