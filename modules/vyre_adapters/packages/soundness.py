"""Faults in an imported module that would otherwise show late, or harm the other modules."""

import inspect
import re
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing

from starlette.routing import compile_path

from vyre_kernel.contract import Module, Tool

_MIGRATION_SECONDS = 5  # On empty tables, where a sound one takes no time.
_NOT_ATOMIC = (sqlite3.SQLITE_TRANSACTION, sqlite3.SQLITE_ATTACH)


def faults(module: Module) -> Iterator[str]:
    for tool in module.tools:
        yield from _tool_faults(tool)
    for route in module.routes:
        try:
            compile_path(route.path)
        except (AssertionError, ValueError) as error:
            yield f"The route {route.path} cannot be used: {error}."
    yield from _migration_faults(module)


def _tool_faults(tool: Tool) -> Iterator[str]:
    for function in filter(None, (tool.handler, tool.prepare, tool.needs)):
        if not inspect.iscoroutinefunction(function):
            yield f"The functions of {tool.name} must be `async def`."
    if "return" not in inspect.get_annotations(tool.handler):
        yield f"{tool.name} does not say what it returns. Add `-> JsonObject`."
        return
    try:
        schema, _ = tool.input_schema, tool.result_schema
    except Exception as error:
        why = str(error).partition("\n")[0]
        yield f"The arguments or the result of {tool.name} cannot be described: {why}"
        return
    if not {"properties", "oneOf", "anyOf", "$ref"} & schema.keys():
        yield f"The arguments of {tool.name} must be a subclass of `Args`."
    elif tool.needs is None and "properties" in schema:
        for field in re.findall(r"\{(\w+)\}", tool.resource):
            if field not in schema["properties"]:
                yield f"The resource of {tool.name} names {{{field}}}, which is no argument."


def _migration_faults(module: Module) -> Iterator[str]:
    if isinstance(module.migrations, str):
        yield "`migrations` must be a list of strings, one for each step."
        return
    deadline = time.monotonic() + _MIGRATION_SECONDS
    with closing(sqlite3.connect(":memory:", isolation_level=None)) as db:
        db.set_progress_handler(lambda: time.monotonic() > deadline, 10_000)
        db.set_authorizer(lambda act, *_: sqlite3.SQLITE_DENY if act in _NOT_ATOMIC else 0)
        for number, step in enumerate(module.migrations, 1):
            try:
                db.executescript(step)
            except sqlite3.Error as error:
                why = {
                    "SQLITE_AUTH": "leave out BEGIN, COMMIT and ATTACH, as Vyre makes it atomic",
                    "SQLITE_INTERRUPT": "it does not end",
                }.get(getattr(error, "sqlite_errorname", ""), error)
                yield f"Migration {number} fails: {why}."
                return
        made = db.execute("SELECT type, name FROM sqlite_master WHERE name NOT GLOB 'sqlite_*'")
        for kind, name in made:
            if not f"{name}_".startswith(f"{module.name}_"):
                yield f"The {kind} {name} may clash with another's. Name it {module.name}_{name}."
