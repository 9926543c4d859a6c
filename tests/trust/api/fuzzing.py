"""Calls every tool of a real daemon with generated arguments, and writes a report.

Usage: python -m tests.trust.api.fuzzing FOLDER EXAMPLES VARIATIONS SEED [TOOL_PREFIX...]

For each tool, schemathesis makes its simplest valid and invalid arguments and EXAMPLES more. With
0.1, it does so for one tool in ten. VARIATIONS more are real arguments with one awkward part.

Generated arguments name any host, so this refuses to run where a network is in reach.
"""

import json
import os
import random
import sys
import time
from collections import Counter, defaultdict
from contextlib import ExitStack
from pathlib import Path

import httpx2

from tests.harness.daemon import Daemon
from tests.trust.api.generating import Operations, confined, variations
from tests.trust.api.seeding import UPLOADS, World
from tests.trust.offline import require_offline

# These end what other tools need, so they go last, in this order.
_ENDING = (
    *("answer", "accept", "finish", "settle", "revise", "decline", "withdraw", "reject", "cancel"),
    *("unlink", "unshare", "uninvite", "unregister", "revoke", "disable", "turn_off", "retire"),
    *("delete", "bin", "remove", "restore", "erase", "rules.add", "pause", "resume", "sign_out"),
)
_WAITING = ("gate.wait", "log.feed", "team.await_phone")
# A generated hold is approved only if it is of these modules, and names no address.
_APPROVABLE = (
    *("agents", "files", "flows", "goals", "keys", "log", "passkeys", "publish", "records"),
    *("rules", "system", "tasks", "team", "threads", "vault", "workspaces"),
)
_ADDRESSES = ("route", "channels", "hosts", "domain", "url")


def _turn(tool):
    ends = [n for n, end in enumerate(_ENDING) if tool == end or f".{end}" in tool]
    return max(ends, default=-1), tool


class Fuzzer:
    def __init__(self, world, folder, number):
        self.world, self.folder, self.number = world, folder, number
        self.callers = {"owner": world.owner, "agent": world.agent}
        documents = {n: c.http.get("/v1/openapi.json").json() for n, c in self.callers.items()}
        self.operations = Operations(documents["owner"])
        self.offered = {
            name: sorted(path.rpartition("/")[2] for path in document["paths"])
            for name, document in documents.items()
        }
        self.statuses = {name: defaultdict(Counter) for name in self.callers}
        self.faults, self.refusals, self.approved = [], {}, 0
        self._log = world.cleanup.enter_context((world.daemon.home / "vyred.log").open())

    def try_tool(self, tool, examples, most_varied):
        chance = random.Random(f"{self.number} {tool}")
        types, required = self.operations.fields(tool)
        real = self.world.real(tool, types)
        # Only an agent that works in a chat may leave out its workspace or its task.
        wanted = [*required, *types.keys() & {"workspace", "id"} & real.keys()]
        good = {name: real.get(name, "a") for name in sorted(wanted)} | self.world.example(tool)
        varied = list(variations(good, types))
        calls = chance.sample(varied, min(len(varied), most_varied))
        calls += [good | {name: 2**64} for name, kinds in types.items() if "integer" in kinds]
        whole, part = divmod(examples, 1)
        count = int(whole) + (chance.random() < part)
        for valid in (True, False) if count else ():
            for made in self.operations.generated(tool, valid, count + 1, self.number):
                if isinstance(made, dict) and made:
                    calls.append(good | dict([chance.choice(list(made.items()))]))
                    made |= {n: real[n] for n in made if n in real and chance.random() < 0.7}
                calls.append(made)
        for arguments in [*calls, good]:  # Last, since it may use up what it names.
            content = chance.choice([*UPLOADS, chance.randbytes(40)])
            if arguments is good or chance.random() < 0.5:
                content = self.world.upload(tool)
            names = [name for name in self.callers if tool in self.offered[name]]
            for name in names if arguments is good else [chance.choice([*names, "owner"])]:
                self._call(name, tool, confined(arguments, self.folder), content, arguments is good)

    def _call(self, name, tool, arguments, content, is_good):
        path, encoded = self.operations.paths[tool], json.dumps(arguments, default=repr)
        sent = {"content": encoded}
        if path.startswith("/v1/upload/"):
            sent = {"params": {"args": encoded[:10_000]}, "content": content}
        patience, status, text = 0.2 if tool in _WAITING else 90, "waited", ""
        try:
            with self.callers[name].http.stream("POST", path, timeout=patience, **sent) as reply:
                status = reply.status_code
                if "event-stream" not in reply.headers.get("content-type", ""):
                    text = reply.read().decode(errors="replace")
        except httpx2.TransportError as error:
            if not (tool in _WAITING and isinstance(error, httpx2.TimeoutException)):
                status, text = "broke off", repr(error)
        self.statuses[name][tool][str(status)] += 1
        if "Too many new requests" in text[:100]:  # The tool never saw these arguments.
            time.sleep(0.5)
            self._call(name, tool, arguments, content, is_good)
        elif status == 202:
            self._decide(tool, json.loads(text)["held"])
        elif status == 401 and name == "owner":
            self.world.owner.sign_in()
        elif is_good and name == "owner" and status != 200:
            self.refusals[tool] = text
        call = {"caller": name, "tool": tool, "arguments": encoded[:600], "status": status}
        if complaints := self._complaints():
            self._note({**call, "log": complaints})
        elif status in (500, "broke off") or "failed inside Vyre" in text[:200]:
            self._note({**call, "reply": text})

    def _note(self, fault):
        self.faults.append(fault)
        print(json.dumps(fault), flush=True)

    def _decide(self, tool, held):
        owner, listed = self.world.owner, [{"id": held["id"], "digest": held["digest"]}]
        shown = owner.post("gate.get", {"id": held["id"]}).json().get("result")
        harmless = (
            tool.partition(".")[0] in _APPROVABLE and shown and not _names_address(shown["content"])
        )
        if harmless and (asked := owner.post("gate.challenge", {"holds": listed})).is_success:
            proof = {"holds": listed, "credential": owner.passkey.sign(asked.json()["result"])}
            self.approved += owner.post("gate.approve", proof).is_success
        owner.post("gate.reject", {"id": held["id"]})

    def _complaints(self):
        lines = [line for line in self._log.readlines() if line.startswith("{")]
        return [line for line in lines if '"error"' in line or '"critical"' in line]


def _names_address(content):
    if isinstance(content, list):
        return any(map(_names_address, content))
    if not isinstance(content, dict):
        return False
    return any(map(content.get, _ADDRESSES)) or _names_address(list(content.values()))


def main(folder, examples, most_varied, number, *only):
    require_offline()
    folder = Path(folder)
    os.chdir(folder)
    os.environ["HOME"] = str(folder)
    with ExitStack() as cleanup:
        daemon = cleanup.enter_context(Daemon(folder / "home")).start()
        fuzzer = Fuzzer(World(daemon, cleanup), folder, int(number))
        for tool in sorted(fuzzer.offered["owner"], key=_turn):
            if tool.startswith(only or ""):
                fuzzer.try_tool(tool, float(examples), int(most_varied))
    facts = ("offered", "statuses", "faults", "refusals", "approved")
    report = {name: getattr(fuzzer, name) for name in facts}
    (folder / "report.json").write_text(json.dumps({**report, "log": daemon.complaints()}))


if __name__ == "__main__":
    main(*sys.argv[1:])
