"""What needs no browser."""

import pytest

from vyre_adapters.differences import hunks
from vyre_web.cards import Signed
from vyre_web.markdown import markdown
from vyre_web.wording import diff_halves, diff_lines, ticked, visible


@pytest.mark.parametrize("character", "\u200b\u200d\u202e\u2066\xad\xa0\ufeff\u3164\r\x1b\ufe0f")
def test_no_hidden_character_reaches_the_page(character):
    shown = visible(f"a{character}b")
    assert character not in shown
    assert f"U+{ord(character):04X}" in shown


def test_ordinary_text_gets_no_mark():
    text = "Grüße\t你好 שלום ❤️\n"
    assert visible(text) == text


@pytest.mark.parametrize(
    "text",
    [
        "<script>alert(1)</script><img src=x>",
        "![a](https://example.com/a.png)",
        "[a](javascript:alert(1)) [b](data:text/html,x)",
        '```"><img src=x>\n<script>\n```',
        "```html\n<script>alert(1)</script>\n```",
        "| a |\n| -: |\n| b |",
    ],
)
def test_markdown_runs_and_loads_nothing(text):
    html = markdown(text)
    assert not any(bad in html for bad in ("<script", "<img", 'href="j', 'href="d', "style="))


def test_markdown_keeps_its_formatting():
    html = markdown("**a**\n\n```python\nimport b\n```")
    assert "<strong>a</strong>" in html
    assert '<span class="code-kn">import</span>' in html


def test_a_command_in_a_message_is_code_and_stays_text():
    assert ticked("Run `vyre <b>` or `") == "Run <code>vyre &lt;b&gt;</code> or `"


def test_a_diff_keeps_every_line_and_says_where_a_later_part_begins():
    lines = ["@@ -1,2 +1,2 @@", "-a", "+@@ -1 +1 @@", " b", "@@ -40 +41,2 @@ def f():", "+c"]
    assert list(diff_lines(lines)) == [
        *(("removed", "-a"), ("added", "+@@ -1 +1 @@"), ("", " b")),
        *(("place", "… line 41"), ("added", "+c")),
    ]


@pytest.mark.parametrize(
    ("after", "last", "changed"),
    [
        ("xb_{1}", 3, (["-a", "+x"], [])),
        ("a_{1}", 2, (["-b"], [])),
        ("ab_{2}", 3, ([], ["-1", "+2"])),
        ("abc_{}", 4, (["+c"], ["-1"])),
    ],
)
def test_cutting_a_diff_loses_no_change_and_drops_a_half_that_has_none(after, last, changed):
    halves = diff_halves(hunks(list("ab_{1}"), list(after)), last)
    for half, expected in zip(halves, changed, strict=True):
        assert [line for line in half if line[0] in "+-"] == expected
        assert bool(half) == bool(expected)


def test_a_field_that_a_card_does_not_know_is_on_its_face():
    signed = Signed({"subject": "a", "salt": "b", "reply_to": "c"})
    signed.take("subject")
    assert (signed.rest(), signed.details()) == ({"reply_to": "c"}, {"salt": "b"})


def test_pages_are_strict_and_take_neither_a_post_nor_an_agents_key(owner, agent):
    for path, status in (("/", 200), ("/nowhere", 404), ("/holds/x", 404), ("/?cursor=x", 422)):
        reply = owner.http.get(path)
        assert reply.status_code == status
        assert "default-src 'none'; script-src 'self';" in reply.headers["content-security-policy"]
    assert owner.http.post("/vault").status_code == 405
    assert agent.http.get("/vault").status_code == 401
