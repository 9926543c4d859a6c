"""The manual's commands work as they are written."""

import re
from contextlib import ExitStack

import pytest

from tests.manual import grammar, premises
from tests.manual.pages import PAGES, ROOT, blocks, commands, mentions, texts
from tests.manual.reader import Reader

# The start of a line that cannot run here: why not, and the test that comes nearest.
NOT_RUN = {
    "git pull && make up": ("changes the clone", "test_an_older_home_opens_whole"),
    "make test": ("runs this test", "test_a_page_works_as_written"),
    "sudo apt": ("needs root", "test_a_computer_without_gocryptfs_is_told_what_to_install"),
    'sudo "$(command -v vyre)" service install ': (
        "needs root and systemd",
        "test_the_service_gets_a_user_its_own_code_and_the_old_home",
    ),
    'sudo "$(command -v vyre)" service install-relay': (
        "needs root and systemd",
        "test_the_service_has_no_user_and_no_right_but_to_low_ports",
    ),
    'echo "vyre.example.com ID" | sudo': (
        "needs root",
        "test_a_name_that_leaves_the_list_is_dropped_but_a_broken_list_drops_none",
    ),
    "sudo systemctl reload vyre-relay": (
        "needs systemd",
        "test_a_name_that_leaves_the_list_is_dropped_but_a_broken_list_drops_none",
    ),
}
TUTORIAL = ROOT / "docs/first-module.md"  # It installs a package: see trust/test_first_module.py.


def runnable(page):
    return [line for line in commands(page) if not line.startswith(tuple(NOT_RUN))]


@pytest.mark.parametrize(
    "page", [page for page in PAGES if runnable(page) and page != TUTORIAL], ids=lambda p: p.stem
)
def test_a_page_works_as_written(page, tmp_path):
    with ExitStack() as cleanup:
        reader = Reader(tmp_path, cleanup)
        if premise := getattr(premises, page.stem.lower(), None):
            premise(reader)
        for line in runnable(page):
            reader.follow(line)
        assert reader.before == {}, "the page no longer has these lines"
    assert not reader.strays.exists()
    assert reader.daemon.complaints() == []


def test_a_failure_a_refused_act_and_a_real_host_do_not_pass(tmp_path, mail_server):
    with ExitStack() as cleanup:
        reader = Reader(tmp_path, cleanup)
        mail_server.connect(reader.owner)
        mail_server.on_rcpt = lambda address: "550 No such mailbox"
        with pytest.raises(AssertionError, match="There is no"):
            reader.follow("vyre records list Nothing")
        with pytest.raises(AssertionError, match="No such mailbox"):
            reader.follow("vyre gate request --via work --to client@example.com --text Hello")
        with pytest.raises(AssertionError, match=r"tried to reach 127\.0\.0\.2"):
            reader.follow(f"vyre login https://127.0.0.2:{mail_server.port}")


def test_no_command_hides_in_a_block_that_is_not_run():
    command = re.compile(r"^ *(\$ |(\S*/)?vyre [a-z]|(sudo|make|curl|pip|git) )", re.MULTILINE)
    others = [(page.name, *block) for page in PAGES for block in blocks(page) if block[0] != "sh"]
    assert [block for block in others if command.search(block[2])] == []


def test_what_is_not_run_is_still_shown_parsed_and_covered():
    lines = [line for page in PAGES for line in commands(page)]
    tests = "".join(file.read_text() for file in ROOT.glob("tests/**/test_*.py"))
    for start, (_, test) in NOT_RUN.items():
        assert f"def {test}(" in tests
        shown = [line for line in lines if line.startswith(start)]
        assert shown, f"no page shows {start}"
        for line in shown:
            if vyre := re.search(r'vyre\)?"? ([a-z].*)', line):
                assert grammar.fault(f"vyre {vyre[1]}") is None, line


def test_no_page_or_message_names_a_command_or_option_that_does_not_exist():
    found = set(mentions())
    assert {file.rpartition(".")[2] for file, _ in found} >= {"md", "html", "py"}
    faults = {(*mention, grammar.fault(mention[1])) for mention in found}
    assert sorted(one for one in faults if one[2]) == []


@pytest.mark.parametrize(
    "line",
    [
        "vyre gates list",
        "vyre gate list|lost",
        "vyre chat --provider vyre",
        "vyre connections add smtp NAME --hots HOST",
        "vyre status now",
    ],
)
def test_a_wrong_word_or_option_is_seen(line):
    assert grammar.fault(line)


def test_nobody_is_told_to_install_a_package_that_is_not_ours():
    by_name = re.compile(
        r"(install|uvx|pipx run|uv add) (-\S+ )*['\"]?vyre(\[[^]]*\])?(?![\w[-]| @)"
    )
    everything = [*texts(), *((page, page.read_text()) for page in PAGES)]
    assert [file for file, text in everything if by_name.search(text)] == []
