"""The three model APIs, each through the session's model proxy."""

from dataclasses import dataclass

import httpx2
from pydantic_ai.models import Model
from pydantic_ai.settings import ModelSettings

from vyre_engine.settings import Settings


@dataclass(frozen=True)
class Models:
    chosen: Model
    fallback: Model | None


def connect(settings: Settings, http: httpx2.AsyncClient) -> Models:
    build = _anthropic if settings.api == "anthropic" else _openai
    fallback = settings.fallback_model not in ("", settings.model)
    return Models(
        build(settings.model, settings, http),
        build(settings.fallback_model, settings, http) if fallback else None,
    )


# Each SDK takes about a second to import, so only the one in use is.


def _anthropic(name: str, settings: Settings, http: httpx2.AsyncClient) -> Model:
    from anthropic import AsyncAnthropic
    from pydantic_ai.models.anthropic import AnthropicModel
    from pydantic_ai.providers.anthropic import AnthropicProvider

    client = AsyncAnthropic(
        base_url=settings.url, api_key=settings.key, http_client=http, max_retries=0
    )
    options = ModelSettings(thinking=True, cache=True)
    return AnthropicModel(
        name, provider=AnthropicProvider(anthropic_client=client), settings=options
    )


def _openai(name: str, settings: Settings, http: httpx2.AsyncClient) -> Model:
    from openai import AsyncOpenAI
    from pydantic_ai.models.openai import (
        OpenAIChatModel,
        OpenAIResponsesModel,
        OpenAIResponsesModelSettings,
    )
    from pydantic_ai.providers.openai import OpenAIProvider

    client = AsyncOpenAI(
        base_url=f"{settings.url}/v1", api_key=settings.key, http_client=http, max_retries=0
    )
    provider = OpenAIProvider(openai_client=client)
    if settings.api == "chat":  # Compatible services differ, so it asks for nothing optional.
        return OpenAIChatModel(name, provider=provider)
    options = OpenAIResponsesModelSettings(openai_store=False, thinking_summary=True)
    return OpenAIResponsesModel(name, provider=provider, settings=options)
