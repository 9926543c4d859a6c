"""What a team needs before it trusts Vyre with its data. The machinery is in tests/trust/."""

import pytest

from tests.harness.daemon import Daemon
from tests.harness.furnished import furnished
from tests.trust import installed, refusals
from tests.trust.api.running import Report
from tests.trust.capped import Capped
from tests.trust.crashes import survive_kills
from tests.trust.damage import tracebacks
from tests.trust.disks import OnOwnDisks
from tests.trust.flatness import endure, growing
from tests.trust.load import Load
from tests.trust.moving import move
from tests.trust.mutation.running import hunt
from tests.trust.noise import MAY_OVERTAKE, Office
from tests.trust.stated_limits import CASES

MINUTE = 60


@pytest.mark.parametrize("kills", [3, pytest.param(200, marks=pytest.mark.soak)])
def test_a_kill_loses_nothing_acknowledged_and_repeats_no_send(daemon, kills):
    print(survive_kills(Load(daemon), kills))


def test_a_full_disk_a_missing_key_and_damage_are_refused_and_nothing_runs_unlogged(
    tmp_path, mail_server, service
):
    with OnOwnDisks(tmp_path / "home") as daemon:
        refusals.fill_the_disk(daemon, daemon.start().set_up(), mail_server, service)
        refusals.lose_a_key(daemon)
        refusals.damage_the_database(daemon)
        assert tracebacks(daemon) == []


@pytest.mark.soak
def test_half_an_hour_among_stalled_clients_leaves_the_daemon_no_larger(daemon):
    """The warm-up outlasts the longest wait for a stalled client, which only the daemon cuts."""
    load = Load(daemon)
    load.add_chat()
    thirds = endure(load, warm_up=7 * MINUTE, seconds=23 * MINUTE, pause=0.2)
    print(thirds, load.counts, len(load.decisions) + len(load.marks), "calls")
    assert growing(thirds) == []


def test_seconds_among_stalled_clients_leave_the_daemon_no_larger(daemon):
    thirds = endure(Load(daemon), warm_up=1, seconds=2, pause=0.01, patience=0.2)
    assert growing(thirds) == [], thirds


def test_a_noisy_agent_does_not_starve_a_person(owner):
    office = Office(owner)
    overtaken = {flood: office.wait(flood, rounds=3).overtaken for flood in MAY_OVERTAKE}
    print(overtaken)
    assert all(overtaken[flood] < most for flood, most in MAY_OVERTAKE.items()), overtaken


def test_a_backup_restored_elsewhere_gives_the_same_records_files_and_history(tmp_path):
    with furnished(tmp_path) as space:
        move(space, tmp_path)


@pytest.mark.parametrize("origin", ["from_wheel", pytest.param("from_git", marks=pytest.mark.soak)])
def test_an_installed_vyre_does_its_main_job(origin, request, browsers, mail_server, tmp_path):
    installation = request.getfixturevalue(origin)
    assert installed.missing_files(installation) == []
    with installed.up(installation, tmp_path) as machine:
        page = browsers.visitor(machine.url)
        assert installed.send_one_mail(machine, page, mail_server)["state"] == "done"
        machine.vyre("log", "verify")
        documents, engine = installed.advice_without_extras(machine, page)
    assert [delivery.text for delivery in mail_server.deliveries] == ["It is here.\n"]
    assert "pip install '.[documents]'" in documents and "pip install '.[engine]'" in engine


@pytest.fixture(scope="module")
def capped(tmp_path_factory):
    with Daemon(tmp_path_factory.mktemp("capped") / "home") as daemon:
        yield Capped(daemon.start())
    assert daemon.complaints() == []


@pytest.mark.parametrize(
    "case",
    [
        pytest.param(case, id=f"{page}: {case.quote}", marks=[pytest.mark.soak] * case.long)
        for page, cases in CASES.items()
        for case in cases
    ],
)
def test_input_past_a_limit_is_refused_cheaply_and_the_limit_is_named(request, case):
    find = request.getfixturevalue
    space = Capped(find("daemon")) if case.long else find("capped")
    error = case.attempt(space)
    assert (error["code"], case.words in error["message"]) == (case.code, True), str(error)[:300]
    seconds, megabytes = (20, 400) if case.long else (3, 160)
    assert space.seconds < seconds and space.grew < megabytes


@pytest.mark.parametrize(
    ("examples", "variations"),
    [
        pytest.param(0.05, 1, marks=pytest.mark.timeout(600)),
        pytest.param(10, 150, marks=pytest.mark.soak),
    ],
)
def test_no_generated_call_of_any_tool_fails_inside_vyre(tmp_path, examples, variations):
    """The parsers are fuzzed in tests/trust/parsers/."""
    report = Report(tmp_path, examples=examples, variations=variations, seed=1)
    print(report)
    assert (report.faults, report.uncalled) == ([], [])
    assert len(report.answered) > 0.8 * len(report.tools), report


@pytest.mark.soak
def test_removing_any_one_check_makes_a_test_fail(tmp_path):
    results = hunt(tmp_path)
    print(len(results), "mutants")
    assert [name for name, result in results.items() if not result["killer"]] == []


def test_a_daemon_that_a_test_starts_runs_the_mutant_and_a_survivor_is_told(tmp_path):
    test = "tests/door/test_http.py::test_a_secret_has_a_length_that_can_be_scrubbed"
    killers = {
        "callers.signed_in: operand b'origin' not in headers": test,
        "authorize._applicable: operand grant.conditions": None,
    }
    results = hunt(tmp_path, killers.__contains__, [test])
    assert {name: result["killer"] for name, result in results.items()} == killers
    assert all(result["tests"] == 1 for result in results.values())
