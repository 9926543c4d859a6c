"""A Flow in words."""

from vyre_kernel.contract import flow_steps
from vyre_modules.flows.outline import trigger_words


def test_a_person_need_not_read_cron_to_sign_a_schedule():
    trigger = flow_steps.Trigger(cron="0 9 * * MON", zone="Europe/Berlin", catch_up="none")
    words = "At 09:00 on Monday (Europe/Berlin). If Vyre was off, missed times are left out."
    assert trigger_words(trigger) == words
