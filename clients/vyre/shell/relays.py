"""What `vyre relay` and its system service share."""

from pathlib import Path
from typing import Annotated

import typer

CODE = Path("/opt/vyre-relay")
UNIT = Path("/etc/systemd/system/vyre-relay.service")
NAMES = Path("/etc/vyre-relay/names")

NamesFile = Annotated[
    Path | None, typer.Option(help="A file of lines `NAME ID`: who may have which name.")
]
Domain = Annotated[
    str | None, typer.Option(help="Let any server have the name ID.DOMAIN, without a list.")
]


def unit_text(domain: str | None) -> str:
    options = f"--names {NAMES}" + (f" --domain {domain}" if domain else "")
    return f"""\
[Unit]
Description=Vyre relay
After=network-online.target
Wants=network-online.target

[Service]
Type=exec
ExecStart={CODE}/bin/python -I -m vyre relay {options}
ExecReload=kill -HUP $MAINPID
Restart=always
RestartSec=1
LimitNOFILE=524288
LimitCORE=0

# It keeps nothing, so it has no user and no folder of its own.
DynamicUser=yes
AmbientCapabilities=CAP_NET_BIND_SERVICE
CapabilityBoundingSet=CAP_NET_BIND_SERVICE
ProtectHome=yes
ProtectProc=invisible
ProtectKernelTunables=yes
ProtectKernelLogs=yes
PrivateDevices=yes
RestrictNamespaces=yes
RestrictAddressFamilies=AF_UNIX AF_INET AF_INET6
SystemCallFilter=@system-service
SystemCallErrorNumber=EPERM

[Install]
WantedBy=multi-user.target
"""
