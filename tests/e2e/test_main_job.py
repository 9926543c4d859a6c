"""An agent asks, a person changes a word and signs, and exactly that goes out once."""

import json

import httpx2
import pytest
from mcp import ClientSession
from mcp.client.streamable_http import streamable_http_client
from playwright.sync_api import expect

from tests.harness.browser import approve_in_dialog, press, run_async
from tests.harness.daemon import Daemon


@pytest.fixture
def machine(tmp_path):
    machine = Daemon(tmp_path / "home")
    machine.up = json.loads(machine.vyre("up", "--port", "0", "--json").stdout)
    yield machine
    machine.vyre("down")
    assert machine.complaints() == []


async def call_over_mcp(url, key, tool, arguments):
    headers = {"Authorization": f"Bearer {key}"}
    async with (
        httpx2.AsyncClient(headers=headers, timeout=60, trust_env=False) as http,
        streamable_http_client(f"{url}/mcp", http_client=http) as streams,
        ClientSession(*streams) as session,
    ):
        await session.initialize()
        return (await session.call_tool(tool, arguments)).structured_content


def set_up(page, link):
    page.goto(link)
    page.get_by_label("Your name").fill("Owner")
    press(page, "Create a passkey")
    page.get_by_label("I have put it somewhere safe").check()
    press(page, "Continue")


def add_mail_account(page, server):
    page.get_by_role("link", name="Connections").click()
    press(page, "New connection")
    page.get_by_role("link", name="Mail account").click()
    page.get_by_text("Private certificate authority").click()
    settings = server.settings()
    for name in ("name", "from", "host", "port", "username", "ca"):
        page.locator(f"[name={name}]").fill(str(settings[name]))
    page.get_by_label("Password").fill(server.password)
    press(page, "Add connection")
    approve_in_dialog(page)
    page.wait_for_url("**/connections")


def make_key(page):
    page.get_by_role("link", name="Agents' keys").click()
    press(page, "New key")
    page.get_by_role("textbox", name="Agent's name").fill("assistant")
    press(page, "Make the key")
    approve_in_dialog(page)
    expect(page.locator("#key")).to_contain_text("vyre_")
    key = page.locator("#key").inner_text()
    press(page, "Done")
    return key


def test_the_edited_words_go_out_once(machine, browsers, mail_server, tmp_path):
    url = machine.up["url"]
    page = browsers.visitor(url)
    set_up(page, machine.up["setup_url"])
    add_mail_account(page, mail_server)
    key = make_key(page)
    page.get_by_role("link", name="Needs you").click()
    expect(page.get_by_text("Nothing needs you")).to_be_visible()

    mail = {"via": "work", "to": ["client@example.com"], "subject": "Delivery"}
    mail |= {"text": "It arrives on Monday.\n", "reason": "The client asked."}
    held = run_async(call_over_mcp(url, key, "gate_request", mail))["held"]
    expect(page.locator(".mail-text")).to_have_text("It arrives on Monday.")
    press(page, "Edit")
    page.get_by_label("Message").fill("It arrives on Tuesday.\n")
    press(page, "Save changes")
    expect(page.locator(".mail-text")).to_have_text("It arrives on Tuesday.")
    assert mail_server.deliveries == []
    press(page, "Approve")

    outcome = run_async(call_over_mcp(url, key, "gate_wait", {"id": held["id"]}))
    assert (outcome["state"], outcome["content"]["text"]) == ("done", "It arrives on Tuesday.\n")
    expect(page.get_by_text("Approved and sent.")).to_be_visible()
    machine.vyre("log", "verify")
    export = tmp_path / "log.jsonl"
    export.write_text(machine.vyre("log", "export").stdout)
    machine.vyre("down")
    machine.vyre("log", "verify", export)

    (delivery,) = mail_server.deliveries
    assert delivery.recipients == ["client@example.com"]
    assert (delivery.message["Subject"], delivery.text) == ("Delivery", "It arrives on Tuesday.\n")
    assert mail_server.password not in export.read_text()
