"""What `--help` says of each option."""

from typer.core import TyperOption

from tests.reference.commands import walk


def test_no_option_lacks_help_and_no_placeholder_is_a_python_type():
    shown = {}
    for words, command in walk():
        for one in command.params:
            if record := one.get_help_record(command.context_class(command)):
                shown[*words[1:], one.name] = record[0]
                assert one.help or not isinstance(one, TyperOption), (words, one.name)
    assert [text for text in shown.values() if "<" in text or "[" in text] == []
    assert shown["team", "invite", "days"] == "--days NUMBER"
    assert shown["team", "invite", "share"] == "--share TEXT (repeatable)"
