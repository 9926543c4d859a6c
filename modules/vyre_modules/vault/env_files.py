"""Importing the secrets of a `.env` file, in one act."""

import asyncio
import io
import re
from typing import Annotated, NamedTuple

from pydantic import Field, TypeAdapter, ValidationError

from vyre_kernel.contract import (
    MASKED,
    SECRET_NAME,
    Args,
    Call,
    Content,
    Invalid,
    JsonObject,
    Kind,
    Need,
    NewVersion,
    Secret,
    TooLarge,
    Vault,
    from_json,
    invalid,
    limits,
    to_json,
)
from vyre_modules.vault.manifest import Hosts, SecretName, module

VARIABLES = 500
_SECRET: TypeAdapter[str] = TypeAdapter(Secret)
_SECRET_LIKE = re.compile(
    r"(KEYS?|TOKEN|SECRET|PASS|PASSWORD|PASSWD|PWD|CREDENTIALS?|DSN|SALT|PAT)(_\d+)?$|SECRET|WEBHOOK",
    re.IGNORECASE,
)
_URL_WITH_PASSWORD = re.compile(r"\w+://[^/:@]*:[^/@]+@")


class _Variable(NamedTuple):
    value: str
    problem: str | None
    looks_secret: bool


class EnvFile(Args):
    text: Annotated[
        str,
        Field(max_length=256 * limits.KIB, json_schema_extra={"writeOnly": True}),
        MASKED,
    ]
    """The whole file."""


def _read(text: str) -> dict[str, _Variable]:
    """No message repeats anything from the file but a name and a line number."""
    from dotenv.parser import parse_stream

    found: dict[str, _Variable] = {}
    for name, value, (words, first_line), broken in parse_stream(io.StringIO(text, newline=None)):
        # A statement begins with the blank lines before it.
        line = first_line + words[: len(words) - len(words.lstrip())].count("\n")
        if broken or (name and (value is None or not re.fullmatch(r"[A-Za-z_][\w.-]*", name))):
            raise Invalid(f"text: line {line} is not NAME=value. Check its quotes.")
        if name is None or value is None:
            continue
        if name in found and found[name].value != value:
            raise Invalid(f"text: line {line} gives {name[:64]} a second value. Keep one.")
        likely = bool(_SECRET_LIKE.search(name) or _URL_WITH_PASSWORD.match(value))
        found[name] = _Variable(value, _problem(name, value), likely)
        if len(found) > VARIABLES:
            raise TooLarge(f"text: a file may have {VARIABLES} variables at most")
    return found


def _problem(name: str, value: str) -> str | None:
    if not re.fullmatch(SECRET_NAME, name):
        return "its name does not start with a letter, or has more than 64 characters"
    if "\N{REPLACEMENT CHARACTER}" in value:
        return "it has a character that could not be read; save the file as UTF-8"
    if re.search(r"\$\{\w+(:-[^}]*)?\}", value):
        return "it refers to another variable; write the value itself"
    try:
        _SECRET.validate_python(value)
    except ValidationError as fault:
        return str(invalid(fault))
    return None


@module.tool(kind=Kind.READ, resource="vault", person_only=True)
async def read_env(call: Call, args: EnvFile) -> JsonObject:
    """List the variables of a .env file by name, and say which look like secrets."""
    return {
        "variables": [
            {
                "name": name,
                "looks_secret": variable.looks_secret,
                "problem": variable.problem,
                "replaces": name in call.use(Vault).current,
            }
            for name, variable in (await asyncio.to_thread(_read, args.text)).items()
        ]
    }


class EnvImport(EnvFile):
    names: Annotated[list[SecretName], Field(min_length=1, max_length=VARIABLES)] | None = None
    """By default, those that look like secrets. A stored value can no longer be sent as text."""
    hosts: Annotated[dict[SecretName, Hosts], Field(max_length=VARIABLES)] = {}
    """Where each may go. By default a new one goes nowhere, and a replaced one keeps its hosts."""


class Imported(Args):
    hosts: list[str]
    replaces_version: int | None


class Importing(Content):
    secrets: dict[str, Imported]
    left_out: dict[str, str]
    sealed_value: str


async def _prepare(call: Call, args: EnvImport) -> Importing:
    found, vault = await asyncio.to_thread(_read, args.text), call.use(Vault)
    likely = [name for name, one in found.items() if one.looks_secret and not one.problem]
    names = dict.fromkeys(args.names or likely)
    if not names:
        raise Invalid("text: nothing in it looks like a secret. Say which to take, in names.")
    for name in names:
        call.judge(Need(Kind.ADMIN, f"vault/{name}"))
        problem = found[name].problem if name in found else "it is not in the file"
        if problem:
            raise Invalid(f"names: {name} cannot be stored: {problem}")
    if unknown := args.hosts.keys() - names:
        raise Invalid(f"hosts: {min(unknown)} is not among the secrets to store")
    secrets = {}
    for name in names:
        kept = vault.current[name].hosts if name in vault.current else []
        hosts = sorted(set(args.hosts.get(name, kept)))
        secrets[name] = Imported(hosts=hosts, replaces_version=vault.version(name))
    passed_over = "it was not chosen" if args.names else "it does not look like a secret"
    sealed = await call.attach(to_json({name: found[name].value for name in names}))
    return Importing(
        title=f"Store {len(names)} secret{'s' * (len(names) > 1)} from a .env file",
        secrets=secrets,
        left_out={
            name[:64]: one.problem or passed_over
            for name, one in found.items()
            if name not in names
        },
        sealed_value=sealed.id,
    )


@module.tool(kind=Kind.ADMIN, resource="vault", prepare=_prepare, card="env")
async def import_(call: Call, content: Importing) -> JsonObject:
    """Store the secrets of a .env file, all with one approval."""
    values = from_json(await call.attachment(content.sealed_value))
    new = [
        NewVersion(name, values[name], secret.hosts, secret.replaces_version)
        for name, secret in content.secrets.items()
    ]
    await call.use(Vault).put_all(call, new)
    return {"stored": list(content.secrets), "left_out": content.left_out}
