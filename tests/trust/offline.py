"""Runs a command where there is no network but a loopback of its own."""

import json
import os
import subprocess

from tests.harness.programs import lacking, program


def offline(*words):
    """The words that run a command so. It keeps its user, and can reach only what it starts."""
    as_root = os.geteuid() == 0
    enter = [program("unshare"), "--net", *([] if as_root else ["--map-root-user"])]
    if subprocess.run([*enter, "true"], check=False).returncode:
        lacking("network namespaces")
    oneself = ["unshare", f"--map-user={os.geteuid()}", f"--map-group={os.getegid()}"]
    script = f'{program("ip")} link set lo up && exec "$@"'
    return [*enter, "sh", "-c", script, "sh", *([] if as_root else oneself), *map(str, words)]


def require_offline():
    """Called before anything runs that might dial an address which no test chose."""
    listing = [program("ip"), "-json", "link", "show", "up"]
    links = json.loads(subprocess.run(listing, capture_output=True, check=True).stdout)
    assert [link["ifname"] for link in links if link] == ["lo"], "a real network is in reach"
