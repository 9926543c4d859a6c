"""Mistakes that a module could make, which the kernel refuses or contains."""

import pytest

from tests.harness.daemon import eventually
from tests.harness.space import LocalSpace
from vyre_kernel import contract as k


def test_content_cannot_have_a_field_that_the_kernel_would_overwrite():
    with pytest.raises(TypeError, match="`tool` and `salt`"):

        class Plan(k.Content):
            tool: str


def test_a_job_that_always_crashes_is_given_up(tmp_path):
    module, tries = k.Module("faulty"), []

    @module.tool(kind=k.Kind.WRITE, resource="faulty")
    async def crash(call, args: k.Args) -> dict:
        """Crash."""
        tries.append(1)
        raise ValueError

    async def schedule():
        async with local.space.gateways["faulty"].work() as work:
            await local.space.jobs.schedule(work, k.Chain((owner.id,)), "faulty.crash", {})

    with LocalSpace(tmp_path / "home", module) as local:
        owner = local.set_up()
        local.run(schedule)
        eventually(lambda: local.advance(k.limits.HOUR) or not local.rows("SELECT 1 FROM jobs"))
    assert len(tries) == 10


def test_only_a_grant_of_ones_own_can_be_handed_on(tmp_path):
    with LocalSpace(tmp_path / "home") as local:
        owner = local.set_up()

        async def hand_on(parent):
            grant = k.Grant("g_child", "agent:a", frozenset({"read"}), "notes/a", parent=parent)
            async with local.space.work(k.Chain((owner.id,))) as work:
                await local.space.access.grant(work, grant)

        with pytest.raises(k.NotFound):
            local.run(hand_on, k.roles.OWNER)
        local.run(hand_on, local.grant(owner.id, ["read"], "notes").id)
        assert "g_child" in local.space.policy.grants
