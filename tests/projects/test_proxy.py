"""Real clients in the sandbox, against hosts that the test serves on loopback over TLS."""

import hashlib
import io
import json
import ssl
import tarfile
import threading
import zipfile
from pathlib import Path

import pip
import pytest
import trustme

from tests.harness.programs import program
from tests.harness.service import Service

# Loopback is not proxied in a sandbox, and here it stands for the web.
PROXIED = "export no_proxy= NO_PROXY=; "
CURL = PROXIED + "curl -sS "


@pytest.fixture
def site(owner, project):
    program("curl")
    authority, tls = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("localhost").configure_cert(tls)
    with Service(tls) as site:
        site.host, ca = f"localhost:{site.port}", authority.cert_pem.bytes().decode()
        site.url = f"https://{site.host}"
        owner.do("projects.approve_hosts", project=project, hosts=[site.host], ca=ca)
        yield site


@pytest.fixture
def bench(open_bench, project):
    return open_bench(project)


def zipped(files):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return packed.getvalue()


def test_pip_installs_from_an_approved_index(owner, site, bench, upload, service):
    wheel = zipped(
        {
            "tides.py": "print('high')",
            "tides-1.0.dist-info/METADATA": "Metadata-Version: 2.1\nName: tides\nVersion: 1.0\n",
            "tides-1.0.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n",
            "tides-1.0.dist-info/RECORD": "",
        }
    )
    path = "/files/tides-1.0-py3-none-any.whl"
    index = f'<a href="{path}#sha256={hashlib.sha256(wheel).hexdigest()}">tides</a>'.encode()
    pages = {"/simple/tides/": (200, index, {"Content-Type": "text/html"}), path: (200, wheel)}
    site.answer = lambda request: pages.get(request.target, (404, b""))
    root = Path(pip.__file__).parent
    sources = [file for file in root.rglob("*") if file.suffix in (".py", ".pem")]
    itself = zipped({str(file.relative_to(root.parent)): file.read_bytes() for file in sources})
    upload("workspaces.upload", itself, workspace=bench.id, path="pip.zip")

    install = "python3 pip.zip/pip install -q --disable-pip-version-check --target lib tides"
    bench.sh(f"{PROXIED} {install} --index-url {site.url}/simple")

    assert bench.sh("PYTHONPATH=lib python3 -m tides") == "high"
    calls = [event["data"] for event in owner.events("call.allowed")]
    logged = [call["arguments"]["url"] for call in calls if call["tool"] == "workspaces.proxy"]
    assert logged[-2:] == [f"{site.url}/simple/tides/", site.url + path]


def test_npm_installs_from_an_approved_registry(site, bench, service):
    program("npm")
    packed, about = io.BytesIO(), {"name": "tides", "version": "1.0.0"}
    with tarfile.open(fileobj=packed, mode="w:gz") as archive:
        for name, text in {
            "package.json": json.dumps(about),
            "index.js": "console.log('high')",
        }.items():
            member = tarfile.TarInfo(f"package/{name}")
            member.size = len(text)
            archive.addfile(member, io.BytesIO(text.encode()))
    dist = {
        "tarball": f"{site.url}/tides.tgz",
        "shasum": hashlib.sha1(packed.getvalue()).hexdigest(),
    }
    listing = {
        **about,
        "dist-tags": {"latest": "1.0.0"},
        "versions": {"1.0.0": {**about, "dist": dist}},
    }
    pages = {"/tides": (200, listing), "/tides.tgz": (200, packed.getvalue())}
    site.answer = lambda request: pages.get(request.target, (404, b""))

    bench.sh(f"{PROXIED} npm install tides --fetch-retries 0 --registry {site.url}")

    assert bench.sh("node -e \"require('tides')\"") == "high"
    assert {request.method for request in site.requests} == {"GET"}  # Not the audit's POST.
    refused = bench.run(command=f"{PROXIED} npm view tides --registry {service.url}")
    assert "is not an approved host" in refused["output"]


@pytest.mark.parametrize("options", ["-d clients=42", "-X GET -d clients=42", "-X DELETE"])
def test_one_way_out_a_command_cannot_post(site, bench, options):
    assert "Only GET and HEAD" in bench.sh(f"{CURL} {options} {site.url}")
    assert site.requests == []


def test_no_other_host_port_or_project_is_reached(owner, project, site, bench, open_bench, service):
    for url in (service.url, f"https://localhost:{service.port}", f"https://127.0.0.1:{site.port}"):
        assert "is not an approved host of this project" in bench.sh(CURL + url)
    assert "only a project has approved hosts" in open_bench().sh(CURL + site.url)
    owner.call("projects.revoke_hosts", project=project, hosts=[site.host])
    assert "is not an approved host" in bench.sh(CURL + site.url)
    assert site.requests == service.requests == []


def test_only_plain_headers_leave_and_no_secret(owner, site, bench):
    owner.do("vault.put", name="shop", value="shop-secret-1", hosts=["localhost"])
    secret = "shop-$(echo secret)-1"
    assert "secret shop" in bench.sh(f'{CURL} "{site.url}/?k={secret}"')
    assert "secret shop" in bench.sh(f'{CURL} -A "{secret}" {site.url}')
    assert "at most 4,096" in bench.sh(f"{CURL} {site.url}/{'a' * 5000}")
    assert site.requests == []

    bench.sh(f"{CURL} -u me:pw -b a=b -H 'Host: example.com' -A '{{{{vault:shop}}}}' {site.url}")

    sent = dict(site.requests[0].headers)
    assert sent == {"Host": site.host, "Accept": "*/*", "User-Agent": "{{vault:shop}}"}


def test_a_download_streams_and_a_redirect_is_left_to_the_client(site, bench, service):
    arrived = threading.Event()

    def body():
        yield b"first\n"
        assert arrived.wait(30)
        yield b"x" * (20 << 20)

    pages = {"/big": lambda: (200, body()), "/seen": lambda: (200, arrived.set() or b"")}
    pages["/moved"] = lambda: (302, b"", {"Location": service.url})
    site.answer = lambda request: pages[request.target]()
    counted = bench.sh(f"{CURL} -N {site.url}/big | (read; curl -s {site.url}/seen; wc -c)")
    assert int(counted) == 20 << 20
    assert bench.sh(f"{CURL} -I {site.url}/seen {site.url}/seen").count("content-length: 0") == 2
    assert "not an approved host" in bench.sh(f"{CURL} -L {site.url}/moved")


def test_a_slow_reader_loses_no_tail_when_the_host_hangs_up(site, bench):
    site.answer = lambda request: (200, iter([b"x" * 3_000_000]))
    slowly = f"{CURL} --limit-rate 20M {site.url} | (sleep 0.1; wc -c)"
    assert bench.sh(f"for i in 1 2 3 4; do {slowly}; done").split() == ["3000000"] * 4
