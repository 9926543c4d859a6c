"""What an installed Vyre must have, and do."""

import json
from contextlib import contextmanager

from playwright.sync_api import expect

from tests.e2e.test_main_job import add_mail_account, call_over_mcp, make_key, set_up
from tests.harness.browser import press, run_async
from tests.harness.installs import run


@contextmanager
def up(installation, folder):
    with installation.machine(folder) as machine:
        machine.up = json.loads(machine.vyre("up", "--port", "0", "--json").stdout)
        machine.url = machine.up["url"]
        try:
            yield machine
        finally:
            machine.vyre("down")
    assert machine.complaints() == []


def missing_files(installation):
    """Each file of each package in the source that was not installed as it is."""
    asked = "import vyre_door; print(vyre_door.__path__[0], end='')"
    site = installation.site
    found = run(installation.bin / "python", "-c", asked, env=installation.environment, cwd="/")
    assert found == str(site / "vyre_door")
    packages = [file.parent for file in installation.source.glob("*/vyre*/__init__.py")]
    files = {
        file: site / file.relative_to(package.parent)
        for package in packages
        for file in package.rglob("*")
        if file.is_file()
    }
    assert {".html", ".js", ".css", ".yaml", ".toml", ".typ"} <= {file.suffix for file in files}
    return [
        str(file.relative_to(installation.source))
        for file, copy in files.items()
        if not copy.exists() or copy.read_bytes() != file.read_bytes()
    ]


def send_one_mail(machine, page, mail_server):
    """Set-up, a connection, a key, a held mail and its approval, all but the asking in the page."""
    set_up(page, machine.up["setup_url"])
    add_mail_account(page, mail_server)
    key = make_key(page)
    page.get_by_role("link", name="Needs you").click()
    mail = {
        "via": "work",
        "to": ["client@example.com"],
        "text": "It is here.\n",
        "reason": "Asked.",
    }
    held = run_async(call_over_mcp(machine.url, key, "gate_request", mail))["held"]
    expect(page.locator(".mail-text")).to_have_text("It is here.")
    assert mail_server.deliveries == []
    press(page, "Approve")
    return run_async(call_over_mcp(machine.url, key, "gate_wait", {"id": held["id"]}))


def advice_without_extras(machine, page):
    """What documents and the engine say."""
    page.goto("/models")
    engine = page.locator("[data-key=vyre]").inner_text()
    template = machine.home.with_name("hello.md")
    template.write_text("Hello")
    machine.vyre("files", "put", template)
    return machine.vyre("documents", "make", "hello.md", "hello.pdf", check=False).stderr, engine
