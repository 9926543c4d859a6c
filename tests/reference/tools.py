"""Each module's tools: who may call them, asked of a running Space, and what they take."""

from tests.harness.space import LocalSpace
from tests.harness.team import invite
from tests.reference.markdown import page, prose, table
from vyre.shell.schemas import argument_lists
from vyre_door.registry import installed_modules
from vyre_kernel.authorize import Effect, authorize
from vyre_kernel.chain import Chain
from vyre_kernel.grants import Need
from vyre_kernel.kinds import ALWAYS_ASK
from vyre_kernel.tools import Download, Stream

_INDEX = """Call a tool over [HTTP or MCP](../../api.md), from [Python](../../python.md),
or with `vyre call`. `vyre tools` lists yours, with those of your connections. Each page begins
with [who may call](../../team.md#who-may-call) its tools."""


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


def _described(tool):
    notes = {
        "Only a person calls it.": tool.for_people,
        f"Send its bytes to `/v1/upload/{tool.name}`.": tool.upload,
        "It answers with a stream.": tool.returns is Stream,
        "It answers with a file.": tool.returns is Download,
    }
    yield f"## {tool.name}"
    yield prose(" ".join([tool.description, *(note for note, holds in notes.items() if holds)]))
    for arguments in argument_lists(tool.input_schema):
        rows = [
            (f"`{name}`", kind, "yes" * required, meaning)
            for name, kind, required, meaning in arguments
        ]
        yield table(("Argument", "Type", "Required", "Meaning"), rows)


def pages(home):
    modules = sorted((one for one in installed_modules() if one.tools), key=lambda one: one.name)
    with LocalSpace(home, *(module.name for module in installed_modules())) as local:
        space, chains = local.space, _callers(local)
        offered = {
            chain: {tool.name for tool in space.tools_for(chain)} for chain in chains.values()
        }
        index = []
        for module in modules:
            tools = sorted(module.tools, key=lambda tool: tool.name)
            rows = [
                (
                    f"`{tool.name}`",
                    tool.kind.value + ", internal" * tool.internal,
                    *(
                        _cell(space, chain, tool) if tool.name in offered[chain] else "no"
                        for chain in chains.values()
                    ),
                )
                for tool in tools
            ]
            public = [tool for tool in tools if not tool.internal]
            blocks = [block for tool in public for block in _described(tool)]
            who = table(("Tool", "Kind", *chains), rows)
            yield f"tools/{module.name}.md", page(f"Tools of {module.name}", who, *blocks)
            names = ", ".join(f"`{tool.name}`" for tool in public)
            index.append((f"[{module.name}]({module.name}.md)", names))
    yield "tools/README.md", page("Tools", _INDEX, table(("Module", "Tools"), index))
