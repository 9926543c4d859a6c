"""One Space through a small team's week, with only pages and commands, and ordinary mistakes."""

import pytest

from tests.journey import going_public, moving, settling_in, working
from tests.journey.week import Week


@pytest.mark.timeout(600)
def test_a_team_needs_no_id_no_json_and_no_source_for_a_week(tmp_path, browsers):
    with Week(tmp_path, browsers) as week:
        settling_in.set_up(week)
        settling_in.invite_a_member_and_a_guest(week)
        settling_in.connect_mail_with_a_wrong_password_first(week)
        settling_in.connect_an_api(week)
        settling_in.import_clients_as_excel_saves_them(week)
        working.install_a_provider(week)
        working.chat_with_two_providers(week)
        working.delegate_a_goal(week)
        working.build_a_flow_as_the_member(week)
        working.approve_on_a_phone(week)
        working.publish_a_page(week)
        moving.join_a_second_machine(week)
        moving.back_up_and_restore(week)
        moving.everything_still_works(week)
        going_public.move_to_a_name(week)
        going_public.pair_a_phone_by_its_qr_code(week)
        assert week.server.complaints() == []
