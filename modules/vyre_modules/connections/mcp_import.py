"""Reading the `mcp.json` of Claude, Cursor or VS Code. Its secrets go to the vault."""

import json
import re
import unicodedata
from typing import Annotated

from pydantic import Field, ValidationError

from vyre_kernel.contract import (
    MASKED,
    Args,
    Call,
    Invalid,
    JsonObject,
    Kind,
    Need,
    invalid,
    limits,
    placeholder,
)
from vyre_modules.connections import manage
from vyre_modules.connections.catalogue import NewMcp, Secrets
from vyre_modules.connections.manifest import module
from vyre_modules.connections.mcp_settings import Folder, is_credential
from vyre_modules.connections.settings import Name, Short

MOST_SERVERS = 200
_TEXT = r'"(?:[^"\\]|\\.)*+"?'
_COMMENT = re.compile(rf"({_TEXT})|//[^\n\r]*|/\*.*?(?:\*/|\Z)", re.DOTALL)
_LAST_COMMA = re.compile(rf"({_TEXT})|,(?=\s*+[\]}}])", re.DOTALL)
_VARIABLE = re.compile(r"\$\{(?:env:|input:)?([\w.-]{1,64})(?::-([^}]{0,500}))?\}")
_LOOKS_RANDOM = re.compile(r"(?=.*\d)(?=.*[A-Za-z])[\w+=.-][\w+/=.-]{23,}")
_FROM_ELSEWHERE = ("envFile", "headersHelper")


class File(Args):
    text: Annotated[str, Field(max_length=limits.MIB), MASKED]
    """The file's content. It is never logged."""


def _once_each(members: list[tuple[str, object]]) -> JsonObject:
    found: JsonObject = {}
    for name, value in members:
        if name in found:
            raise Invalid(f"text: {name[:60]} is given twice.")
        found[name] = value
    return found


def _servers(text: str) -> dict[str, JsonObject]:
    """VS Code allows comments and trailing commas. Blanking them keeps an error's line number."""
    plain = text.removeprefix("\ufeff")
    for pattern in (_COMMENT, _LAST_COMMA):
        plain = pattern.sub(lambda found: found[1] or re.sub(".", " ", found[0]), plain)
    try:
        config = json.loads(plain, object_pairs_hook=_once_each)
    except (ValueError, RecursionError) as error:
        raise Invalid(f"text: the file is not JSON ({error}).") from None
    for within in (config, isinstance(config, dict) and config.get("mcp")):
        servers = isinstance(within, dict) and (within.get("mcpServers") or within.get("servers"))
        if isinstance(servers, dict):
            if len(servers) > MOST_SERVERS:
                raise Invalid(f"text: the file has more than {MOST_SERVERS} servers.")
            return servers
    raise Invalid('text: the file lists no server under "mcpServers" or "servers".')


class _Entry:
    """One server of the file, as the arguments of `connections.add`."""

    def __init__(self, name: str, values: dict[str, str]) -> None:
        self._name, self._values = name, values
        self.secrets: dict[str, str] = {}
        self.lacking: list[str] = []

    def settings(self, given: object) -> JsonObject:
        if not isinstance(given, dict):
            raise Invalid("it is not a JSON object")
        if given.get("type") in ("sse", "ws"):
            raise Invalid("its transport is not streamable HTTP; ask for the server's /mcp address")
        if elsewhere := [name for name in _FROM_ELSEWHERE if name in given]:
            raise Invalid(f"{elsewhere[0]}: Vyre reads only this file, so write the values in it")
        settings: JsonObject = {"name": self._name, "type": "mcp"}
        for field in ("url", "command"):
            if field in given:
                settings[field] = self._plain(field, given[field])
        if isinstance(args := given.get("args") or [], list):
            args = [self._plain("args", word) for word in args]
        settings["args"] = args
        for field in ("env", "headers"):
            if isinstance(pairs := given.get(field) or {}, dict):
                pairs = {
                    name: self._vaulted(field, name, value)
                    for name, value in pairs.items()
                    if value is not None
                }
            settings[field] = pairs
        return settings

    def _plain(self, field: str, value: object) -> str:
        def default(found: re.Match[str]) -> str:
            if found[2] is None:
                raise Invalid(f"{field}: write out {found[0]}, which only its editor knows")
            return found[2]

        return _VARIABLE.sub(default, _text(value))

    def _vaulted(self, field: str, name: str, value: object) -> str:
        """A variable or a header, with a placeholder for whatever in it may be secret."""
        text = _VARIABLE.sub(self._fill, _text(value))
        if _VARIABLE.search(text):
            return placeholder("lacking")
        scheme = re.match(r"(Bearer|Basic|Token) +", text, re.I) if field == "headers" else None
        lead = scheme[0] if scheme else ""
        asked = any(given in text for given in self._values.values())
        if not (asked or scheme or is_credential(name, text) or _LOOKS_RANDOM.fullmatch(text)):
            return text
        stored = f"{self._name}-{re.sub('[^a-z0-9_-]', '-', name.lower())}"[:60]
        if stored in self.secrets:
            stored += f"-{len(self.secrets)}"
        self.secrets[stored] = text.removeprefix(lead)
        return lead + placeholder(stored)

    def _fill(self, found: re.Match[str]) -> str:
        if (value := self._values.get(found[1], found[2])) is None:
            self.lacking.append(found[1])
        return found[0] if value is None else str(value)


def _text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value)


def _name_for(server: str) -> str:
    letters = unicodedata.normalize("NFKD", server).encode("ascii", "ignore").decode()
    name = re.sub("[^a-z0-9]+", "-", letters.lower()).strip("-")[:20].strip("-")
    return name if name[:1].isalpha() and name not in manage.RESERVED else f"mcp-{name}".strip("-")


def _checked(settings: JsonObject) -> NewMcp:
    try:
        return NewMcp.model_validate(settings)
    except ValidationError as error:
        raise invalid(error) from None


async def _may_add(call: Call, args: File) -> list[Need]:
    return [Need(Kind.ADMIN, "connections")]


@module.tool(kind=Kind.READ, resource="connections", needs=_may_add, person_only=True)
async def read_mcp(call: Call, args: File) -> JsonObject:
    """List the servers in an mcp.json, and what each still needs. No secret comes back."""
    found = []
    for server, given in _servers(args.text).items():
        name = _name_for(server)
        entry = _Entry(name, {})
        view: JsonObject = {"server": server, "name": name, "problem": None}
        try:
            new = _checked({**entry.settings(given), "secrets": entry.secrets})
            view |= {"url": new.url, "command": new.command, "args": new.args}
        except Invalid as problem:
            view["problem"] = str(problem)
        found.append(view | {"secrets": list(entry.secrets), "lacks": sorted({*entry.lacking})})
    return {"servers": found}


class Chosen(File):
    server: Short
    """Its name in the file."""
    name: Name | None = None
    values: Secrets = {}
    """What the file leaves to `${...}` in env and headers."""
    hosts: list[Short] = []
    folders: dict[Folder, Short] = {}


async def _prepare_import(call: Call, args: Chosen) -> manage.Addition:
    if (given := _servers(args.text).get(args.server)) is None:
        raise Invalid(f"server: the file has none named {args.server[:60]}")
    entry = _Entry(args.name or _name_for(args.server), args.values)
    settings = entry.settings(given)
    if entry.lacking:
        raise Invalid(f"values: give {entry.lacking[0]}, which the file leaves open")
    more = {"secrets": entry.secrets, "hosts": args.hosts, "folders": args.folders}
    return await manage.prepare_add(call, _checked(settings | more))


@module.tool(kind=Kind.ADMIN, resource="connections", prepare=_prepare_import, card="connection")
async def import_mcp(call: Call, content: manage.Addition) -> JsonObject:
    """Add one server of an mcp.json, with none of its tools yet."""
    return dict(await manage.add(call, content))
