"""Agents' jobs, each of which follows a script of its own however they interleave."""

import json

import pytest

from tests.harness.chats import add_account, install_providers, ready_to_chat
from tests.harness.daemon import eventually
from tests.harness.models import Fail, Models, Pause, Say, Tool
from tests.harness.space import LocalSpace


def finish(summary="Did it.", **more):
    """The steps with which a job ends well."""
    return Tool("tasks_finish", summary=summary, **more), Say("Finished.")


class JobModels(Models):
    """`doing` and `checking` script all the jobs for the task of that title, one after another."""

    def __init__(self):
        super().__init__()
        self._scripts = {}

    def doing(self, title, *steps):
        self._script(f"# Your task: {title}", steps)

    def checking(self, title, *steps):
        self._script(f"# Check this task: {title}", steps)

    def told(self, title):
        """Each prompt of those jobs, as JSON text."""
        texts = (json.dumps(prompt.json, ensure_ascii=False) for prompt in self.prompts)
        return [text for text in texts if f" task: {title}\\n" in text]

    def _script(self, heading, steps):
        self._scripts[heading + "\\n"] = self._queued(steps)

    def _next(self, request):
        text = json.dumps(request.json, ensure_ascii=False)
        for heading, steps in list(self._scripts.items()):
            if heading in text:
                self.prompts.append(request)
                while steps and isinstance(steps[0], Pause):
                    self._pauses.append(steps[0])
                    steps.popleft().hold()
                if steps and isinstance(steps[0], Fail):
                    return steps[0]
                return steps.popleft() if steps else Say("Done.")
        return super()._next(request)


def reaches(person, task, state, job=None):
    """The task, once it is in this state. One that is stuck instead fails the test at once."""

    def look():
        found = person.call("tasks.get", id=task)
        assert state == "stuck" or found["state"] != "stuck", found["reason"]
        return found["state"] == state and job in (None, found["job"]) and found

    return eventually(look)


@pytest.fixture(scope="module")
def office(tmp_path_factory):
    """One daemon for a whole file: `.owner`, `.models`, and the shared agents clerk and editor."""
    with ready_to_chat(tmp_path_factory.mktemp("office"), JobModels()) as daemon:
        for name in ("clerk", "editor"):
            daemon.owner.do("agents.add", name=name, provider="claude", shared=True)
        yield daemon


@pytest.fixture(scope="module")
def workshop(tmp_path_factory):
    """The same with no agent yet, and in this process, so that a test can call as any chain."""
    modules = ("agents", "connections", "documents", "files", "flows", "goals", "projects")
    modules += ("providers", "records", "rules", "tasks", "team", "threads", "vault", "web")
    home = tmp_path_factory.mktemp("workshop") / "home"
    with JobModels() as models, LocalSpace(home, *modules) as space:
        space.owner, space.models = space.set_up(), models
        install_providers(space, "claude")
        add_account(space.owner, models)
        yield space
        assert space.complaints() == []
