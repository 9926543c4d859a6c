"""Each check in the log, met by a case that no other check would stop."""

import asyncio
from dataclasses import replace

import pytest

from vyre_kernel import limits
from vyre_kernel.errors import CannotStart, Conflict
from vyre_kernel.kinds import Kind
from vyre_proof import checkpoints

LAST_DONE = """SELECT max(seq) FROM events WHERE instr(body, CAST('"hold.done"' AS BLOB))"""


def stop_timer(lab):
    """The log starts no other while it has one, though that one is cancelled."""
    lab.run(lambda: (lab.space.log._committed([]), lab.space.log._timer.cancel()))


def test_the_head_covers_a_checkpoint_an_act_and_a_stop_without_waiting_for_the_timer(lab):
    log, tools = lab.space.log, lab.space.tools.by_name
    pay, behind = tools["bank.pay"].handler, []
    stop_timer(lab)

    async def watched(call, paying):
        behind.append(log.size - log.head().size)
        raise Conflict("No.")

    watched.__annotations__ = pay.__annotations__
    tools["bank.pay"] = replace(tools["bank.pay"], handler=watched)
    lab.owner.approve(lab.owner.ask("bank.pay", amount=1))
    assert behind == [0]
    tools["bank.pay"] = replace(tools["bank.pay"], handler=pay, kind=Kind.ADMIN)
    lab.owner.do("bank.pay", amount=2)
    assert log.head().size >= lab.rows(LAST_DONE)[0][0]
    lab.owner.call("notes.add")
    assert lab.run(log.publish)[0] == log.head().size
    lab.owner.call("notes.add")
    assert checkpoints.check(lab.run(log.checkpoint_at, 3), log.key).size == 3
    assert log.head().size == log.size
    written = log._home.head.stat().st_ino
    lab.run(log.anchor)
    assert log._home.head.stat().st_ino == written
    lab.owner.call("notes.add")
    lab.stop()
    assert log.head().size == log.size


@pytest.mark.parametrize(
    ("ahead", "why"), [(None, "is missing"), (9, "rolled back"), (0, "another history")]
)
def test_a_home_does_not_start_without_the_history_that_its_head_names(lab, ahead, why):
    log = lab.space.log
    lab.stop()
    if ahead is None:
        log._home.head.unlink()
    else:
        log._home.head.write_text(lab.space.keyring.sign("0", log.size + ahead, bytes(32)))
    with pytest.raises(CannotStart, match=why):
        lab.start()


def test_the_timer_goes_on_until_the_head_and_the_subtrees_are_stored(lab, monkeypatch):
    log, rounds = lab.space.log, [(0, []), (10**9, [(256, b"")]), (10**9, [])]

    async def store_tiles():
        if not rounds:
            raise asyncio.CancelledError
        log._anchored, log._new_tiles = rounds.pop(0)

    stop_timer(lab)
    with monkeypatch.context() as patch:
        patch.setattr(limits, "HEAD_DELAY", 0)
        patch.setattr(log, "_store_tiles", store_tiles)
        lab.run(log._catch_up)
    assert (rounds, log._timer) == ([], None)
