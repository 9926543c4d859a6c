"""The programs that take turns in chats: those that Vyre installs, and other ACP agents."""

from pathlib import Path
from typing import Annotated

from pydantic import Field
from typing_extensions import TypedDict

from vyre_adapters.sessions.interface import ModelApi
from vyre_kernel.contract import (
    About,
    Args,
    Call,
    Conflict,
    Content,
    Invalid,
    JsonObject,
    Kind,
    Line,
    NotFound,
    Unavailable,
    filtered,
    from_json,
    to_json,
)
from vyre_modules.providers import accounts
from vyre_modules.providers.manifest import module

PROGRAMS = "providers/programs"
_AGENT_FOLDER = "/opt/agent"
Word = Annotated[Line, Field(max_length=4000)]


class ProgramView(TypedDict):
    name: str
    title: str
    api: str | None
    """None for Vyre's own engine, which speaks each."""
    model: str | None
    state: str
    tested: str | None
    installed: str | None


class Listing(TypedDict):
    programs: list[ProgramView]
    accounts: list[accounts.AccountView]
    sandbox_fault: str | None
    """Why no sandbox starts on this server, and what to do."""


async def _configured(call: Call) -> dict[str, JsonObject]:
    rows = await call.db.few("SELECT name, settings FROM provider_programs ORDER BY name")
    return {name: from_json(settings) for name, settings in rows}


def _programs(
    call: Call, configured: dict[str, JsonObject], only: str | None = None
) -> list[ProgramView]:
    from vyre_adapters.sessions import engine
    from vyre_adapters.sessions.install import status
    from vyre_adapters.sessions.providers import PROVIDERS

    programs = []
    for name, known in PROVIDERS.items():
        if only in (None, name):  # Each costs a look at the disk.
            found = status(name, call.use(About).home.root / "providers")
            view = _view(name, known.title, known.api, known.model, found.state)
            programs.append(view | {"tested": found.tested, "installed": found.installed})
    if only in (None, engine.NAME):
        state = "ready" if engine.installed() else "missing"
        programs.append(_view(engine.NAME, engine.TITLE, None, None, state))
    for name, settings in configured.items():
        if only in (None, name):
            programs.append(_view(name, name, settings["api"], settings["model"], "ready"))
    return programs


def _view(name: str, title: str, api: str | None, model: str | None, state: str) -> ProgramView:
    return ProgramView(
        name=name, title=title, api=api, model=model, state=state, tested=None, installed=None
    )


@module.tool(kind=Kind.READ, resource="providers", needs=filtered, person_only=True)
async def list_(call: Call, args: Args) -> Listing:
    """List the providers' programs, and the model accounts that you may use."""
    usable = [await accounts.view(call, row) for row in await accounts.usable(call)]
    programs, fault = _programs(call, await _configured(call)), await _sandbox_fault(call)
    return {"programs": programs, "accounts": usable, "sandbox_fault": fault}


async def _sandbox_fault(call: Call) -> str | None:
    from vyre_adapters import sandbox

    try:
        await sandbox.check(call.use(About).home.root)
    except Unavailable as fault:
        return str(fault)
    return None


class Wish(Args):
    provider: Annotated[str, Field(max_length=100)] | None = None
    account: Annotated[str, Field(max_length=100)] | None = None
    model: accounts.ModelName | None = None


@module.tool(kind=Kind.READ, resource="providers", needs=filtered, internal=True)
async def choose(call: Call, args: Wish) -> JsonObject:
    """Settle a program, an account and a model that go together, from those of them given."""
    from vyre_adapters.sessions.engine import MODELS

    configured, usable = await _configured(call), await accounts.usable(call)
    if not (programs := _programs(call, configured, args.provider or None)):
        names = ", ".join(program["name"] for program in _programs(call, configured))
        raise Invalid(f"provider: there is no {args.provider}. Choose from {names}.")
    if args.account:
        usable = [row for row in usable if args.account in (row["id"], row["name"])]
        if not usable:
            raise Invalid(
                f"account: you have no account {args.account}. See `vyre providers list`."
            )
    for program in sorted(programs, key=lambda program: program["state"] != "ready"):
        for row in usable:
            served = from_json(row["apis"])
            if (api := program["api"] or served[0]) in served:
                usual = program["model"] or MODELS[served[0]]
                return {
                    "provider": program["name"],
                    "title": program["title"],
                    "api": api,
                    "account": row["id"],
                    "account_name": row["name"],
                    "model": args.model or next(iter(from_json(row["models"])), usual),
                    "fallback_model": row["fallback_model"],
                    "agent": configured.get(program["name"], {}).get("agent"),
                }
    whose = f" for {programs[0]['title']}" if args.provider else ""
    raise Invalid(f"account: there is no model account{whose}. Add one with `vyre providers add`.")


class OneProgram(Args):
    name: Annotated[str, Field(pattern=r"^[a-z][a-z0-9-]{0,29}$")]


class NewProgram(OneProgram):
    command: Annotated[list[Word], Field(min_length=1, max_length=100)]
    """As run in the sandbox. {model}, {model_url}, {key} and {instructions} are filled in."""
    env: dict[Annotated[str, Field(pattern=r"^[A-Za-z_]\w*$")], Word] = {}
    folder: Word | None = None
    """A folder on the server with the program in it. The sandbox sees it at /opt/agent."""
    api: ModelApi = "chat"
    model: accounts.ModelName
    """Its default model."""


class Configuring(Content, NewProgram):
    pass


async def _prepare_program(call: Call, args: NewProgram) -> Configuring:
    from vyre_adapters.sessions import engine
    from vyre_adapters.sessions.providers import PROVIDERS

    if args.name in (*PROVIDERS, engine.NAME):
        raise Conflict(f"name: {args.name} is built in. Choose another name.")
    if args.folder:
        _check_folder(Path(args.folder), call.use(About).home.root)
    return Configuring(title=f"Let chats run the ACP agent {args.name}", **args.model_dump())


def _check_folder(folder: Path, home: Path) -> None:
    if not folder.is_absolute() or not folder.is_dir():
        raise Invalid("folder: give the whole path of a folder on the server.")
    if folder.resolve().is_relative_to(home.resolve()):
        raise Invalid("folder: lies in Vyre's home, which no sandbox may see.")


@module.tool(kind=Kind.ADMIN, resource=PROGRAMS, prepare=_prepare_program)
async def add_program(call: Call, content: Configuring) -> JsonObject:
    """Offer another program that speaks the Agent Client Protocol, or change one."""
    shown = {_AGENT_FOLDER: content.folder} if content.folder else {}
    agent = {"command": content.command, "env": content.env, "read_only": shown}
    settings = to_json({"api": content.api, "model": content.model, "agent": agent})
    await call.db.execute("REPLACE INTO provider_programs VALUES (?, ?)", content.name, settings)
    call.emit("program.added", f"{PROGRAMS}/{content.name}")
    return {"name": content.name}


@module.tool(kind=Kind.WRITE, resource=PROGRAMS, person_only=True)
async def remove_program(call: Call, args: OneProgram) -> JsonObject:
    """Stop offering a program that was added."""
    gone = "DELETE FROM provider_programs WHERE name = ? RETURNING 1"
    if not await call.db.execute(gone, args.name):
        raise NotFound("no such program")
    call.emit("program.removed", f"{PROGRAMS}/{args.name}")
    return {}
