"""JSON from outside, read within limits."""

from vyre_kernel.contract import Invalid, JsonObject, TooLarge, VyreError, from_json, limits


def parse_untrusted(raw: bytes, most_values: int = limits.JSON_VALUES) -> object:
    """Parses JSON from outside, within the limits on nesting and on the number of values."""
    too_deep = f"The JSON is nested more than {limits.NESTING} levels deep."
    if len(raw) > 2 * most_values:
        refuse_many_values(raw, most_values)
    try:
        value = from_json(raw)
    except RecursionError:
        raise Invalid(too_deep) from None
    except ValueError as error:
        raise Invalid(f"The body is not valid JSON ({error}).") from None
    if len(raw) <= 2 * limits.NESTING:
        return value
    level, count = [value], 0
    for _ in range(limits.NESTING + 1):
        nests = [item for item in level if isinstance(item, dict | list)]
        if not nests:
            return value
        count += sum(map(len, nests))
        if count > most_values:
            raise _too_many(most_values)
        level = [
            item for nest in nests for item in (nest.values() if isinstance(nest, dict) else nest)
        ]
    raise Invalid(too_deep)


def object_in(raw: bytes, most_values: int = limits.JSON_VALUES) -> JsonObject:
    """The object in a service's reply, or an empty one if the reply is anything else."""
    try:
        value = parse_untrusted(raw, most_values)
    except VyreError:
        return {}
    return value if isinstance(value, dict) else {}


def refuse_many_values(raw: bytes, most: int) -> None:
    """Refuses JSON that surely holds more. Parsed, it can take thirty times its size in memory."""
    if max(raw.count(b","), raw.count(b"]") + raw.count(b"}")) <= most:
        return
    plain = raw.replace(b"\\\\", b"").replace(b'\\"', b"")
    commas = nests = in_text = 0
    for start in range(0, len(plain), limits.MIB):
        pieces = plain[start : start + limits.MIB].split(b'"')
        marks = b"".join(pieces[in_text::2])
        in_text = (in_text + len(pieces) - 1) % 2
        commas += marks.count(b",")
        nests += marks.count(b"]") + marks.count(b"}")
        if max(commas, nests) > most + 1:
            raise _too_many(most)


def _too_many(most: int) -> TooLarge:
    return TooLarge(f"The JSON holds more than {most:,} values.")
