import re

from playwright.sync_api import expect

from tests.harness.browser import approve_in_dialog, check_accessible, press, screenshots
from tests.trust.backups import members


def test_the_key_that_the_browser_shows_opens_what_the_server_makes(owner, browsers, tmp_path):
    page, folder = browsers.signed_in(owner, "/backups"), tmp_path / "disk" / "copies"
    folder.mkdir(parents=True)
    sent = []
    page.on("request", lambda request: sent.append(request.post_data or ""))
    screenshots(page, "backups-empty")
    press(page, "Set up backups")
    expect(page.locator("#recovery-key")).to_have_text(re.compile("^AGE-SECRET-KEY-1"))
    key = page.locator("#recovery-key").inner_text()
    with page.expect_download() as saving:
        press(page, "Save as a file")
    assert key in saving.value.path().read_text()
    page.get_by_label("I have put it somewhere safe").check()
    page.get_by_label("Folder on the server").fill(str(folder))
    check_accessible(page)
    screenshots(page, "backups-key")
    press(page, "Continue")
    expect(page.locator("#approval")).to_contain_text("Every day at 03:00")
    screenshots(page, "backups-card")
    approve_in_dialog(page)

    press(page, "Back up now")
    page.get_by_text("File", exact=True).click()
    expect(page.get_by_text(re.compile(r"tar\.gz\.age"))).to_be_visible()
    assert key not in page.content() and not any(key in body for body in sent)
    with page.expect_download() as saving:
        press(page, "Download one")
    for file in (saving.value.path(), *folder.iterdir()):
        assert "data/vyre.db" in members(file.read_bytes(), key)

    folder.parent.rename(tmp_path / "unplugged")
    press(page, "Back up now")
    expect(page.get_by_text("The last backup failed")).to_be_visible()
    check_accessible(page)
    screenshots(page, "backups")
    page.goto("/")
    expect(page.get_by_role("heading", name="Backups are not being made")).to_be_visible()
