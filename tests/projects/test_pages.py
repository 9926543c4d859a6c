from playwright.sync_api import expect

from tests.harness.browser import approve_in_dialog, check_accessible, press, screenshots


def look(page, name):
    check_accessible(page)
    screenshots(page, name)


def test_a_project_goes_from_clone_to_push_in_the_browser(page, owner, git_server, open_bench):
    git_server.store_token(owner)
    page.goto("/projects")
    press(page, "Clone a repository")
    page.get_by_label("Repository address").fill(git_server.url)
    page.get_by_label("Access token").select_option("git")
    press(page, "Clone")
    approve_in_dialog(page)
    expect(page.get_by_text("Start the site")).to_be_visible()
    project = page.url.rpartition("/")[2]
    page.goto(f"/projects/{project}/settings")
    press(page, "Change")
    expect(page.get_by_label("Access token")).to_have_value("{{vault:git}}")
    press(page, "Save")
    approve_in_dialog(page)
    page.goto(f"/projects/{project}")
    press(page, "Edit")
    page.get_by_label("AGENTS.md").fill("Run the **tests** first.")
    press(page, "Save")
    expect(page.locator("#instructions strong")).to_have_text("tests")

    bench = open_bench(project)
    bench.write(path="src/app.py", text="print('<script>alert(1)</script>\u202e')\n")
    bench.snapshot(label="Change the greeting")
    bench.write(path="mistake", text="oops\n")
    bench.snapshot(label="Make a mistake")
    page.reload()
    page.get_by_role("link", name="Workspace").click()
    press(page, "Undo Make a mistake")
    expect(page.locator(".diff")).to_have_count(1)
    press(page, "Merge")
    page.locator("#merge").get_by_label("Message").fill("Greet differently")
    press(page.locator("#merge"), "Merge")
    expect(page.locator(".diff")).to_have_count(0)

    held = owner.ask("projects.push", project=project, reason="The greeting is ready")
    page.goto(held["url"])
    expect(page.locator(".added").first).to_contain_text("<script>alert(1)</script>U+202E")
    press(page, "Approve")
    expect(page.locator(".hold .badge.good", has_text="Done")).to_be_visible()
    assert git_server.tip() == owner.call("projects.get", project=project)["commits"][0]["id"]

    page.goto(f"/projects/{project}/settings")
    press(page, "Approve hosts")
    page.get_by_label("npm, for JavaScript").check()
    press(page, "Review")
    approve_in_dialog(page)
    expect(page.get_by_role("button", name="Revoke registry.npmjs.org")).to_be_visible()
    for name in ("Files", "src", "app.py"):
        page.get_by_role("link", name=name, exact=True).last.click()
    expect(page.locator(".projects-file")).to_contain_text("<script>")


def test_research_is_turned_on_and_a_held_address_is_shown(page, daemon, owner, service):
    page.goto("/research")
    page.get_by_label("Hosts on your own network").fill(f"127.0.0.1:{service.port}")
    press(page, "Turn on")
    approve_in_dialog(page)
    expect(page.get_by_role("button", name="Turn off")).to_be_visible()
    page.get_by_role("link", name="SearXNG").click()
    page.get_by_label("Address").fill(service.url)
    press(page, "Add connection")
    approve_in_dialog(page)
    expect(page.get_by_text("web.search")).to_be_visible()
    look(page, "search-engine")

    service.answer = lambda request: (200, {"results": [{"url": service.url, "title": "Tides"}]})
    assert "Tides" in daemon.vyre("web", "search", "high", "tide").stdout
    assert '"title": "Tides"' in daemon.vyre("web", "fetch", service.url).stdout
    url = f"{service.url}/?clients=42"
    page.goto(owner.add_agent(tools=["web.fetch"]).ask("web.fetch", url=url)["url"])
    expect(page.locator(".hold code").first).to_have_text(url)

    assert "searxng" in daemon.vyre("connections", "list").stdout
    page.goto("/connections")
    entry = page.locator(".entry[data-key='searxng']")
    entry.get_by_role("button", name="Test").click()
    expect(page.get_by_text("It works.")).to_be_visible()
    look(page, "search-connection")
    entry.get_by_role("button", name="Remove").click()
    approve_in_dialog(page)
    expect(entry).to_have_count(0)
    assert owner.error("web.search", query="tides")["code"] == "conflict"
    assert owner.call("web.fetch", url=service.url)["status"] == 200
