"""Asks a Space with every module who may call each tool. `make generate` writes the answers."""

import tempfile
from pathlib import Path

from tests.harness.space import LocalSpace
from tests.harness.team import invite
from vyre_door.registry import installed_modules
from vyre_kernel.authorize import Effect, authorize
from vyre_kernel.chain import Chain
from vyre_kernel.grants import Need
from vyre_kernel.kinds import ALWAYS_ASK

FOLDER = Path(__file__).parents[2] / "docs/who-may-call"

_HEAD = """# Who may call: {module}

Written by `make generate`. [The team](../team.md#who-may-call) explains the table.

"""


def _callers(local):
    owner = local.set_up()
    people = {role: invite(owner, role) for role in ("admin", "member", "guest", "auditor")}
    chains = {one.name: Chain((one.id,)) for one in (owner, *people.values())}
    for_agents = [
        tool["name"] for tool in owner.call("system.tools")["tools"] if not tool["person_only"]
    ]
    for name, person, terms in (
        ("Default key", people["member"], {}),
        ("Watch-only key", people["member"], {"watch_only": True}),
        ("Widest key", owner, {"tools": for_agents}),
    ):
        person.add_agent(name, **terms)
        chains[name] = Chain((person.id, local.link(name)))
    return chains


def _cell(space, chain, tool):
    whole = authorize(space.policy, chain, tool.kind, [Need(tool.kind, tool.reach)], space.clock())
    answer = "asks" if tool.kind in ALWAYS_ASK else "yes"
    return answer if whole.effect is not Effect.DENY else f"{answer}, some"


def _row(cells):
    return f"| {' | '.join(cells)} |\n"


def tables(home):
    """The text of each file, by its name."""
    modules = [module for module in installed_modules() if module.tools]
    with LocalSpace(home, *(module.name for module in installed_modules())) as local:
        space, chains = local.space, _callers(local)
        offered = {
            chain: {tool.name for tool in space.tools_for(chain)} for chain in chains.values()
        }
        files = {}
        for module in modules:
            text = _HEAD.format(module=module.name) + _row(["Tool", "Kind", *chains])
            text += _row(["---"] * (len(chains) + 2))
            for tool in sorted(module.tools, key=lambda tool: tool.name):
                kind = tool.kind.value + ", internal" * tool.internal
                cells = [
                    _cell(space, chain, tool) if tool.name in offered[chain] else "no"
                    for chain in chains.values()
                ]
                text += _row([f"`{tool.name}`", kind, *cells])
            files[f"{module.name}.md"] = text
    return files


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        written = tables(Path(folder, "home"))
    FOLDER.mkdir(exist_ok=True)
    for old in FOLDER.iterdir():
        old.unlink()
    for name, text in written.items():
        (FOLDER / name).write_text(text)
