import pkgutil
from collections.abc import Iterator
from importlib import import_module

from vyre import checks
from vyre.checks import Finding, Scene
from vyre.errors import VyreError
from vyre.shell import calls, output


def main() -> None:
    """Look for what is wrong, and say how to mend it."""
    scene = Scene(calls.client())
    names = [module.name for module in pkgutil.iter_modules(checks.__path__)]
    findings, width = [], max(map(len, names))
    for name in names:
        for finding in _run(name, scene):
            findings.append({"check": name, **finding._asdict()})
            output.say(f"{finding.level:4}  {name:{width}}  {finding.message}")
    failed = [finding["message"] for finding in findings if finding["level"] == "fail"]
    output.answer({"ok": not failed, "findings": findings})
    if failed:
        output.fail(f"Mend this first: {failed[0]}")


def _run(name: str, scene: Scene) -> Iterator[Finding]:
    try:
        yield from import_module(f"{checks.__name__}.{name}").check(scene)
    except (VyreError, OSError) as error:
        yield Finding("fail", str(error))
