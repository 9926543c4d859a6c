"""Ready-made connections. Each is a YAML file here, in which `${field}` stands for an answer."""

import asyncio
import re
from functools import cache
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field

from vyre_kernel.contract import About, Args, Call, Invalid, JsonObject, Kind, Line, placeholder
from vyre_modules.connections.manifest import module
from vyre_modules.connections.settings import Name

_BLANK = re.compile(r"\$\{(\w+)\}")


class Question(Args):
    name: str
    label: str
    hint: str = ""
    secret: bool = False
    pattern: str = ".+"
    personal: bool = False  # With personal accounts, each person answers it when they link theirs.


class Preset(Args):
    title: str
    about: str
    documentation: str
    guide: list[str]
    questions: list[Question]
    accounts: list[Literal["shared", "personal"]]  # The first is the default.
    settings: JsonObject


@cache
def _presets() -> dict[str, Preset]:
    import yaml

    files = sorted(Path(__file__).parent.glob("*.yaml"))
    return {f.stem: Preset(**yaml.load(f.read_bytes(), yaml.CSafeLoader)) for f in files}


@module.tool(kind=Kind.READ, resource="connections/list", person_only=True)
async def presets(call: Call, args: Args) -> JsonObject:
    """List the ready-made connections, each with its set-up guide and its questions."""
    listing = []
    for name, preset in (await asyncio.to_thread(_presets)).items():
        blanks = {"url": call.use(About).url, "name": name}
        shown = preset.model_dump(exclude={"settings"})
        listing.append({"name": name, **shown, "guide": _filled(preset.guide, blanks)})
    return {"presets": listing}


class Answers(Args):
    preset: Name
    name: Name | None = None
    """By default the preset's."""
    accounts: Literal["shared", "personal"] | None = None
    answers: dict[str, Annotated[Line, Field(max_length=400)]] = {}
    """To its questions that are not secret."""


@module.tool(kind=Kind.READ, resource="connections", person_only=True)
async def from_preset(call: Call, args: Answers) -> JsonObject:
    """Turn a preset into `settings` for connections.add.

    `secrets` gives, for each secret question, the name under which its answer goes in that call.
    """
    known = await asyncio.to_thread(_presets)
    if (preset := known.get(args.preset)) is None:
        raise Invalid(f"preset: choose one of {', '.join(known)}")
    name, accounts = args.name or args.preset, args.accounts or preset.accounts[0]
    if accounts not in preset.accounts:
        raise Invalid(f"accounts: {preset.title} takes {preset.accounts[0]}")
    blanks: dict[str, str | None] = {}
    secrets = {}
    for question in preset.questions:
        if question.personal and accounts == "personal":
            blanks[question.name] = placeholder(question.name) if question.secret else None
        elif question.secret:
            secrets[question.name] = f"{name}-{question.name}"
            blanks[question.name] = placeholder(secrets[question.name])
        else:
            blanks[question.name] = answer = args.answers.get(question.name, "").strip()
            if not re.fullmatch(question.pattern, answer):
                raise Invalid(
                    f"answers.{question.name}: give the {question.label}. {question.hint}"
                )
    if extra := args.answers.keys() - {one.name for one in preset.questions if not one.secret}:
        raise Invalid(f"answers: {preset.title} does not take {min(extra)[:60]} here")
    own = {"name": name, "preset": args.preset, "accounts": accounts}
    return {"settings": own | _filled(preset.settings, blanks), "secrets": secrets}


def _filled(value: Any, blanks: Any) -> Any:
    """A field that is only a blank with no answer is left out."""
    if isinstance(value, dict):
        filled = {name: _filled(item, blanks) for name, item in value.items()}
        return {name: item for name, item in filled.items() if item is not None}
    if isinstance(value, list):
        return [_filled(item, blanks) for item in value]
    if not isinstance(value, str):
        return value
    if whole := _BLANK.fullmatch(value):
        return blanks[whole[1]]
    return _BLANK.sub(lambda found: blanks[found[1]], value)
