"""Typer loads pydantic to convert every parameter, even text and absent ones, which would double
the time of `vyre call`. This has it do so only for a value that needs converting.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Literal, get_args, get_origin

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
        declared = self.described.validation_annotation
        if declared in (str, str | None) and checks == {None}:
            return value
        if declared == list[str] and checks == {None} and isinstance(value, tuple | list):
            return list(value)
        if value is param.default and _is_ready(value, declared):
            return value
        return build_runtime_param(self.described).coerce(value, param, ctx)


def _is_ready(default: object, declared: object) -> bool:
    """Whether it already has the declared type, or is one of the declared choices."""
    if get_origin(declared) is Literal:
        return default in get_args(declared)
    return (declared is int and type(default) is int) or (declared is Path and default == Path())


def defer() -> None:
    vars(typer.core)["build_runtime_param"] = lambda described: _OnDemand(
        described.parameter_info, described.annotation, described
    )
