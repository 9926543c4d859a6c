"""Typer loads pydantic to convert every parameter, even text and absent ones, which would double
the time of `vyre call`. This has it do so only for a value that needs converting.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import typer.core
from typer._coercion import RuntimeParam, TypeDescriptor, build_runtime_param

if TYPE_CHECKING:
    from typer._click import Context
    from typer.core import _TyperParameter


@dataclass(frozen=True)
class _OnDemand(RuntimeParam):
    described: TypeDescriptor

    def _coerce_value(self, value: object, param: "_TyperParameter", ctx: "Context") -> object:
        info = self.parameter_info
        checks = {info.parser, info.pattern, info.min_length, info.max_length}
        if self.described.validation_annotation in (str, str | None) and checks == {None}:
            return value
        return build_runtime_param(self.described).coerce(value, param, ctx)


def defer() -> None:
    vars(typer.core)["build_runtime_param"] = lambda described: _OnDemand(
        described.parameter_info, described.annotation, described
    )
