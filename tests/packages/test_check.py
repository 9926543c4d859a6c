"""`vyre module check` finds what authors get wrong, and says it plainly."""

import itertools
import sys

import pytest

from tests.harness.daemon import Daemon
from vyre_kernel.contract import Invalid
from vyre_kit.check import check
from vyre_kit.project import Project
from vyre_kit.scaffold import scaffold
from vyre_kit.trial import Trial

TABLE = "CREATE TABLE NAME_items"
ADD = "async def add(call: Call, args: Note) -> JsonObject:"
LIFE = "\n@module.lifespan\nasync def life(work):\n    raise OSError('no disk')\n    yield\n"
ROUTE = "\n@module.route({!r}, 'GET')\nasync def hook(gateway, request): ...\n"
END = "for row in rows]}\n"
MISTAKES = [
    ("kind=Kind.WRITE, ", "", "__init__.py:24: The tool has no kind."),
    ("kind=Kind.WRITE", "kind='write'", "The tool has no kind."),
    ('    """Write down a note."""\n', "", "Give its function a docstring."),
    ("kind=Kind.WRITE", "kind=Kind.SEND", "always asks, so it needs a `prepare`"),
    (ADD, ADD.replace(": Note", ""), "with both annotations"),
    (ADD, ADD.replace(" -> JsonObject", ""), "does not say what it returns"),
    (ADD, ADD.replace("Note", "str"), "must be a subclass of `Args`"),
    ("async def own", "def own", "must be `async def`"),
    ('resource="NAME", needs=own', 'resource="NAME/{folder}"', "{folder}, which is no argument"),
    ('resource="NAME"', 'resource="records"', 'The resource "records" must be'),
    ("roles.MEMBER", "roles.MODULE", "`allow` names role:module"),
    (END, END + "from vyre_kernel import store", "imports vyre_kernel.store. Import only"),
    (END, END + "import vyre_modules.vault", "imports vyre_modules.vault. Import only"),
    (END, END + "import no_such_library", "No module named 'no_such_library'"),
    (END, END + "def (", "SyntaxError"),
    (END, END + "module.calls = {'gate.sned'}", "`calls` names gate.sned"),
    (END, END + "module.name = 'other'", "Use one name."),
    (END, END + LIFE, "OSError: no disk"),
    (END, END + ROUTE.format("/login"), "The route /login must begin with /m/"),
    (END, END + ROUTE.format("/m/NAME/{a:colour}"), "cannot be used"),
    (TABLE, "CREATE TABEL NAME_items", 'Migration 1 fails: near "TABEL"'),
    (TABLE, "COMMIT; " + TABLE, "leave out BEGIN, COMMIT"),
    (TABLE, "DELETE FROM grants; " + TABLE, "no such table: grants"),
    (TABLE, "CREATE TABLE items", "The table items may clash"),
]
_numbers = itertools.count()


@pytest.fixture(scope="module")
def trial(tmp_path_factory):
    with Trial(tmp_path_factory.mktemp("check") / "home", ()) as trial:
        yield trial


class Draft:
    def __init__(self, folder, trial):
        self.name, self.folder, self.trial = f"draft{next(_numbers)}", folder, trial
        self.source = folder / scaffold(self.name, folder, trial)
        self.declaration = self.source.with_name(f"{self.name}.vyre.json")

    def edit(self, old, new):
        old, new = (text.replace("NAME", self.name) for text in (old, new))
        assert old in self.source.read_text()
        self.source.write_text(self.source.read_text().replace(old, new, 1))

    def check(self, write=True):
        return check(Project(self.folder), self.trial, write=write)


@pytest.fixture
def draft(tmp_path, trial, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    return Draft(tmp_path, trial)


@pytest.mark.parametrize(("old", "new", "words"), MISTAKES, ids=[one[2] for one in MISTAKES])
def test_a_mistake_is_named_and_nothing_is_declared(draft, old, new, words):
    draft.edit(old, new)
    assert words in "\n".join(draft.check().faults)
    assert not draft.declaration.exists()


def test_a_stale_declaration_is_found_and_then_written(draft):
    assert draft.check().faults == []
    before = draft.declaration.read_text()
    draft.edit("Write down a note.", "Keep a note.")
    draft.edit("text TEXT)", "text TEXT NOT NULL)")
    draft.trial.restart()
    report = draft.check(write=False)
    assert f"is stale, in the tool {draft.name}.add, its migrations" in report.faults[0]
    assert "An earlier migration has changed" in report.notes[0]
    assert draft.declaration.read_text() == before
    draft.trial.restart()
    assert draft.check().faults == [] and "Keep a note." in draft.declaration.read_text()


def test_a_dependency_on_the_bare_name_is_a_fault(draft):
    file = draft.folder / "pyproject.toml"
    file.write_text(file.read_text().replace("dependencies = []", 'dependencies = ["vyre>=0.1"]'))
    assert "Take vyre out of `dependencies`" in draft.check().faults[0]


@pytest.mark.parametrize(
    ("name", "words"), [("My Notes", "small letters"), ("vault", "taken"), ("ok", "already there")]
)
def test_a_new_package_overwrites_nothing_and_takes_no_bad_name(draft, name, words):
    with pytest.raises(Invalid, match=words):
        scaffold(name, draft.folder, draft.trial)


def test_the_command_fails_on_a_fault_whatever_the_module_prints(draft, tmp_path):
    draft.edit(END, END + "print('{')\nimport vyre_door")
    done = Daemon(tmp_path / "unused").vyre("module", "check", draft.folder, check=False)
    assert done.returncode == 1 and "imports vyre_door." in done.stdout
    assert done.stderr.endswith("Mend this fault, then run `vyre module check` again.\n")


def test_an_authors_space_has_each_role_and_signs_for_real(trial):
    people = [trial.admin, trial.member, trial.guest, trial.auditor]
    roles = {one["id"]: one["role"] for one in trial.owner.call("team.people")["people"]}
    assert [roles[one.id] for one in people] == ["admin", "member", "guest", "auditor"]
    held = trial.admin.ask("vault.put", name="token", value="a long value", hosts=[])
    unverified = trial.admin.proof(held, verified=False)
    assert trial.admin.error("gate.approve", **unverified)["code"] == "bad_proof"
    assert trial.admin.approve(held)["state"] == "done"
