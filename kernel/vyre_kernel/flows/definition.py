"""What a Flow may say. `docs/flows.md` explains it, and its JSON Schema is made from these."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from typing import Annotated, Any, Literal, Self
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, Discriminator, Field, Tag, model_validator

from vyre_kernel import limits
from vyre_kernel.errors import Invalid
from vyre_kernel.shapes import Args
from vyre_kernel.values import JsonObject
from vyre_kernel.vault import SECRET_NAME

RETRIES = 3
_UNITS = {"s": limits.SECOND, "m": limits.MINUTE, "h": limits.HOUR, "d": limits.DAY}
_LONGEST = 3650 * limits.DAY


def milliseconds(duration: object) -> int:
    if not isinstance(duration, str) or not re.fullmatch(r"( *\d{1,9} *[smhd])+ *", duration):
        raise Invalid("Give a duration such as 30s, 5m, 1h30m or 2d.")
    total = sum(int(count) * _UNITS[unit] for count, unit in re.findall(r"(\d+) *(\w)", duration))
    if total > _LONGEST:
        raise Invalid("A duration is at most 3650d.")
    return total


def moment(time: object) -> int:
    with suppress(ValueError):
        if isinstance(time, str) and (found := datetime.fromisoformat(time)).tzinfo:
            return int(found.timestamp() * 1000)
    raise Invalid("Give a time with its offset, such as 2030-01-31T09:00:00+01:00.")


def _duration(text: str) -> str:
    try:
        milliseconds(text)
    except Invalid as error:
        raise ValueError(str(error)) from None
    return text


Name = Annotated[str, Field(pattern=r"^[a-z][a-z0-9_]{0,39}$")]
FlowName = Annotated[str, Field(pattern=r"^[a-z][a-z0-9_-]{0,63}$")]
Duration = Annotated[str, AfterValidator(_duration)]
Words = Annotated[str, Field(max_length=2000)]


class BaseStep(Args):
    id: Name | None = None
    """Later steps read its result as `steps.ID`."""
    name: Words | None = None
    """What it does, for people."""
    on_failure: "list[Step] | None" = None
    """Steps to take if it fails, which can read `error`. The run then goes on."""


class Call(BaseStep):
    call: str
    """The tool to call. If it is held, the run waits for the outcome."""
    arguments: JsonObject = Field({}, alias="with")
    timeout: Duration | None = None
    retries: Annotated[int, Field(ge=0, le=10)] = RETRIES
    """How often to try again after an error that left nothing done and may pass."""


class If(BaseStep):
    condition: str = Field(alias="if")
    then: "list[Step]"
    otherwise: "list[Step]" = Field([], alias="else")


class ForEach(BaseStep):
    for_each: str
    """An expression that gives a list."""
    variable: Name = Field("item", alias="as")
    at_once: Annotated[int, Field(ge=1, le=100)] = 1
    steps: "list[Step]"


class Parallel(BaseStep):
    parallel: "Annotated[list[list[Step]], Field(max_length=20)]"


class Wait(BaseStep):
    wait: str
    """A duration, such as 30s, 5m, 1h30m or 2d."""


class WaitUntil(BaseStep):
    wait_until: str
    """A time with its offset, such as 2030-01-31T09:00:00+01:00."""


class WaitFor(BaseStep):
    wait_for: str
    """A type of event."""
    resource: str | None = None
    """Only an event about this resource, or one under it."""
    where: JsonObject = {}
    """Only an event whose data has these values."""
    timeout: Duration | None = None


class Ask(BaseStep):
    ask: JsonObject
    timeout: Duration | None = None


class Task(BaseStep):
    task: JsonObject
    timeout: Duration | None = None


class Run(BaseStep):
    run: FlowName
    """Another Flow, as it is when this one is turned on. The result is its `output`."""
    arguments: JsonObject = Field({}, alias="with")


class Value(BaseStep):
    value: Any


class Fail(BaseStep):
    fail: Words


KINDS = (
    *("call", "if", "for_each", "parallel", "wait", "wait_until", "wait_for", "ask", "task"),
    *("run", "value", "fail"),
)


def _kind(step: object) -> str | None:
    fields = type(step).model_fields if isinstance(step, BaseStep) else {}
    keys = step if isinstance(step, dict) else [f.alias or name for name, f in fields.items()]
    named = [kind for kind in KINDS if kind in keys]
    return f"<{named[0]}>" if len(named) == 1 else None


Step = Annotated[
    Annotated[Call, Tag("<call>")]
    | Annotated[If, Tag("<if>")]
    | Annotated[ForEach, Tag("<for_each>")]
    | Annotated[Parallel, Tag("<parallel>")]
    | Annotated[Wait, Tag("<wait>")]
    | Annotated[WaitUntil, Tag("<wait_until>")]
    | Annotated[WaitFor, Tag("<wait_for>")]
    | Annotated[Ask, Tag("<ask>")]
    | Annotated[Task, Tag("<task>")]
    | Annotated[Run, Tag("<run>")]
    | Annotated[Value, Tag("<value>")]
    | Annotated[Fail, Tag("<fail>")],
    Discriminator(
        _kind,
        custom_error_type="step",
        custom_error_message=f"a step has exactly one of: {', '.join(KINDS)}",
    ),
]


class Webhook(Args):
    secret: Annotated[str, Field(pattern=f"^{SECRET_NAME}$")]
    """The name in the vault of the secret that the sender signs with."""
    style: Literal["standard", "github", "stripe"] = "standard"
    """How the sender signs."""


class Trigger(Args):
    """At most one of `cron`, `event` and `webhook`. Any Flow can also be started by hand."""

    cron: str | None = None
    zone: str | None = None
    """The time zone of `cron`, such as Europe/Berlin."""
    catch_up: Literal["latest", "all", "none"] = "latest"
    """Which of the times that passed while Vyre was stopped still get a run."""
    event: str | None = None
    webhook: Webhook | None = None
    when: str | None = None
    """A condition on `input`, for an event or a webhook."""

    @model_validator(mode="after")
    def _whole(self) -> Self:
        if sum(one is not None for one in (self.cron, self.event, self.webhook)) > 1:
            raise ValueError("give only one of cron, event and webhook")
        if (self.cron is None) != (self.zone is None):
            raise ValueError("cron and zone go together, as in zone: Europe/Berlin")
        if self.when is not None and not (self.event or self.webhook):
            raise ValueError("when goes with event or webhook")
        if self.cron is not None and self.next_after(0) is None:
            raise ValueError("cron: that time never comes")
        return self

    def next_after(self, time: int) -> int | None:
        return next(self.times_after(time), None)

    def times_after(self, time: int) -> Iterator[int]:
        """When the clocks change, a daily time that is skipped or repeated still comes once."""
        from cronsim import CronSim, CronSimError

        try:
            start = datetime.fromtimestamp(time // 1000, UTC).astimezone(ZoneInfo(self.zone or ""))
        except (KeyError, ValueError, OSError):
            raise ValueError("zone: give a name such as Europe/Berlin or UTC") from None
        try:
            if len((self.cron or "").split()) != 5:
                raise CronSimError("give five fields: minute hour day month weekday")
            times = (int(found.timestamp()) * 1000 for found in CronSim(self.cron or "", start))
            yield from (found for found in times if found > time)
        except CronSimError as error:
            raise ValueError(f"cron: {error}") from None


class Definition(Args):
    name: FlowName
    description: Words = ""
    trigger: Trigger = Field(default_factory=Trigger)
    inputs: dict[Name, Words] = {}
    """What whoever starts it by hand, or from another Flow, must give. Each with a description."""
    steps: Annotated[list[Step], Field(min_length=1)]
    output: Any = None


class Plan(Args):
    """A definition, with the other Flows that it runs."""

    text: str
    definition: Definition
    flows: "dict[str, Plan]" = {}

    def texts(self) -> JsonObject:
        return {"text": self.text, "flows": {n: plan.texts() for n, plan in self.flows.items()}}
