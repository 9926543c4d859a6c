"""Jinja in its sandbox. Values stay text, numbers are exact, and what is missing is collected."""

import re
from collections.abc import Callable, Iterable
from datetime import datetime
from decimal import ROUND_HALF_UP, Decimal
from io import BytesIO
from typing import Any, NoReturn

from jinja2 import ChainableUndefined, TemplateError, TemplateSyntaxError, Undefined
from jinja2.runtime import Context
from jinja2.sandbox import ImmutableSandboxedEnvironment
from markupsafe import Markup, escape

from vyre_adapters.typesetting import packages
from vyre_adapters.typesetting.jobs import FILLED_CHARACTERS, STEPS, Excess, Fault

PRINTED = re.compile("\ue002([0-9]+)\ue003")  # In Markdown, where a value goes after parsing.
_TAG = re.compile(r"\{\{[^{}]*\}\}|\{%[^{}]*%\}")
_QUOTES = str.maketrans("\u201c\u201d\u201e\u00ab\u00bb\u2018\u2019\u201a", '"""""\'\'\'')
_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\ufffe\uffff]")
_TOO_LONG = f"The template gives more than the limit of {FILLED_CHARACTERS:,} characters."


class _Fields(dict[str, Any]):
    """A record, or any other object, which knows what the template calls it."""

    path = ""

    def __str__(self) -> str:
        if "$title" not in self:
            raise Fault(f"template: {self.path} has fields. Name one, as in {self.path}.name.")
        return str(self["$title"])


class _Sealed:
    def __init__(self, mark: str, path: str) -> None:
        self._mark, self._path = mark, path

    def _refuse(self, *other: object) -> NoReturn:
        raise Fault(f"template: {self._path} is sealed, so it can only be put in as it is.")

    __str__ = __repr__ = __len__ = __getitem__ = __eq__ = __lt__ = __gt__ = _refuse

    def __bool__(self) -> bool:
        return True


def _exact(value: Any) -> Any:
    return Decimal(str(value)) if isinstance(value, float) else value


def _shaped(value: Any, path: str) -> Any:
    if isinstance(value, list):
        return [_shaped(item, f"{path}[{index}]") for index, item in enumerate(value)]
    if not isinstance(value, dict):
        return _exact(value)
    if "$decimal" in value:
        return Decimal(value["$decimal"])
    if "$mark" in value:
        return _Sealed(value["$mark"], path)
    given = (name for name in value if value[name] is not None)
    fields = _Fields({name: _shaped(value[name], f"{path}.{name}".lstrip(".")) for name in given})
    fields.path = path
    return fields


def _money(value: Any, thousands: str = ",", point: str = ".", places: int = 2) -> str:
    rounded = Decimal(str(value)).quantize(Decimal(10) ** -places, ROUND_HALF_UP)
    return f"{rounded:,f}".translate({ord(","): thousands, ord("."): point})


def _date(value: Any, pattern: str = "%-d %B %Y") -> str:
    return datetime.fromisoformat(value).strftime(pattern)


def _unless_missing(function: Callable[..., str]) -> Callable[..., Any]:
    def apply(value: Any, *arguments: Any, **named: Any) -> Any:
        return value if isinstance(value, Undefined) else function(value, *arguments, **named)

    return apply


def _collecting(missing: dict[str, None]) -> type[Undefined]:
    """A missing value may be tested, or given a default. Any other use is noted."""

    def noting(result: Any) -> Any:
        def use(self: Undefined, *other: object) -> Any:
            if self._undefined_name:  # The empty side of `a if b` has no name.
                missing[self._undefined_name] = None
            return result

        return use

    class Missing(ChainableUndefined):
        __str__ = __html__ = noting("")
        __iter__ = noting(iter(()))
        __lt__ = __le__ = __gt__ = __ge__ = noting(False)
        __len__ = __int__ = __round__ = __neg__ = noting(0)
        __float__ = noting(0.0)
        __add__ = __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = noting(1)
        __truediv__ = __rtruediv__ = noting(1)

    return Missing


class Filler(ImmutableSandboxedEnvironment):
    intercepted_binops = frozenset({"+", "-", "*", "/", "//", "%", "**"})

    def __init__(self, data: dict[str, Any], *, in_xml: bool) -> None:
        self.missing: dict[str, None] = {}
        self.marks: set[str] = set()
        self.printed: list[str] = []
        self._data, self._in_xml, self._steps, self._characters = _shaped(data, ""), in_xml, 0, 0
        super().__init__(
            undefined=_collecting(self.missing),
            finalize=self._print,
            autoescape=in_xml,
            optimized=False,
            trim_blocks=not in_xml,
            lstrip_blocks=not in_xml,
        )
        self.globals = {"range": self._range, "namespace": self.globals["namespace"]}
        self.filters |= {"money": _unless_missing(_money), "date": _unless_missing(_date)}
        del self.filters["safe"]

    def fill(self, template: bytes | str) -> bytes | str:
        try:
            if isinstance(template, str):
                return self._fill_text(template)
            return self._fill_word(template)
        except TemplateSyntaxError as fault:
            near = "".join(getattr(fault, "docx_context", ())).strip()[:200]
            place = f"near “{near}”" if self._in_xml else f"in line {fault.lineno}"
            raise Fault(f"template: {fault.message} ({place})") from None
        except RecursionError:
            raise Excess("The template nests or calls itself past the limit.") from None
        except (TemplateError, TypeError, ValueError, ArithmeticError) as fault:
            if self.missing:
                return ""
            cause = "a sum does not work out" if isinstance(fault, ArithmeticError) else fault
            raise Fault(f"template: {str(cause)[:300]}") from None

    def _fill_text(self, template: str) -> str:
        parts, size = [], 0
        for part in self.from_string(template).generate(self._data):
            if (size := size + len(part)) > FILLED_CHARACTERS:
                raise Excess(_TOO_LONG)
            parts.append(part)
        return "".join(parts)

    def _fill_word(self, template: bytes) -> bytes:
        from docxtpl import DocxTemplate

        document, filled = DocxTemplate(packages.checked(template)), BytesIO()
        document.render(self._data, self, autoescape=True)
        document.save(filled)
        return filled.getvalue()

    def preprocess(self, source: str, name: str | None = None, filename: str | None = None) -> str:
        """Undoes what a word processor does to the inside of a tag."""

        def plain(tag: re.Match[str]) -> str:
            text = tag[0].replace("&amp;", "&") if self._in_xml else tag[0]
            return text if not self._in_xml and '"' in text else text.translate(_QUOTES)

        return _TAG.sub(plain, source)

    def _print(self, value: Any) -> str:
        if isinstance(value, _Sealed):
            self.marks.add(value._mark)
            return value._mark
        if isinstance(value, Markup) and self._in_xml:
            return value  # What a macro gave, whose own values have been through here.
        if isinstance(value, bool):
            value = "Yes" if value else "No"
        elif isinstance(value, list):
            value = ", ".join(map(str, value))
        text = _CONTROLS.sub("", f"{value:f}" if isinstance(value, Decimal) else str(value))
        self._characters += len(text)
        if self._characters > FILLED_CHARACTERS:
            raise Excess(_TOO_LONG)
        if self._in_xml:
            return Markup(str(escape(text)).replace("_", "&#95;"))  # docxtpl rewrites "{_{".
        if not text:
            return ""
        self.printed.append(resolved(text, self.printed))
        return f"\ue002{len(self.printed) - 1}\ue003"

    def _range(self, *bounds: int) -> Iterable[int]:
        self._steps += len(steps := range(*bounds))
        if self._steps > STEPS:
            raise Excess(f"The template loops more than the limit of {STEPS:,} times.")
        return steps

    def getattr(self, obj: Any, attribute: str) -> Any:
        if isinstance(obj, _Fields):  # Or a field named `items` would be the dictionary's method.
            return obj.get(attribute, self.undefined(name=f"{obj.path}.{attribute}"))
        return super().getattr(obj, attribute)

    def getitem(self, obj: Any, argument: Any) -> Any:
        if isinstance(obj, _Fields):
            return self.getattr(obj, argument)
        return super().getitem(obj, argument)

    def unsafe_undefined(self, obj: Any, attribute: str) -> NoReturn:
        raise Fault(f"template: {attribute} is not available to a template.")

    def call_binop(self, context: Context, operator: str, left: Any, right: Any) -> Any:
        if operator == "*" and (isinstance(left, str | list) or isinstance(right, str | list)):
            raise Fault("template: only numbers can be multiplied. Use `| float` on text.")
        return _exact(super().call_binop(context, operator, _exact(left), _exact(right)))


def resolved(text: str, printed: list[str]) -> str:
    def value(mark: re.Match[str]) -> str:
        return printed[int(mark[1])] if int(mark[1]) < len(printed) else mark[0]

    return PRINTED.sub(value, text)
