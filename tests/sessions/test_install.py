"""The real npm, against a registry on loopback."""

import asyncio
import base64
import hashlib
import io
import json
import platform
import tarfile

import pytest

from tests.harness.programs import program
from vyre_adapters.sessions import install
from vyre_kernel.contract import Unavailable, Upstream


def package(marker):
    scripts = dict.fromkeys(("prepack", "prepare", "install", "postinstall"), f"touch {marker}")
    manifest = json.dumps({"name": "cli", "version": "1.2.3", "scripts": scripts}).encode()
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w:gz") as tar:
        for name, content in (("package.json", manifest), ("cli", b"#!/bin/sh\necho 1.2.3")):
            entry = tarfile.TarInfo(f"package/{name}")
            entry.size, entry.mode = len(content), 0o755
            tar.addfile(entry, io.BytesIO(content))
    return archive.getvalue()


def test_only_the_pinned_bytes_are_installed_and_no_script_runs(service, tmp_path, monkeypatch):
    program("npm"), program("bwrap")
    installs, good = tmp_path / "providers", package(tmp_path / "ran")
    integrity = "sha512-" + base64.b64encode(hashlib.sha512(good).digest()).decode()
    pin = install.Pin("1.2.3", {platform.machine(): install.Build("cli@1.2.3", "cli", integrity)})
    monkeypatch.setattr(install, "pins", lambda: {"codex": pin})
    monkeypatch.setenv("npm_config_registry", service.url)
    monkeypatch.setenv("npm_config_update_notifier", "false")

    def attempt(name, archive):
        monkeypatch.setenv("npm_config_cache", str(tmp_path / name))
        version = {"name": "cli", "version": "1.2.3", "dist": {"tarball": f"{service.url}/c.tgz"}}
        replies = {"/cli": {"name": "cli", "versions": {"1.2.3": version}}, "/c.tgz": archive}
        service.answer = lambda asked: (200, replies[asked.target]) if archive else (404, {})
        return asyncio.run(install.install("codex", installs))

    with pytest.raises(Upstream, match="could not fetch"):
        attempt("absent", None)
    with pytest.raises(Upstream, match="pinned hash"):
        attempt("altered", package("other"))
    assert list((installs / "codex").iterdir()) == []
    assert attempt("good", good).state == "ready"
    assert install.located("codex", installs) == (installs / "codex/1.2.3", "/opt/provider/cli")
    assert not (tmp_path / "ran").exists()


def test_another_version_is_reported_and_not_run(tmp_path):
    (tmp_path / "claude/1.0.0").mkdir(parents=True)
    assert install.status("claude", tmp_path).state == "other_version"
    with pytest.raises(Unavailable, match=r"is at 1\.0\.0.*vyre providers install claude"):
        install.located("claude", tmp_path)
