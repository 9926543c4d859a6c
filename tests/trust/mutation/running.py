"""Runs tests against mutants. The checkout is only read.

A mutant may lack the check that keeps Vyre from dialling an address, so all of it runs offline.
"""

import json
import marshal
import os
import subprocess
import sys
from pathlib import Path

from tests.trust.mutation.mutants import ROOT, switched
from tests.trust.offline import offline

# The quick tests that answer for these checks. A test for a new check goes in a `*_guards.py`.
TESTS = (
    *sorted(ROOT.glob("tests/*/test_*_guards.py")),
    *("tests/kernel/test_authorize.py", "tests/kernel/test_remembered_decisions.py"),
    *("tests/guarantees/test_one_way_out.py", "tests/proof/test_formats.py"),
    "tests/audit/test_forged_receipts.py",
)

# Without these, every result is the same. They are not run.
EQUIVALENT = {
    "authorize.authorize: if not asks and (not metered)": "saves building an equal verdict",
    "authorize._applicable: operand grant.conditions": "no conditions are always met",
    "authorize.in_force: operand grant.parent is None": "a line of one grant is never broken",
    "visibility.readable: if Where('0') in limits": "saves a longer way to say no",
    "visibility._for_link: if granted.isdisjoint(above) and rows.key": "saves a scan",
    "door._serve: operand key is None": "saves a fingerprint that nothing would read",
    "repeats.earlier: if request.key is None": "saves a query that finds nothing",
    "log._store_tiles: if not tiles": "saves an empty transaction",
    "exports.check: operand known": "`root_at_known` implies it, which mypy cannot see",
}


def hunt(folder, wanted=lambda name: name not in EQUIVALENT, tests=TESTS):
    """For each wanted mutant, by name: its `killer`, which is None if no test failed."""
    mutants, code = switched()
    chosen = {one.name: number for number, one in enumerate(mutants) if wanted(one.name)}
    assert EQUIVALENT.keys() <= {one.name for one in mutants}
    (folder / "names").write_text(json.dumps([one.name for one in mutants]))
    (folder / "chosen").write_text(json.dumps(chosen))
    (folder / "code").write_bytes(marshal.dumps(code))
    (folder / "board").write_bytes(bytes(4 * len(mutants)))
    startup = os.pathsep.join([str(Path(__file__).parent / "startup"), str(ROOT)])
    options = ("-q", "--tb=native", "--timeout=0", "-m", "not soak", f"--basetemp={folder / 'tmp'}")
    plugins = ("-p", "tests.trust.mutation.plugin", "-p", "no:cacheprovider")
    done = subprocess.run(
        offline(sys.executable, "-m", "pytest", *plugins, *options, *tests),
        cwd=ROOT,
        env={**os.environ, "PYTHONPATH": startup, "MUTATION_FOLDER": str(folder)},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    results = [json.loads(line) for line in (folder / "results").read_text().splitlines()]
    assert sorted(one["mutant"] for one in results) == sorted(chosen)
    return {one["mutant"]: one for one in results}
