from itertools import product
from random import Random

import cel
import pytest

from vyre_kernel.errors import Invalid, TooLarge
from vyre_kernel.flows.costs import Allowance
from vyre_kernel.flows.expressions import expression
from vyre_kernel.values import from_json, to_json


@pytest.mark.parametrize(
    ("source", "value"),
    [
        ("order.total > 100", True),
        ("order.lines.filter(l, l > 1).map(l, l * 2)", [4, 6]),
        ("has(order.note) ? order.note : 'none'", "none"),
        ("timestamp('2030-01-01T00:00:00Z') + duration('1h')", "2030-01-01T01:00:00Z"),
        ("'.map(a, .map(b, .map(c, ' + \"it's\"", ".map(a, .map(b, .map(c, it's"),
    ],
)
def test_an_expression_gives_json(source, value):
    assert expression(source).value({"order": {"total": 100.5, "lines": [1, 2, 3]}}) == value


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("1 +", "not valid CEL"),
        ("'a'.shout()", "no function shout"),
        ("1" + " + 1" * 300, "at most 1,000 characters"),
        ("a.all(x, a.all(y, a.all(z, true)))", "nested 2 deep"),
        ("a.all(x, ')' == '' || a.all(y, a.all(z, true)))", "nested 2 deep"),
        ("a.all(x, a. // one\n all(y, a.all( // two\n z, true)))", "nested 2 deep"),
        ("a.all((x), a.all((y), a.all((z), true)))", "a plain name"),
        ("a.exists(.x, true)", "a plain name"),
        ("a.map(x, x + x).map(x, x + x).map(x, x + x)", "2 of them `map`"),
    ],
)
def test_a_bad_or_costly_expression_is_refused_when_read(source, words):
    with pytest.raises(Invalid, match=words):
        expression(source)


@pytest.mark.parametrize(
    "source", ["a.all(x, a.all(y, x == y))", "a.map(x, a)", "a.map // each\n (x, a)"]
)
def test_a_loop_over_too_much_is_refused_before_it_runs(source):
    with pytest.raises(TooLarge, match="5,000 items"):
        expression(source).value({"a": list(range(5000))})


@pytest.mark.parametrize("source", ["1", "'true'", "null", "a.missing", "1 / 0 > 0", "1.0 / 0.0"])
def test_a_condition_that_is_not_a_boolean_is_an_error_and_never_false(source):
    with pytest.raises(Invalid):
        expression(source).holds({"a": {}})


def test_a_loops_own_variable_is_not_asked_for():
    assert expression("a.exists(x, type(x) == string && x == b)").variables == {"a", "b"}


@pytest.mark.parametrize(
    "source",
    [
        "a.filter(x, x.n > 1).map(x, {'n': [x.n, x.note], 'text': 'a, b)'})",
        "a.map(x, x.n > 1, x.n * 2) + a.map(x, x.note) + [].filter(x, x)",
        "a . map ( x , // It's, a (comment\n a.filter(y, y.n < x.n).size() )",
        "a.exists(x, a.filter(y, y.n == x.n).size() == 1)",
        "a.filter(x, x.missing).size() > 0 || a.map(x, x.n) == [1, 2, 3]",
        "{'b': 1, 'a': 2}.filter(key, key != 'b')",
        "a.map(x, double(x.n))[0] / 2.0",
        "a.map(x, uint(x.n))[0] + 1u",
        "a.map(x, type(x.n))[0] == int",
        "[int, string].filter(x, type(1) == x)[0] == int",
        "[1u, 2u].filter(x, x > 1u)[0] + 0x1u",
        "a.map(x, {x.n: b'a'})[1][2] == b'a'",
        "string(a.map(x, timestamp('2030-01-01T00:00:00+02:00'))[0] + a.map(x, duration('1h'))[0])",
        "a.map(x, [x.n].map(x, x + 1))",
    ],
)
def test_gathering_through_python_changes_no_result(source):
    given = {"a": [{"n": number, "note": None} for number in (1, 2, 3)]}
    assert expression(source).value(given) == from_json(to_json(cel.evaluate(source, given)))


@pytest.mark.parametrize("source", ["a.filter(x, x)", "a.map(x, 1 / x)", "a[0].map(x, x)"])
def test_a_loop_that_fails_gives_no_part_of_its_list(source):
    with pytest.raises(Invalid):
        expression(source).value({"a": [1, 0, 1]})


def test_a_long_list_is_not_refused_as_if_it_cost_its_square():
    records = [{"id": number, "values": {"name": "Client"}} for number in range(5000)]
    found = expression("a.filter(x, type(x.id) == int && x.id > 0).map(x, x.id)").value(
        {"a": records}
    )
    assert found == list(range(1, 5000))


@pytest.mark.parametrize(
    ("source", "given"),
    [
        (f"a.map(x, '{'x' * 900}')", [0] * 200_000),
        (f"a.map(x, [{'x,' * 99}x]).map(y, [{'y,' * 99}y])", ["x" * 900_000]),
    ],
    ids=["a long text for each item", "copies of copies"],
)
def test_a_map_that_would_fill_the_memory_is_refused(source, given):
    with pytest.raises(TooLarge, match="hold 2,000,000"):
        expression(source).value({"a": given})


ROWS = [
    {"n": 1, "size": 7, "#": 2, "in": [{"k": 1, "z": 0}], "of": {"k": "a", "z": 0}},
    {"n": 2, "size": 8, "#": 0, "in": [], "of": {"z": 1}},
    {"n": 3, "in": [{"k": 2, "z": 0}, {"k": 3, "z": 0}], "of": {"k": "c", "z": 2}, "more": None},
]
LISTS = ["a", "o.rows", " o . rows ", "o['rows']", "(a)", "x", "mixed", "lists", "o.none", "n.x"]
TESTS = [
    *("true", "x.n > 1", "has(x.of.k)", "has(x.more)", "x.of.k == 'a'", "x == a[0]", "x in a"),
    *("size(x) > 4", "x.size() > 1", "x.size // A comment\n () > 1", "x.of.size() == 2"),
    *("x['in'].exists(x, x.k > 1)", "x.of.all(y, y != 'k')", "a.exists(y, y.n > x.n)"),
    *("x.n == o.rows[1].n", "'more' in x", "x.?more.hasValue()", "x.n < size(a)", "x != 'rows'"),
]
USES = [
    *("L.filter(x, T)", "L.filter(x, T).filter(a, a.n < 3)", "L.filter(x, T).map(y, y.of)"),
    *("size(L.filter(x, T))", "L.filter(x, T).size()", "L.filter(x, T)[0]", "L.map(x, T)"),
    *("L.map(x, T, x)", "L.all(x, T)", "L.exists_one(x, T)", "L.filter(x, T) + a", "size(L)"),
    *("L.filter(x, T) == a", "[L.filter(x, T)]", "size(L + a) > 0 ? L.filter(x, T) : n"),
]


def test_leaving_out_what_is_not_read_changes_no_result_and_no_input():
    given = {"a": ROWS, "o": {"rows": ROWS, "n": 1}, "n": 5, "x": {"n": 9}}
    given |= {"mixed": [1, ROWS[0], [ROWS[1]], None], "lists": [ROWS, ROWS[:1]]}
    before, compared = to_json(given), 0
    for use, items, test in Random(9).sample(list(product(USES, LISTS, TESTS)), 1000):
        source = use.replace("L", items).replace("T", test)
        try:
            found = expression(source).value(given)
        except Invalid as refusal:
            found = refusal
        try:
            wanted = from_json(to_json(cel.evaluate(source, given)))
        except Exception:
            assert isinstance(found, Invalid), source
            continue
        if not (isinstance(found, Invalid) and "there is no function" in str(found)):
            assert found == wanted, source
            compared += 1
    assert compared > 400
    assert to_json(given) == before


def test_a_filter_does_not_pay_for_the_fields_that_it_only_passes_on():
    rows = [{"n": number, "rest": list(range(100))} for number in range(1000)]
    allowance = Allowance()
    assert expression("a.filter(x, x.n < 2)").value({"a": rows}, allowance) == rows[:2]
    assert Allowance().work - allowance.work < 200 * len(rows)
