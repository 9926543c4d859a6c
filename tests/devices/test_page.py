"""The Computers page, from the code to a chat's place."""

from playwright.sync_api import expect

from tests.harness.browser import approve_in_dialog, check_accessible, press, screenshots
from tests.harness.computers import Computer, connected, need_encryption, seen
from tests.harness.network import Network


def test_a_computer_is_added_and_chosen_on_the_page(tmp_path, browsers):
    need_encryption()
    with Network(tmp_path) as network:
        owner = network.host("server.test").daemon(tmp_path / "server").set_up()
        owner.do("expose.add", name="server.test", certificate=False)
        page = browsers.signed_in(owner, "/computers")
        screenshots(page, "computers-empty")
        press(page, "Add a computer")
        expect(page.get_by_text("The first computer to show this code")).to_be_visible()
        screenshots(page, "computers-card")
        approve_in_dialog(page)
        command = page.locator("#join-command")
        expect(command).to_contain_text("vyre1.")
        screenshots(page, "computers-code")
        laptop = Computer(network.host(), tmp_path / "laptop")
        connected(owner, laptop.join(command.inner_text().split()[-1], "<b>Laptop</b>"))
        press(page, "Done")

        for button in ("Allow", "Run my chats here"):
            press(page, button)
            approve_in_dialog(page)
        expect(page.get_by_text("Runs your chats")).to_be_visible()
        expect(page.get_by_text("<b>Laptop</b>", exact=True)).to_be_visible()
        assert seen(owner, laptop)["chats"]
        check_accessible(page)
        screenshots(page, "computers")
        page.close()
