"""A secret that arrives in pieces is scrubbed as one that arrives whole."""

from itertools import pairwise

from hypothesis import given
from hypothesis import strategies as st

from vyre_kernel.scrub import Scrubber

SECRET = "sk-live-sk-live-42é"
TEXTS = st.lists(st.sampled_from([SECRET, "sk-", "sk-live-", "s", " and ", "é", "\n"])).map("".join)


def scrubber():
    made = Scrubber()
    made.learn([("shop", SECRET)])
    return made


def cut(text, places):
    places = sorted({0, len(text), *(place % (len(text) + 1) for place in places)})
    return [text[start:end] for start, end in pairwise(places)]


@given(TEXTS, st.lists(st.integers(0, 500)))
def test_no_way_of_cutting_text_lets_a_secret_through_or_loses_a_letter(text, places):
    known, passed, rest = scrubber(), "", ""
    for piece in cut(text, places):
        safe, rest = known.split(rest + piece)
        passed += safe
    assert passed + rest == text.replace(SECRET, "{{vault:shop}}")


def test_text_that_begins_no_secret_is_not_kept_waiting():
    assert scrubber().split("Hello. ") == ("Hello. ", "")
    assert scrubber().split("Use sk-li") == ("Use ", "sk-li")
