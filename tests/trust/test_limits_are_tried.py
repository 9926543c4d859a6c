"""Ties the manual's limits to the tests, so that none is stated and forgotten."""

import re
from pathlib import Path

import pytest

from tests.trust.other_numbers import ELSEWHERE, NO_REFUSAL
from tests.trust.stated_limits import CASES

ROOT = Path(__file__).parents[2]
NUMBER = re.compile(r"(?<![\w.,])(?<!UTF-)\d+([.,]\d+)*|(?i:at most (two|three|four|five|six|ten))")


def limits_of(page):
    section = re.search(r"^#+ Limits\n(.*?)(?=^#+ |\Z)", page.read_text(), re.DOTALL | re.MULTILINE)
    return " ".join(section[1].split()) if section else ""


def unquoted(text, quotes):
    """Each number outside the quotes, with the words before it."""
    spans = [found.span() for quote in quotes for found in re.finditer(re.escape(quote), text)]
    return [
        text[max(number.start() - 30, 0) : number.end()]
        for number in NUMBER.finditer(text)
        if not any(start <= number.start() and number.end() <= end for start, end in spans)
    ]


@pytest.mark.parametrize("page", sorted(ROOT.glob("docs/*.md")), ids=lambda page: page.stem)
def test_no_stated_limit_is_forgotten(page):
    text = limits_of(page)
    quotes = [case.quote for case in CASES.get(page.stem, ())]
    quotes += [q for table in (ELSEWHERE, NO_REFUSAL) for q in table.get(page.stem, ())]
    assert [quote for quote in quotes if quote not in text] == [], "the page no longer says this"
    assert unquoted(text, quotes) == [], "add it to stated_limits.py, or else other_numbers.py"


def test_a_number_inside_a_quoted_one_does_not_pass_for_it():
    assert unquoted("5 files, 25 notes and 5,000 rows", ["5 files", "5"]) != []


def test_no_limit_is_left_to_a_test_that_is_gone():
    names = " ".join(
        f"{file} {re.findall(r'def (test_[^(]+)', file.read_text())}"
        for file in ROOT.glob("tests/**/test_*.py")
    )
    wanted = {name for tests in ELSEWHERE.values() for name in tests.values()}
    assert [name for name in wanted if name not in names] == []
