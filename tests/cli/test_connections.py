from pathlib import Path

from tests.cli.test_commands import approve

SHOP = Path(__file__).parents[1] / "connections/shop.yaml"


def test_operations_are_found_and_picked_from_an_openapi_file(cli, service):
    found = cli.json("connections", "openapi", SHOP, "--search", "refund")["operations"]
    assert [one["name"] for one in found] == ["create_refund"]
    picks = ["--openapi", SHOP, "--pick", "create_refund=send", "--basic", "shop"]
    added = ["connections", "add", "http", "picked", "--base-url", service.url, *picks]
    approve(cli, *added, stdin="a-password")
    assert cli.owner.approve(cli.owner.ask("picked.create_refund", amount=1))["kind"] == "send"
    assert service.requests[0].headers["Authorization"] == "Basic c2hvcDphLXBhc3N3b3Jk"


def test_a_preset_is_added_linked_shared_and_unlinked(cli):
    assert "app password" in cli.vyre("connections", "presets", "gmail").stdout
    approve(cli, "connections", "add", "preset", "gmail", "--accounts", "personal")
    approve(
        cli, "connections", "link", "gmail", "--from", "me@example.com", stdin="abcd efgh ijkl mnop"
    )
    assert cli.json("connections", "show", "gmail")["sender"] == "me@example.com"
    assert approve(cli, "connections", "share", "gmail")["result"] == {"people": []}
    cli.vyre("connections", "unlink", "gmail")
    assert "unlinked" in cli.vyre("connections", "list").stdout


def test_a_env_file_is_imported_and_its_secret_has_versions(cli, tmp_path):
    file = tmp_path / ".env"
    file.write_text("ENV_KEY=from-the-file\nPORT=80\n", encoding="utf-16")
    assert "from-the-file" not in cli.vyre("vault", "import", file, "--dry-run").stdout
    approve(cli, "vault", "import", file, "--host", "ENV_KEY=a.example")
    approve(cli, "vault", "hosts", "ENV_KEY", "b.example")
    approve(cli, "vault", "restore", "ENV_KEY", 1)
    hosts = [one["hosts"] for one in cli.json("vault", "versions", "ENV_KEY")["versions"]]
    assert hosts == [["b.example"], ["b.example"], ["a.example"]]


def test_a_notice_is_added_tested_and_removed(cli, service):
    notice = approve(cli, "notices", "add", "webhook", stdin=f"{service.url}/hook\n")["result"]
    cli.vyre("notices", "test", notice["id"])
    assert service.requests[0].target == "/hook"
    assert notice["id"] in cli.vyre("notices", "list").stdout
    cli.vyre("notices", "remove", notice["id"])
    assert cli.owner.call("notices.list")["notices"] == []


def test_an_api_that_was_added_by_command_can_be_tested(cli, service):
    operations = ["--operation", "orders read GET /orders", "--test", "orders"]
    approve(cli, "connections", "add", "http", "tested", "--base-url", service.url, *operations)
    assert "tested works" in cli.vyre("connections", "test", "tested").stdout
    assert [request.target for request in service.requests] == ["/orders"]
