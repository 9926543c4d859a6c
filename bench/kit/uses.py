"""All that a person can do with a grown Space, through each interface, as things to time."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import count
from subprocess import PIPE, Popen, run
from typing import NamedTuple

from bench.kit.growth import COMMON, FLOW, RARE
from bench.kit.load import MODERN, mcp_call
from tests.harness.callers import Agent, Person
from tests.harness.daemon import Daemon
from tests.harness.furnished import LETTER
from tests.web.walk import NOT_PAGES, follow_links, furnished_pages, kind_of

Arguments = dict[str, object]
_fresh = count()

# These wait for somebody, reach outside, or give a whole Space's worth, which other topics time.
_NOT_TIMED = (
    "backup.download",
    "log.export",
    "records.export",
    "team.await_phone",
    "devices.address",
    "wiki.search",
)
_COMMANDS = f"""status; doctor; tools; agents list; agents show clerk; backup list; chat list
    chat search {COMMON}; chat show {{chat}}; connections list; connections show shop; devices list
    expose status; files list; files shared; files search {RARE}; files show {{file}}; files bin
    flows list; flows show {{flow}}; flows runs {{flow}}; flows run {{run}}; flows questions
    gate list; gate show {{hold}}; goals list; goals show {{goal}}; hub tools wiki; keys list
    log list; log report; mailbox list; module list; notices list; oauth status; passkeys list
    projects list; projects show {{project}}; providers list; providers usage; publish list
    records types; records list Clients; records show {{record}}; rules list; tasks list
    tasks show {{task}}; team list; team groups; team shares; vault list; web status"""


class Use(NamedTuple):
    interface: str
    name: str
    do: Callable[[], int | None]  # Gives the answer's size, or None if it is refused.


def _ids(space: Daemon, person: Person) -> dict[str, str]:
    things, flow = space.things, f"flow-0-{int(person is space.member)}"
    listed = person.call("files.list", folder="Papers 0")["files"]
    return {
        "chat": things.chat,
        "goal": things.goal,
        "project": things.project,
        "record": things.client,
        "flow": flow,
        "file": next(item["id"] for item in listed if item["type"] == "file"),
        "run": person.call("flows.runs", flow=flow)["runs"][0]["id"],
        "task": person.call("tasks.list", state="done")["tasks"][0]["id"],
        "hold": person.call("gate.list", state="done", mine=True)["holds"][0]["id"],
    }


def _reads(space: Daemon, person: Person, ids: dict[str, str]) -> list[tuple[str, Arguments]]:
    """Those that need arguments, or that take some which change their work."""
    decision = person.post("system.echo", {"text": "Hello"}).json()["decision"]
    workspace, clients = {"workspace": space.things.workspace}, {"type": "Clients"}
    leads = {"where": [{"field": "stage", "op": "eq", "value": "Lead"}]}
    groups: list[tuple[str, Arguments]] = [
        ("agents.get agents.versions", {"agent": "clerk"}),
        ("files.get files.links files.read files.download", {"id": ids["file"]}),
        ("files.list", {"folder": "Papers 0"}),
        ("files.search threads.search", {"query": COMMON}),
        ("files.search threads.search", {"query": RARE}),
        ("flows.check", {"text": FLOW.format(name="checked", about="Greets.")}),
        ("flows.get flows.runs flows.versions", {"flow": ids["flow"]}),
        ("flows.run", {"id": ids["run"]}),
        ("gate.get receipts.get", {"id": ids["hold"]}),
        ("gate.list", {"state": "held"}),
        ("gate.list gate.count", {"mine": True}),
        ("goals.get", {"id": ids["goal"]}),
        ("log.get", {"seq": 100}),
        ("log.list", {"tool": "gate.request"}),
        ("projects.get projects.files", {"project": ids["project"]}),
        ("publish.get", {"site": "opening-hours"}),
        ("records.list records.count records.shares", clients),
        ("records.list records.count", clients | {"search": COMMON}),
        ("records.list records.count", clients | leads),
        ("records.list", clients | {"sort": "name"}),
        ("records.count", clients | {"by": "stage"}),
        ("records.get records.history", {"id": ids["record"]}),
        ("rules.why", {"decision": decision}),
        ("tasks.get", {"id": ids["task"]}),
        ("tasks.list", {"view": "needs_me"}),
        ("tasks.list", {"view": "all", "search": RARE}),
        ("threads.get threads.frames threads.recent", {"id": ids["chat"]}),
        ("threads.export threads.follow", {"id": ids["chat"]}),
        ("vault.versions", {"name": "maps-key"}),
        ("workspaces.diff workspaces.files workspaces.history", workspace),
        ("workspaces.read", workspace | {"path": "README.md"}),
    ]
    return [(tool, arguments) for tools, arguments in groups for tool in tools.split()]


def _writes(ids: dict[str, str]) -> dict[str, Callable[[], Arguments]]:
    mail = {"via": "mailbox", "to": ["client@example.com"], "text": LETTER, "reason": "Asked for"}
    return {
        "files.write": lambda: {"name": f"New/{next(_fresh)}.md", "text": LETTER},
        "flows.save": lambda: {"text": FLOW.format(name=f"new-{next(_fresh)}", about="Greets.")},
        "flows.start": lambda: {"flow": ids["flow"], "input": {"client": "Bakery"}},
        "gate.request": lambda: mail | {"subject": f"Offer {next(_fresh)}"},
        "records.add": lambda: {"type": "Clients", "values": {"name": f"New {next(_fresh)}"}},
        "tasks.request": lambda: {"title": f"New {next(_fresh)}", "text": LETTER},
        "tasks.comment": lambda: {"id": ids["task"], "text": LETTER},
        "threads.add": lambda: {"provider": "claude"},
    }


def _over_http(person: Person, tool: str, arguments: Callable[[], Arguments]) -> int | None:
    with person.http.stream("POST", f"/v1/call/{tool}", json=arguments()) as reply:
        if reply.status_code == 404:
            return None
        assert reply.is_success, (tool, reply.read())
        if reply.headers["content-type"].startswith("text/event-stream"):
            return len(next(line for line in reply.iter_lines() if line.startswith("data:")))
        return len(reply.read())


def _over_mcp(agent: Agent, tool: str, arguments: Callable[[], Arguments]) -> int | None:
    headers, body = mcp_call(MODERN, tool.replace(".", "_"), arguments())
    reply = agent.http.post("/mcp", headers=headers, json=body).raise_for_status()
    if (result := reply.json()["result"]).get("isError"):
        assert result["structuredContent"]["error"]["code"] == "not_found", (tool, result)
        return None
    return len(reply.content)


def _list_over_mcp(agent: Agent) -> int:
    headers = {"Accept": "application/json, text/event-stream"}
    body = {"jsonrpc": "2.0", "id": 1, "method": "tools/list"}
    reply = agent.http.post("/mcp", headers=headers, json=body)
    assert reply.json()["result"]["tools"]
    return len(reply.content)


def _tools(space: Daemon, person: Person, ids: dict[str, str]) -> Iterator[Use]:
    known = {tool["name"]: tool for tool in person.call("system.tools")["tools"]}
    reads = _reads(space, person, ids)
    reads += [
        (name, {})
        for name, tool in known.items()
        if tool["kind"] == "read" and not tool["input"].get("required")
        if name not in _NOT_TIMED and not name.startswith(("workspaces.", "records.preview"))
    ]
    reads.remove(("tasks.get", {}))
    reads.append(("workspaces.list", {}))
    calls = [(tool, tool, arguments) for tool, arguments in _writes(ids).items()]
    for tool, arguments in reads:
        telling = (f"{k}={v}" if v in (COMMON, RARE) else k for k, v in arguments.items())
        calls.append((" ".join([tool, *telling]), tool, arguments.copy))

    for_agents = {name for name, tool in known.items() if not tool["person_only"]}
    agent = person.add_agent(f"wide-{next(_fresh)}", tools=sorted(for_agents))
    for name, tool, arguments in calls:
        interface = "Stream" if tool.endswith((".watch", ".follow")) else "HTTP"
        yield Use(interface, name, partial(_over_http, person, tool, arguments))
    yield Use("MCP", "tools/list", partial(_list_over_mcp, agent))
    for name, tool, arguments in calls:
        if tool in for_agents and not tool.endswith((".watch", ".download", "metrics.export")):
            yield Use("MCP", name, partial(_over_mcp, agent, tool, arguments))


def _get(person: Person, address: str) -> int | None:
    reply = person.http.get(address, follow_redirects=True)
    return None if reply.status_code == 404 else len(reply.raise_for_status().content)


def _pages(space: Daemon, person: Person, ids: dict[str, str]) -> Iterator[Use]:
    fullest = (f"/flows/{ids['flow']}/runs", f"/records/{space.things.clients}")
    pages = furnished_pages(space) if person is space.owner else follow_links(person, *fullest)[0]
    pages.pop("pair", None)  # Its request does not live long enough.
    parts = (route.replace("{id}", ids["chat"]) for route in NOT_PAGES if route.count("/") == 3)
    more = (*fullest, f"/files/search?q={RARE}", "/waiting", *(p for p in parts if "chats" in p))
    for name, address in (pages | {kind_of(address): address for address in more}).items():
        yield Use("Page", name, partial(_get, person, address))


def _pair(space: Daemon, person: Person) -> dict[str, str]:
    """The environment of a command line that the person has logged in, as on their own laptop."""
    laptop = f"{space.home}-laptop-{next(_fresh)}"
    environment = {**space.environment, "VYRE_HOME": laptop, "XDG_STATE_HOME": laptop}
    command = space.cli_command("login", space.url)
    with Popen(command, env=environment, stdout=PIPE, stderr=PIPE, text=True) as login:
        person.do("team.pair", request=login.stderr.readline().strip().rpartition("/")[2])
        _, complaint = login.communicate()
    assert login.returncode == 0, complaint
    return environment


def _run(space: Daemon, environment: dict[str, str], words: list[str]) -> int | None:
    command = space.cli_command(*words)
    done = run(command, env=environment, input="", capture_output=True, text=True, check=False)
    if done.returncode == 0 or (words == ["doctor"] and done.stdout):
        return len(done.stdout)
    is_refusal = environment is not space.environment and "Traceback" not in done.stderr
    assert is_refusal, (words, done.stderr)
    return None


def of(space: Daemon, person: Person) -> Iterator[Use]:
    """The server's own command line is the owner's."""
    ids = _ids(space, person)
    yield from _pages(space, person, ids)
    yield from _tools(space, person, ids)
    environment = space.environment if person is space.owner else _pair(space, person)
    for command in _COMMANDS.replace("\n", ";").split(";"):
        name = "vyre " + command.partition("{")[0].strip()
        yield Use("CLI", name, partial(_run, space, environment, command.format(**ids).split()))
