"""Imports a file whole or not at all: rows are staged unseen, and published in one step."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator, Sequence
from contextlib import asynccontextmanager
from typing import NamedTuple

from vyre_kernel.contract import (
    Args,
    Call,
    Conflict,
    Gateway,
    Invalid,
    JsonObject,
    Kind,
    ModuleWork,
    Need,
    Notifier,
    Row,
    Stream,
    filtered,
    to_json,
)
from vyre_modules.records import catalog, fields, import_plan, sealed, shaping, writing
from vyre_modules.records.import_plan import Import, Plan
from vyre_modules.records.manifest import NEW_TYPES, RECORDS, module
from vyre_modules.records.table import Table

_CACHE_KIB = 64_000
_BATCH_CELLS = 30_000  # Other writers wait for one batch at most.
_SAMPLE = 5
_PUBLISH = "DELETE FROM record_imports WHERE id = ?"


class Step(NamedTuple):
    person: str
    name: str
    done: int
    rows: int


class Imports:
    def __init__(self) -> None:
        self.steps: Notifier[Step] = Notifier()
        self.room = asyncio.Semaphore(2)  # Each holds its file in memory.


@module.lifespan
async def resume(work: ModuleWork) -> AsyncIterator[Imports]:
    gateway = work.use(Gateway)
    for staged in await work.db.rows("SELECT * FROM record_imports"):
        gateway.start(_sweep(gateway, staged))
    yield Imports()


async def _sweep(gateway: Gateway, staged: Row) -> None:
    """Removes what an import that did not finish has staged."""
    table, more = f"records_{staged['type']}", True
    some = f"SELECT number FROM {table} WHERE number > ? AND batch = ? LIMIT 2000"
    while more:
        async with gateway.work() as work:
            if staged["makes_type"]:
                await catalog.drop(work, catalog.RecordType(staged["type"], "", 0, ()))
                more = False
            else:
                delete = f"DELETE FROM {table} WHERE number IN ({some}) RETURNING 1"
                more = bool(await work.db.execute(delete, staged["after"], staged["id"]))
            if not more:
                await work.db.execute(_PUBLISH, staged["id"])


async def _destination(call: Call, args: Import) -> Sequence[Need]:
    if args.type is None:
        return [Need(Kind.WRITE, NEW_TYPES)]
    kind = (await Table.open(call, args.type)).type
    return [Need(Kind.WRITE, kind.resource, {"creator": call.chain.person})]


def _words(problem: JsonObject) -> str:
    place = f"Row {problem['row']}, {problem['column']}: " if problem["column"] else ""
    return f"{place}{problem['cause']}."


@module.tool(kind=Kind.READ, resource=RECORDS, needs=filtered, upload=True)
async def preview(call: Call, args: Import) -> JsonObject:
    """Say what importing a CSV or XLSX file would do, and change nothing."""
    async with call.use(Imports).room:
        plan = await import_plan.make(call, args)
    columns = []
    for header in plan.grid.columns:
        column: JsonObject = {"header": header, "field": None, "kind": None, "sample": []}
        if field := plan.matched.get(header):
            sample = [fields.show(field, value) for value in plan.values[field][:_SAMPLE]]
            if field.kind == "sealed":
                sample = [value and "(sealed)" for value in sample]
            column |= {"field": field.key, "kind": field.kind, "sample": sample}
            column |= {"currency": field.currency} if field.currency else {}
        columns.append(column)
    return {
        "rows": len(plan.grid.numbers),
        "sheets": plan.grid.sheets,
        "header_row": plan.grid.header_row,
        "columns": columns,
        "problem_count": plan.problems.count,
        "problems": [{**problem, "message": _words(problem)} for problem in plan.problems.first],
    }


def _require_sound(plan: Plan) -> None:
    if plan.problems.count:
        shown = plan.problems.first[:3]
        others = plan.problems.count - len(shown)
        more = f" {others:,} more cells have a problem." if others else ""
        raise Invalid(f"Nothing was imported. {' '.join(map(_words, shown))}{more}")


@module.tool(kind=Kind.WRITE, resource=RECORDS, needs=_destination, upload=True, also=writing.READS)
async def import_(call: Call, args: Import) -> JsonObject:
    """Import a CSV or XLSX file into a new or an existing type: every row, or none."""
    imports = call.use(Imports)
    call.db.writable = False  # The writer is taken only to publish.
    async with imports.room:
        plan = await import_plan.make(call, args)
        _require_sound(plan)
        staged = await _begin(call, plan, makes_type=args.type is None)
        await _stage(call, plan, staged["id"], imports)
        if args.type is None:  # Sorting once is quicker than inserting all over an index.
            for field in plan.type.fields:
                async with call.use(Gateway).work(call.chain) as work:
                    await catalog.add_index(work, plan.type, field.id)
    call.db.writable = True
    await call.db.execute(_PUBLISH, staged["id"])
    if args.type:
        call.judge(*import_plan.write_needs(call, plan.type, list(plan.values)))
    else:
        call.judge(Need(Kind.WRITE, NEW_TYPES))
        await shaping.require_free(call, plan.type.name, plan.type.id)
        await shaping.hand_over(call, plan.type)
    rows = len(plan.grid.numbers)
    call.emit("records.imported", plan.type.resource, type=plan.type.name, rows=rows)
    return {"type": plan.type.id, "name": plan.type.name, "rows": rows}


async def _begin(call: Call, plan: Plan, makes_type: bool) -> Row:
    gateway, kind = call.use(Gateway), plan.type
    async with gateway.work(call.chain) as work:
        if makes_type:
            await catalog.create(work, kind, indexed=False)
        elif (await catalog.find(work, kind.id)).version != kind.version:
            raise Conflict("The type was changed while the file was being read. Import it again.")
        (staged,) = await work.db.execute(
            f"""INSERT INTO record_imports (type, makes_type, after)
                SELECT ?, ?, coalesce(max(number), 0) FROM {kind.table} RETURNING *""",
            *(kind.id, makes_type),
        )
    call.db.on_rollback(lambda: gateway.start(_sweep(gateway, staged)))
    return staged


def _batch(call: Call, plan: Plan, ids: list[str], part: slice) -> str:
    columns = [
        [
            value and sealed.close(call, one, field, 1, str(value))
            for one, value in zip(ids[part], values[part], strict=True)
        ]
        if field.kind == "sealed"
        else values[part]
        for field, values in plan.values.items()
    ]
    return to_json(list(zip(ids[part], *columns, strict=True))).decode()


@asynccontextmanager
async def _large_cache(work: ModuleWork) -> AsyncIterator[None]:
    """A batch touches much of each index. In a small cache, it would write each page many times."""
    ((usual,),) = await work.db.rows("PRAGMA cache_size")
    await work.db.rows(f"PRAGMA cache_size = -{_CACHE_KIB}")
    try:
        yield
    finally:
        await work.db.rows(f"PRAGMA cache_size = {usual}")


async def _stage(call: Call, plan: Plan, batch: int, imports: Imports) -> None:
    rows, names = len(plan.grid.numbers), [field.id for field in plan.values]
    ids = await asyncio.to_thread(plan.type.new_record_ids, rows)
    picks = ", ".join(f"value ->> {place}" for place in range(len(names) + 1))
    insert = f"""INSERT INTO {plan.type.table}
                 (version, created, updated, creator, author, batch, id, {", ".join(names)})
                 SELECT 1, ?1, ?1, ?2, ?3, ?4, {picks} FROM json_each(?5)"""
    size = _BATCH_CELLS // (len(names) + 1)
    for start in range(0, rows, size):
        imports.steps.publish(Step(call.chain.person, plan.type.name, start, rows))
        part = slice(start, start + size)
        values = await asyncio.to_thread(_batch, call, plan, ids, part)
        async with call.use(Gateway).work(call.chain) as work:
            for header, field in plan.matched.items():
                if field.unique:  # Someone may have taken a value since the plan was made.
                    await import_plan.check_taken(work, plan, header, part)
            _require_sound(plan)
            async with _large_cache(work):
                origin = (call.now, call.chain.person, writing.author(call), batch)
                await work.db.execute(insert, *origin, values)
    imports.steps.publish(Step(call.chain.person, plan.type.name, rows, rows))


@module.tool(kind=Kind.READ, resource=RECORDS, needs=filtered, person_only=True)
async def progress(call: Call, args: Args) -> Stream:
    """Follow your imports: each item has the type's `name`, and `done` of `rows`."""

    async def steps() -> AsyncGenerator[tuple[Need | None, JsonObject], None]:
        with call.use(Imports).steps.listen() as queue:
            yield None, {}
            while step := await queue.get():
                if step.person == call.chain.person:
                    yield None, {"name": step.name, "done": step.done, "rows": step.rows}

    return Stream(steps())
