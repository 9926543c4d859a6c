import sys
import unicodedata

from vyre_modules.audit import tables
from vyre_proof import unseen


def test_no_hidden_character_passes_for_plain_text():
    everything = "".join(map(chr, range(sys.maxunicode + 1)))
    hidden = set("".join(unseen.runs().findall(everything)))
    steering = {"Cc", "Cf", "Cs", "Co", "Zl", "Zp", "Zs"}
    assert {one for one in everything if unicodedata.category(one) in steering} - hidden == {
        *" \t\n"
    }
    assert [one for one in hidden if unseen.replaced(one, lambda _: "")] == []


def test_words_in_any_script_stay_and_only_an_emojis_own_selector_does():
    assert unseen.spelled_out("née 東京 — ❤\ufe0f") == "née 東京 — ❤\ufe0f"
    assert unseen.spelled_out("❤\ufe0f\ufe0f a\ufe0f\t\n") == (
        "❤\ufe0f<U+FE0F> a<U+FE0F><U+0009><U+000A>"
    )


def test_a_report_does_not_show_a_name_with_a_filler_as_the_name_itself():
    assert "Owner<U+3164>" in tables.as_csv({"access": [{"name": "Owner\u3164"}]})
