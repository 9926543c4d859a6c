"""Strategies that damage good input, and that cut it into the pieces a network might give."""

from itertools import pairwise

from hypothesis import strategies as st

any_text = st.text(st.characters(exclude_categories=()), max_size=8)  # With half characters.
_ODD = (None, True, -1, 0, 2**64, 1.5, float("inf"), "", "\ud83d", "00", "AAAA", [], [[]], {})
any_json = st.sampled_from((*_ODD, {"a": {}}, [1], ["a"])) | any_text


@st.composite
def edited(draw, good, marks=()):
    """Text or bytes with a few stretches replaced, by anything or by one of `marks`."""
    filling = st.binary(max_size=4) if isinstance(good, bytes) else any_text
    for _ in range(draw(st.integers(1, 3))):
        start = draw(st.integers(0, len(good)))
        put = draw(filling | st.sampled_from(marks) if marks else filling)
        good = good[:start] + put + good[start + draw(st.sampled_from([0, 1, 1, 2, 9])) :]
    return good


def _places(value, path=()):
    yield path
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield from _places(value[key], (*path, key))


def _put(value, path, part):
    if not path:
        return part
    changed = value.copy()
    changed[path[0]] = _put(value[path[0]], path[1:], part)
    return changed


def spoiled(good):
    """A JSON value with any other in the place of one of its parts."""
    return st.builds(_put, st.just(good), st.sampled_from(list(_places(good))), any_json)


def pieces(whole):
    def cut(places):
        return [whole[start:end] for start, end in pairwise(sorted({0, *places, len(whole)}))]

    anywhere = st.sets(st.integers(0, len(whole)), max_size=12)
    return (anywhere | st.just(range(len(whole)))).map(cut)
