"""Checks arguments against a JSON Schema that somebody else wrote. It fetches nothing."""

from collections.abc import Callable

from vyre_kernel.contract import Invalid, JsonObject
from vyre_modules.connections.schema_cost import SchemaCost

_BACKTRACKS = 10_000


class Validator:
    def __init__(self, schema: JsonObject, *, look_ahead: bool = False) -> None:
        """Raises `ValueError` for an unusable schema. Without `look_ahead`, matching is linear."""
        import jsonschema_rs

        self._cost = SchemaCost(schema)
        backtracking = jsonschema_rs.FancyRegexOptions(backtrack_limit=_BACKTRACKS)
        patterns = backtracking if look_ahead else jsonschema_rs.RegexOptions()
        try:
            self._compiled = jsonschema_rs.validator_for(
                schema, offline=True, pattern_options=patterns, mask="the value"
            )
        except jsonschema_rs.ReferencingError as error:
            raise ValueError(str(error)) from None

    def check(
        self, arguments: JsonObject, excused: Callable[[object], bool] = lambda value: False
    ) -> None:
        self._cost.check(arguments)
        for fault in self._compiled.iter_errors(arguments):
            if not excused(fault.instance):
                place = ".".join(map(str, fault.instance_path)) or "arguments"
                raise Invalid(f"{place}: {fault.message[:300]}")
