"""Gives a furnished Space a joined computer and a public name, with every part on loopback.

Only pages need these. Backups and upgrades would carry their ports to another machine.
"""

import json
import os
import subprocess
from contextlib import ExitStack, contextmanager
from types import SimpleNamespace

import trustme

from tests.harness.computers import Computer, connected, new_code
from tests.harness.daemon import eventually
from tests.harness.furnished import furnished
from tests.harness.network import settled
from tests.harness.programs import program
from tests.harness.proxy import free_port, listening

NAME = "vyre.studio.test"


def _authority(folder, cleanup):
    """Arguments of `expose.add`, for an authority that certifies a name without looking it up."""
    own, port, pem = trustme.CA(), free_port(), folder / "authority.pem"
    own.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(pem)
    settings = {"listenAddress": f"127.0.0.1:{port}", "certificate": pem, "privateKey": pem}
    (folder / "authority.json").write_text(json.dumps({"pebble": settings}, default=str))
    trusting = {"PEBBLE_VA_ALWAYS_VALID": "1", "PEBBLE_VA_NOSLEEP": "1"}
    pebble = subprocess.Popen(
        [program("pebble"), "-config", folder / "authority.json"],
        env={"PATH": os.environ["PATH"], "PEBBLE_WFE_NONCEREJECT": "0", **trusting},
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    )
    cleanup.enter_context(pebble)
    cleanup.callback(pebble.kill)
    eventually(lambda: listening(port))
    root = own.cert_pem.bytes().decode()
    return {"authority": f"https://127.0.0.1:{port}/dir", "ca": root, "private": True}


def _join_computer(owner, folder, cleanup):
    port = free_port()
    owner.do("expose.add", name="127.0.0.1", port=port, public_port=port, certificate=False)
    settled(owner, "127.0.0.1")
    here = SimpleNamespace(command=lambda *words: list(words), cleanup=cleanup)
    connected(owner, Computer(here, folder / "computer").join(new_code(owner), "Studio desktop"))


@contextmanager
def furnished_and_reachable(folder):
    with furnished(folder) as space, ExitStack() as cleanup:
        _join_computer(space.owner, folder, cleanup)  # First, so that it never dials the name.
        ports = {"port": free_port(), "http_port": free_port()}
        space.owner.do("expose.add", name=NAME, **ports, **_authority(folder, cleanup))
        settled(space.owner, NAME)
        yield space
