"""`vyre module check`: finds what authors get wrong, and writes the declaration."""

import re
import traceback
from collections.abc import Iterator
from dataclasses import dataclass, field
from importlib.metadata import EntryPoint
from pathlib import Path

import msgspec

from vyre_adapters.packages import installed
from vyre_adapters.packages.declaration import Declaration, declare, differences
from vyre_kernel.contract import Module, VyreError
from vyre_kit import imports
from vyre_kit.project import Project
from vyre_kit.trial import Trial, faults

# Python's words for a wrong declaration, and plainer ones.
_PLAINLY = {
    "argument: 'kind'|arguments: 'kind'|declares no kind": (
        "The tool has no kind. Say what it does to the world, as in `kind=Kind.READ`."
    ),
    "argument: 'resource'": 'The tool has no resource. Say what it touches: `resource="NAME"`.',
    "has no description": "The tool has no description. Give its function a docstring.",
}
_UNTYPED = "A tool's function takes `(call: Call, args: YourArgs)`, with both annotations."


@dataclass
class Report:
    faults: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def check(project: Project, trial: Trial, *, write: bool) -> Report:
    report = Report()
    if any(re.fullmatch(r"vyre(?![\w.-])[^@]*", one, re.I) for one in project.dependencies):
        report.faults.append(
            "Take vyre out of `dependencies`: pip would look for that name on PyPI, where it is"
            " not this project's."
        )
    for entry in project.entries:
        source = project.source(entry)
        found = list(imports.beyond_contract(source))
        report.notes += imports.reaching_out(source)
        try:
            module = installed.load(entry)
            found += _try(entry, module, trial)
        except (Exception, SystemExit) as failure:
            found.append(_in_plain_words(failure, source))
        report.faults += found
        if not found:
            _keep_declaration(installed.declaration_file(entry), declare(module), report, write)
    return report


def _try(entry: EntryPoint, module: Module, trial: Trial) -> Iterator[str]:
    if module.name != entry.name:
        yield f"The entry point is named {entry.name}, and the module {module.name}. Use one name."
    if found := faults(module):
        yield from found
        return
    trial.load(module)
    tools = trial.space.tools
    for name in sorted(module.calls):
        if name not in tools.by_name and tools.group(name.partition(".")[0]):
            yield f"`calls` names {name}, and there is no such tool. See `vyre tools`."


def _in_plain_words(failure: BaseException, source: Path) -> str:
    frames = traceback.extract_tb(failure.__traceback__)
    words = str(failure)
    if not isinstance(failure, VyreError):
        plain = (plain for pattern, plain in _PLAINLY.items() if re.search(pattern, words))
        words = next(plain, f"{type(failure).__name__}: {words}")
    if isinstance(failure, LookupError) and frames[-1].name == "second_parameter":
        words = _UNTYPED
    for frame in reversed(frames):
        if (file := Path(frame.filename)).is_relative_to(source):
            return f"{file.relative_to(source.parent)}:{frame.lineno}: {words}"
    return words


def _keep_declaration(file: Path, declared: Declaration, report: Report, write: bool) -> None:
    try:
        old = installed.read_declaration(file.read_bytes())
    except (FileNotFoundError, msgspec.DecodeError):
        old = None
    changes = ", ".join(differences(old, declared)) if old else "everything"
    if old and declared.migrations[: len(old.migrations)] != old.migrations:
        report.notes.append(
            "An earlier migration has changed. A Space that has run it never runs it again:"
            " once it is in use, add a step instead."
        )
    if changes and not write:
        report.faults.append(f"{file.name} is stale, in {changes}. Run the check with --write.")
        return
    if changes:
        file.write_bytes(msgspec.json.format(msgspec.json.encode(declared)) + b"\n")
        report.notes.append(
            f"Wrote {file.name}, with changes in {changes}. Ship it in the package."
        )
    tools = ", ".join(f"{tool.name} ({tool.kind})" for tool in declared.tools) or "no tools"
    report.notes.append(f"{declared.name} starts, with {tools}.")
