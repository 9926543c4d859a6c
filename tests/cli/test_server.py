"""Vyre on a server: behind a TLS proxy, and as a system service."""

import json
import subprocess

import httpx2
import pytest

from tests.harness.programs import program
from tests.harness.proxy import free_port, start_proxy
from vyre_kit.passkey import Passkey


def test_the_first_owner_enrols_under_a_public_name_behind_a_tls_proxy(fresh, tmp_path):
    name, port = "vyre.example.com", free_port()
    url = f"https://{name}:{port}"
    address, _, code = fresh.start("--url", url).state["setup_url"].partition("#")
    assert address == f"{url}/setup"
    trust = start_proxy(fresh, tmp_path, name, port)
    headers = {"Host": f"{name}:{port}", "Origin": url}
    with httpx2.Client(headers=headers, verify=trust, trust_env=False) as browser:

        def auth(step, **body):
            place = f"https://127.0.0.1:{port}/v1/auth/{step}"
            return browser.post(place, json=body, extensions={"sni_hostname": name})

        options = auth("enrol/options", code=code, name="Owner").json()
        assert options["rp"]["id"] == name
        enrolled = auth("enrol", code=code, credential=Passkey(url).create(options))
        assert enrolled.status_code == 200 and "Secure" in enrolled.headers["set-cookie"]

    # The name leads nowhere on this machine, so these work only over loopback.
    assert fresh.json("keys", "add", "agent")["held"]["url"].startswith(url)
    fresh.stop()
    moved = fresh.vyre("up", "--url", "")
    assert f"passkeys belong to {name}" in moved.stderr
    assert f"passkeys belong to {name}" in fresh.refusal("doctor")


def test_doctor_and_the_client_check_the_proxys_certificate(fresh, tmp_path):
    port = free_port()
    fresh.start("--url", f"https://localhost:{port}")
    start_proxy(fresh, tmp_path, "localhost", port)
    assert "certificate verify failed" in fresh.refusal("doctor")
    fresh.environment["SSL_CERT_FILE"] = str(tmp_path / "ca.pem")
    assert "leads here" in fresh.vyre("doctor").stdout


@pytest.mark.parametrize("url", ["http://vyre.example.com", "https://192.0.2.1"])
def test_an_address_on_which_passkeys_cannot_work_is_refused(fresh, url):
    assert "Passkeys" in fresh.refusal("up", "--port", 0, "--url", url)


def test_the_service_gets_a_user_its_own_code_and_the_old_home(fresh, tmp_path):
    analyze, root = program("systemd-analyze"), tmp_path / "root"
    root.mkdir()
    fresh.start().set_up()
    install = ["service", "install", "--root", root, "--from", fresh.home, "--yes"]
    assert "`vyre down`" in fresh.refusal(*install)
    key = fresh.json("log", "key")
    fresh.stop()
    fresh.vyre(*install)
    assert not fresh.home.exists()
    assert (root / "etc/passwd").read_text().startswith("vyre:")
    assert (root / "etc/systemd/system/multi-user.target.wants/vyre.service").is_symlink()

    # The copy runs the moved home, and loads nothing from where it was copied.
    python = root / "opt/vyre/bin/python"
    where = "import vyre_kernel, typer; print(vyre_kernel.__file__, typer.__file__)"
    files = subprocess.check_output([python, "-I", "-c", where], text=True).split()
    assert all(file.startswith(str(root)) for file in files)
    fresh.environment["VYRE_HOME"] = str(root / "var/lib/vyre")
    subprocess.run([python, "-I", "-m", "vyre", "up"], env=fresh.environment, check=True)
    assert fresh.json("status")["name"] == "Owner" and fresh.json("log", "key") == key

    unit = tmp_path / "vyre.service"
    text = fresh.vyre("service", "install", "--print").stdout
    assert text == (root / "etc/systemd/system/vyre.service").read_text()
    unit.write_text(text.replace("=/opt/", f"={root}/opt/"))
    verified = subprocess.run([analyze, "verify", unit], capture_output=True, text=True)
    assert verified.returncode == 0 and "vyre" not in verified.stderr, verified.stderr
    judge = [analyze, "security", "--offline=true", "--threshold=40", "--json=short", unit]
    passed = {row["json_field"] for row in json.loads(subprocess.check_output(judge)) if row["set"]}
    assert {"UserOrDynamicUser", "ProtectHome", "ProtectSystem", "NoNewPrivileges"} <= passed

    fresh.stop()
    fresh.vyre("service", "uninstall", "--root", root, "--yes")
    assert not python.exists() and (root / "var/lib/vyre/keys/seal.key").exists()
