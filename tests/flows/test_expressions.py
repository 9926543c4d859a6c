import pytest

from vyre_kernel.errors import Invalid, TooLarge
from vyre_kernel.flows.expressions import expression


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
        ("a.map(x, x + x).map(x, x + x).map(x, x + x)", "2 of them `map`"),
    ],
)
def test_a_bad_or_costly_expression_is_refused_when_read(source, words):
    with pytest.raises(Invalid, match=words):
        expression(source)


@pytest.mark.parametrize("source", ["a.all(x, a.all(y, x == y))", "a.map(x, a)"])
def test_a_loop_over_too_much_is_refused_before_it_runs(source):
    with pytest.raises(TooLarge, match="5,000 items"):
        expression(source).value({"a": list(range(5000))})


@pytest.mark.parametrize("source", ["1", "'true'", "null", "a.missing", "1 / 0 > 0", "1.0 / 0.0"])
def test_a_condition_that_is_not_a_boolean_is_an_error_and_never_false(source):
    with pytest.raises(Invalid):
        expression(source).holds({"a": {}})


def test_a_loops_own_variable_is_not_asked_for():
    assert expression("a.exists(x, type(x) == string && x == b)").variables == {"a", "b"}
