"""Chats with the real providers' programs, which talk to the scripted model."""

from contextlib import contextmanager

import pytest

from tests.harness.browser import run_async
from tests.harness.daemon import Daemon
from tests.harness.models import Models
from tests.harness.providers import installed

MODEL_KEY = "sk-real-0123456789abcdefghij"


def add_account(person, models, name="models", /, **options):
    """One account that serves all three APIs."""
    facts = {"type": "compatible", "apis": ["anthropic", "responses", "chat"], "shared": True}
    facts |= {"key": MODEL_KEY, "base_url": models.url}
    return person.do("providers.add", name=name, **facts | options)


def install_providers(daemon, *names):
    """Also ends the daemon's sessions with the test, since they outlive a daemon."""
    installs = installed(*names)
    if not (daemon.home / "providers").exists():
        (daemon.home / "providers").symlink_to(installs)
        daemon.cleanup.callback(end_sessions, daemon)


def end_sessions(daemon):
    from vyre_adapters.sessions.local import LocalRunner

    async def end():
        runner = LocalRunner(daemon.home / "sessions", vyre_home=daemon.home, installs=daemon.home)
        for session in await runner.running():
            await runner.erase(session)

    daemon.stop()
    run_async(end())


def said(frames):
    return "".join(frame["text"] for frame in frames if frame["type"] == "text")


def of_type(frames, kind):
    return [frame for frame in frames if frame["type"] == kind]


class Chat:
    """Reads on from where it last stopped."""

    def __init__(self, person, thread=None, **options):
        self.person, self.read = person, 0
        self.facts = person.call("threads.get", id=thread) if thread else None
        self.facts = self.facts or person.call("threads.add", **{"provider": "claude", **options})
        self.id, self.workspace = self.facts["id"], self.facts["workspace"]

    def call(self, verb, /, **arguments):
        return self.person.call(f"threads.{verb}", id=self.id, **arguments)

    def until(self, kind):
        frames = []
        with self.person.stream("threads.follow", id=self.id, after=self.read) as stream:
            for frame in stream:
                frames.append(frame)
                self.read = frame["n"]
                if frame["type"] == kind:
                    return frames
                assert frame["type"] != "turn_end", frames
        raise AssertionError(f"The stream ended before any {kind}: {frames}")

    def turn(self, text, outcome="done", **options):
        self.call("send", text=text, **options)
        return self.finish(outcome)

    def finish(self, outcome="done"):
        frames = self.until("turn_end")
        assert frames[-1]["outcome"] == outcome, frames
        return frames

    def frames(self):
        return self.call("frames", limit=5000)["frames"]


@contextmanager
def ready_to_chat(folder, scripted):
    """A daemon with `.owner`, `.models`, and a shared account for that model."""
    with scripted as models, Daemon(folder / "home") as daemon:
        daemon.owner, daemon.models = daemon.start().set_up(), models
        install_providers(daemon, "claude")
        add_account(daemon.owner, models)
        yield daemon
    assert daemon.complaints() == []


@pytest.fixture(scope="module")
def studio(tmp_path_factory):
    """One such daemon for a whole file."""
    with ready_to_chat(tmp_path_factory.mktemp("studio"), Models()) as daemon:
        yield daemon
