"""Counts tokens, and says when a budget is used up."""

from typing import Annotated

from pydantic import Field

from vyre_adapters.models.replies import Tokens
from vyre_kernel.contract import (
    Args,
    Call,
    Identity,
    JsonObject,
    Limit,
    ModuleWork,
    Row,
    iso_time,
)


class Month(Args):
    month: Annotated[str, Field(pattern=r"^\d{4}-\d\d$")] | None = None
    """Such as 2027-01, in UTC. The default is this month."""


def month_of(time: int) -> str:
    return iso_time(time)[:7]


def record(work: ModuleWork, account: str, model: str, purpose: str, tokens: Tokens) -> None:
    work.db.later(
        """INSERT INTO provider_usage VALUES (?1, ?2, ?3, ?4, ?5, 1, ?6, ?7, ?8) ON CONFLICT
           DO UPDATE SET requests = requests + 1, input = input + ?6, output = output + ?7,
           cached = cached + ?8""",
        *(account, month_of(work.now), work.chain.person, work.scrubber.text(model), purpose),
        *(tokens.input, tokens.output, tokens.cached),
    )
    counts = {"input": tokens.input, "output": tokens.output, "cached": tokens.cached}
    work.emit("model.used", f"providers/accounts/{account}", model=model, **counts)


async def this_month(call: Call, account: str) -> int:
    total = "SELECT total(input + output) FROM provider_usage WHERE account = ? AND month = ?"
    return int((await call.db.rows(total, account, month_of(call.now)))[0][0])


async def spent_on(call: Call, purpose: str) -> dict[str, int]:
    (row,) = await call.db.rows(
        """SELECT total(input) AS input_tokens, total(output) AS output_tokens,
           total(cached) AS cached_tokens FROM provider_usage WHERE purpose = ?""",
        purpose,
    )
    return {name: int(count) for name, count in dict(row).items()}


async def check(call: Call, account: Row, purpose: str, budget: int | None) -> None:
    monthly = account["monthly_tokens"]
    if monthly and await this_month(call, account["id"]) >= monthly:
        raise Limit(
            f"The account {account['name']} has used its budget of {monthly:,} tokens this month."
            " Raise it under Models."
        )
    if budget:
        spent = await spent_on(call, purpose)
        if spent["input_tokens"] + spent["output_tokens"] >= budget:
            raise Limit(f"This chat has used its budget of {budget:,} tokens.")


async def lines(
    call: Call, account: str, month: str | None, person: str | None
) -> list[JsonObject]:
    rows = await call.db.rows(
        """SELECT person, model, sum(requests) AS requests, sum(input) AS input_tokens,
           sum(output) AS output_tokens, sum(cached) AS cached_tokens FROM provider_usage
           WHERE account = ? AND month = ? AND person = coalesce(?, person)
           GROUP BY person, model ORDER BY input_tokens DESC""",
        *(account, month or month_of(call.now), person),
    )
    people = call.use(Identity).principals
    return [{**dict(row), "person": people[row["person"]].name} for row in rows]
