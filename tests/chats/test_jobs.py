"""Chats that a module starts for an agent, through the internal tools."""

import pytest

from tests.harness.chats import Chat, add_account, install_providers, of_type, said
from tests.harness.daemon import eventually
from tests.harness.models import Pause, Say, Tool
from tests.harness.space import LocalSpace
from vyre_adapters.sessions.frames import Notice, Text
from vyre_adapters.sessions.interface import Batch
from vyre_kernel.errors import Invalid
from vyre_modules.threads.recorder import Recorder

MAIL = {"via": "mailbox", "to": ["client@example.com"], "text": "Here.", "reason": "Asked"}
MODULES = ("connections", "gate", "keys", "projects", "providers", "threads", "web", "audit")


@pytest.fixture
def space(tmp_path, models):
    with LocalSpace(tmp_path / "home", *MODULES, "system", "vault") as running:
        running.owner = running.set_up()
        install_providers(running, "claude")
        add_account(running.owner, models)
        yield running


def test_a_job_runs_as_its_whole_chain_with_only_its_own_tools_and_budget(space, models):
    owner, asker = space.owner, space.add_person("Asker")
    owner.add_agent("clerk")
    clerk = space.link("clerk")

    def job(verb, **arguments):
        return space.call([asker.id, "module:threads"], f"threads.{verb}", **arguments).result

    wanted = {"agent": clerk, "purpose": "task_1", "text": "Bill the client.", "budget": 400}
    wanted |= {"tools": ["gate.request", "gate.get"], "instructions": "Be brief.", "title": "Bill"}
    assert owner.error("threads.start_job", **wanted)["code"] == "not_found"
    with pytest.raises(Invalid, match="asker"):
        job("start_job", **wanted, asker=[owner.id])
    models.script(Tool("gate_request", **MAIL), Say("It waits."))

    started = job("start_job", **wanted)

    chat = Chat(asker, started["id"])
    (card,) = of_type(chat.finish(), "hold")
    chain = [link["name"] for link in asker.call("gate.get", id=card["id"])["chain"]]
    assert chain == ["Asker", "Owner", "clerk", "Claude Code"]
    offered = [tool["name"] for tool in models.prompts[-1].json["tools"] if "vyre" in tool["name"]]
    assert offered == ["mcp__vyre__gate_get", "mcp__vyre__gate_request"]
    assert "Be brief." in models.heard
    (ended,) = [event["data"] for event in owner.events("turn.ended")]
    assert (ended["purpose"], ended["outcome"], ended["answer"]) == ("task_1", "done", "It waits.")
    assert job("job_answer", id=chat.id, turn=started["turn"])["usage"]["output_tokens"] == 20
    assert asker.call("threads.list")["threads"] == []
    assert len(asker.call("threads.list", jobs=True)["threads"]) == 1

    models.script(Say("More. ", Pause()))
    job("continue_job", id=chat.id, text="Go on.")
    waiting = job("continue_job", id=chat.id, text="And on.")["turn"]
    chat.until("text")
    assert job("stop_job", id=chat.id) == {"stopped": True, "dropped": [waiting]}
    chat.finish("interrupted")
    eventually(lambda: len(owner.events("model.used")) == 3)
    chat.turn("One more.")
    assert (
        "budget of 400 tokens" in of_type(chat.turn("Too many.", "failed"), "error")[0]["message"]
    )


def test_an_idle_provider_sleeps_and_wakes_with_its_memory(space, models, monkeypatch):
    monkeypatch.setattr("vyre_modules.threads.room.IDLE_SECONDS", 0.1)
    chat = Chat(space.owner)
    chat.turn("Remember the heron.")

    eventually(lambda: not chat.call("get")["agents"][0]["awake"])

    frames = chat.turn("Awake?")
    assert models.heard.count("Remember the heron.") == 1
    assert of_type(frames, "notice") == of_type(frames, "error") == []


def test_a_secret_split_over_batches_and_a_restart_is_not_stored(space):
    space.owner.do("vault.put", name="shop", value="shop-secret-42", hosts=[])
    chat, gateway = Chat(space.owner), space.space.gateways["threads"]

    async def store(*frames):
        async with gateway.work() as work:
            seat = await work.db.row("SELECT * FROM thread_seats")
            Recorder(seat).record(work, Batch(list(frames), "cursor"))

    for piece in ("Use sh", "op-secret", "-42 in the shop-"):
        space.run(store, Text(piece, 1))
    space.run(store, Notice("The end."))

    assert said(chat.frames()) == "Use {{vault:shop}} in the shop-"
