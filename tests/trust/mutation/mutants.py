"""Finds each check in the source that decides, holds and logs, and puts a switch on it.

A mutant is the source with one of these taken out:

- an `if` that raises, returns or skips; in the files that only decide, any `if`
- an `if` that asks a checking function for leave
- where grants and holds are judged, either side of an `a if b else c`, and a comprehension's filter
- one operand of a condition, one part of a compared tuple, or one link of a chained comparison
- a bare call of a function that can raise
- a library's `require_...=True`
- one term of an SQL `WHERE`, other than a lone key or a position in a list
"""

import ast
import re
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parents[3]
_DECIDING = ("authorize", "visibility", "rules", "call")
_KERNEL = (
    *(*_DECIDING, "grants", "access"),
    *("holds", "asking", "approvals", "worker", "states", "passkeys", "egress", "log"),
)
FILES = (
    *(ROOT / f"kernel/vyre_kernel/{name}.py" for name in _KERNEL),
    *(ROOT / f"door/vyre_door/{name}.py" for name in ("door", "callers", "repeats", "streams")),
    *sorted((ROOT / "kernel/vyre_proof").glob("[a-z]*.py")),
)
_JUDGING = ("authorize", "grants", "holds", "worker")
_LIMITS = ROOT / "kernel/vyre_kernel/limits.py"
_EXITS = (ast.Raise, ast.Return, ast.Continue, ast.Break)
_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
_TERM = re.compile(
    r"(?:(?<=WHERE )|(?<=AND ))"
    r"(?:\{[\w.]+\}|[\w.]+ (?:[<>!]?=|[<>]) (?:\?|'\w+')|\w+ IS NULL"
    r"|\w+ (?:NOT )?IN \((?:\{[^}]*\}|[^()]*)\)|\? IN \(SELECT [^()]*\(\w+\)\))"
)
_POSITION = re.compile(r"(seq|size|number) ")
_STANDING = re.compile(r"(state|expires|revoked) ")


class Mutant(NamedTuple):
    name: str  # It has no line number, so that it outlives an edit nearby.
    line: int


def _calls(node):
    found = [one.func for one in ast.walk(node) if isinstance(one, ast.Call)]
    return {getattr(one, "attr", None) or getattr(one, "id", "") for one in found}


@cache
def _checkers():
    """Names of the functions that raise or call one that does, and of those that say yes or no."""
    nodes = [node for path in (*FILES, _LIMITS) for node in ast.walk(ast.parse(path.read_text()))]
    functions = [node for node in nodes if isinstance(node, _FUNCTIONS)]
    raising = {f.name for f in functions if any(isinstance(n, ast.Raise) for n in ast.walk(f))}
    raising |= {name for f in functions for name in _calls(f) if name.startswith("verify")}
    raising |= {f.name for f in functions if _calls(f) & raising}
    return raising, {f.name for f in functions if getattr(f.returns, "id", "") == "bool"}


def _spelled_out(node):
    """A comparison of tuples, or a chain of comparisons, as the `and` or `or` that it is."""
    if not isinstance(node, ast.Compare):
        return node
    sides, (how, *more) = [node.left, *node.comparators], node.ops
    if more:
        pairs, hows, joint = pairwise(sides), node.ops, ast.And()
    elif all(isinstance(side, ast.Tuple) for side in sides) and isinstance(how, ast.Eq | ast.NotEq):
        pairs, hows = zip(*(side.elts for side in sides), strict=True), [how] * len(sides[0].elts)
        joint = ast.And() if isinstance(how, ast.Eq) else ast.Or()
    else:
        return node
    parts = [ast.Compare(a, [op], [b]) for (a, b), op in zip(pairs, hows, strict=True)]
    return ast.copy_location(ast.BoolOp(joint, [ast.copy_location(p, node) for p in parts]), node)


def _fill(template, **holes):
    class Filler(ast.NodeTransformer):
        def visit_Name(self, node):
            return holes.get(node.id, node)

    return Filler().visit(ast.parse(template).body[0])


class _Switches(ast.NodeTransformer):
    """Switched code asks `_off(n)` whether mutant n is chosen, and tells when it would differ."""

    def __init__(self, path, mutants):
        self.path, self.source, self.mutants, self.function = path, path.read_text(), mutants, ""

    def number(self, node, what):
        place = f"{self.path.stem}.{self.function}: {' '.join(what.split())}"
        alike = sum(one.name.partition(" #")[0] == place for one in self.mutants)
        self.mutants.append(Mutant(f"{place} #{alike + 1}" if alike else place, node.lineno))
        return len(self.mutants) - 1

    def fixed(self, node, value, label):
        number = self.number(node, f"{label} {ast.unparse(node)}")
        template = f"{value} if _off({number}) else _tell({number}, {value}, it)"
        return _fill(template, it=self.condition(node)).value

    def condition(self, node):
        node = _spelled_out(node)
        if isinstance(node, ast.UnaryOp):
            node.operand = self.condition(node.operand)
        elif isinstance(node, ast.BoolOp):
            neutral = isinstance(node.op, ast.And)
            # What binds a name cannot be left out, since the rest reads that name.
            node.values = [
                self.condition(one) if _binds(one) else self.fixed(one, neutral, "operand")
                for one in node.values
            ]
        return node

    def visit_FunctionDef(self, node):
        outer, self.function = self.function, node.name
        asks = node.name in _checkers()[1]
        self.generic_visit(node)
        for one in node.body:
            if asks and isinstance(one, ast.Return):
                one.value = self.condition(one.value)
        self.function = outer
        return node

    visit_AsyncFunctionDef = visit_FunctionDef

    def visit_If(self, node):
        leaves = isinstance(node.body[-1], _EXITS) or self.path.stem in _DECIDING
        asks, words = _calls(node.test) & _checkers()[1], ast.unparse(node.test)
        self.generic_visit(node)
        if self.function and (leaves or asks):
            number = self.number(node, f"if {words}")
            template = (
                f"_tell({number}, {not leaves}, it)"  # It is still worked out, as it may act.
            )
            node.test = _fill(template, it=self.condition(node.test)).value
        return node

    def visit_IfExp(self, node):
        words = ast.unparse(node.test)
        self.generic_visit(node)
        for label, value in (("always", True), ("never", False)):
            if self.function and self.path.stem in _JUDGING:
                number = self.number(node, f"{label} {words}")
                node.test = _fill(f"_tell({number}, {value}, it)", it=node.test).value
        return node

    def visit_comprehension(self, node):
        self.generic_visit(node)
        if self.function and self.path.stem in _JUDGING:
            node.ifs = [self.fixed(one, True, "filter") for one in node.ifs]
        return node

    def visit_Assign(self, node):
        self.generic_visit(node)
        value = _spelled_out(node.value)
        compares = any(isinstance(one, ast.Compare) for one in getattr(value, "values", ()))
        if isinstance(value, ast.BoolOp) and (compares or isinstance(value.op, ast.And)):
            node.value = self.condition(value)
        return node

    def visit_Expr(self, node):
        call = node.value.value if isinstance(node.value, ast.Await) else node.value
        if not isinstance(call, ast.Call):
            return node
        name = getattr(call.func, "attr", None) or getattr(call.func, "id", "")
        words = ast.unparse(call)[:90]
        self.generic_visit(node)
        if name not in _checkers()[0] or name in ("__init__", "wait"):
            return node
        if name == "_require":
            number = self.number(node, f"call {words}")
            held = self.condition(call.args[0])
            call.args[0] = _fill(f"_tell({number}, True, it)", it=held).value
            return node
        number = self.number(node, f"call {words}")
        return _fill(f"if not _off({number}):\n  with _Watch({number}): it", it=node.value)

    def visit_keyword(self, node):
        if (node.arg or "").startswith("require_"):
            number = self.number(node, node.arg)
            node.value = _fill(f"_tell({number}, False, it)", it=node.value).value
            return node
        return self.generic_visit(node)

    def visit_Constant(self, node):
        if not self.function or "WHERE " not in ast.unparse(node):
            return node
        text, switched = ast.get_source_segment(self.source, node), node
        terms = list(_TERM.finditer(text))
        for term in terms:
            if _STANDING.match(term[0]) or (len(terms) > 1 and not _POSITION.match(term[0])):
                number = self.number(node, f"sql {term[0]}")
                without = f"({text[: term.start()]}({term[0]} OR 1){text[term.end() :]})"
                template = f"it if _tell({number}, False, True) else {without}"
                switched = _fill(template, it=switched).value
        return switched

    visit_JoinedStr = visit_Constant


def _binds(node):
    return any(isinstance(one, ast.NamedExpr) for one in ast.walk(node))


def switched():
    """All mutants, in the order of their numbers, and each file's code with its switches."""
    mutants, code = [], {}
    for path in FILES:
        switches = _Switches(path, mutants)
        tree = ast.fix_missing_locations(switches.visit(ast.parse(switches.source)))
        code[str(path)] = compile(tree, path, "exec")
    return mutants, code
