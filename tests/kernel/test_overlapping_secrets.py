from vyre_kernel.scrub import Scrubber

TOKEN = "sk-live-0123456789abcdef"
ECHO = f"Authorization: Bearer {TOKEN}."


def scrubbed(*ranks):
    scrubber = Scrubber()
    scrubber.learn(*ranks)
    return scrubber.text(ECHO)


def test_a_value_that_overlaps_another_does_not_uncover_its_rest():
    both = [("token", TOKEN), ("bait", "Authorization: Bearer sk-")]
    assert scrubbed(both) == "{{vault:bait}}{{vault:token}}."


def test_a_personal_secret_tells_nothing_of_how_the_team_s_begins():
    right, wrong = ([("guess", f"Authorization: Bearer {letter}")] for letter in "sx")
    team = [("token", TOKEN)]
    assert (
        scrubbed(team, right) == scrubbed(team, wrong) == "Authorization: Bearer {{vault:token}}."
    )
