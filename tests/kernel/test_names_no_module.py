"""The kernel knows modules only by what they declare. The import rules cannot see into strings."""

import ast
import re
from pathlib import Path

import pytest

import vyre_kernel
from vyre_door.registry import installed_modules

KERNEL = Path(vyre_kernel.__file__).parent


def names_of_modules():
    """Each module's link and package, and its tools and tables."""
    for module in installed_modules():
        yield from (module.link, f"vyre_modules.{module.name}")
        yield from (name for tool in module.tools for name in (tool.name, tool.flat_name))
        tables = re.findall(r"CREATE (?:VIRTUAL )?TABLE (\w+)", " ".join(module.migrations))
        yield from (f"{verb} {table}" for table in tables for verb in ("FROM", "JOIN", "INTO"))
        yield from (f"UPDATE {table}" for table in tables)


def named_in(source):
    strings = [node.value for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Constant)]
    text = "\n".join(string for string in strings if isinstance(string, str))
    return {name for name in names_of_modules() if re.search(rf"\b{re.escape(name)}\b", text)}


def test_the_kernel_names_no_module_nor_a_tool_or_table_of_one():
    sources = [path.read_text() for path in sorted(KERNEL.rglob("*.py"))]
    assert len(sources) > 1
    assert named_in("\n".join(sources)) == set()


@pytest.mark.parametrize("name", ["module:tasks", "gate.wait", "gate_wait", "FROM thread_turns"])
def test_such_a_name_would_be_noticed(name):
    assert named_in(f'words = f"{{some}} {name}."') == {name}
