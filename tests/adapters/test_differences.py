import difflib
import random

from vyre_adapters import differences


def sides(lines):
    """What a patch of one whole hunk says that the text was, and is."""
    return [[line[1:] for line in lines if line[0] in marks] for marks in (" -", " +")]


def test_an_ordinary_change_reads_as_any_unified_diff_does():
    chance = random.Random(1)
    for _ in range(500):
        before = [str(chance.randrange(40)) for _ in range(chance.randrange(60))]
        after = list(before)
        for _ in range(chance.randrange(4)):
            start = chance.randint(0, len(after))
            after[start : start + chance.randrange(3)] = ["new"] * chance.randrange(3)
        expected = "\n".join(difflib.unified_diff(before, after, "a.md", "a.md", lineterm=""))
        assert differences.patch(before, after, "a.md") == expected


def test_two_edits_far_apart_in_a_long_text_stay_small():
    before = [f"line {number}" for number in range(20_000)]
    after = ["first", *before[1:-1], "last"]
    assert len(differences.hunks(before, after)) == 12


def test_a_costly_comparison_gives_up_on_matching_and_still_tells_all():
    before = [f"line {number}" for number in range(20_000)]
    after = [line if number % 2 else f"{line}!" for number, line in enumerate(before)]
    lines = differences.hunks(before, after)
    assert sides(lines) == [before, after]
    assert sum(line[0] == " " for line in lines) < 100  # Of the 10,000 that could be matched.
