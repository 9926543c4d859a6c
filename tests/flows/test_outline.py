"""A Flow in words."""

import pytest

from vyre_kernel.contract import flow_steps
from vyre_modules.flows.outline import trigger_words


def test_a_person_need_not_read_cron_to_sign_a_schedule():
    trigger = flow_steps.Trigger(cron="0 9 * * MON", zone="Europe/Berlin", catch_up="none")
    words = "At 09:00 on Monday (Europe/Berlin). If Vyre was off, missed times are left out."
    assert trigger_words(trigger) == words


@pytest.mark.parametrize("cron", ["0 9 1-31 * MON", "0 9 1 * 0-7"])
def test_a_daily_schedule_is_not_signed_as_a_rarer_one(cron):
    trigger = flow_steps.Trigger(cron=cron, zone="UTC")
    assert trigger.next_after(first := trigger.next_after(0)) == first + 86_400_000
    assert trigger_words(trigger).startswith("At 09:00 every day (UTC).")
