"""What the module declares. A computer is a device principal, with its pin among its details."""

from vyre_kernel.contract import (
    About,
    Access,
    Front,
    Gateway,
    Identity,
    Kind,
    Log,
    Module,
    ModuleWork,
    Principal,
    roles,
)

TYPE = "computer"
SERVICE = "devices"
MINE, SETTINGS = "devices/mine", "devices/settings"

_TABLES = """
-- `device` is set once a code is spent, so that the same key can ask again for a lost answer.
CREATE TABLE device_codes (
    sha256 TEXT PRIMARY KEY, chain TEXT NOT NULL, expires INTEGER NOT NULL,
    device TEXT, public_key TEXT
);
CREATE TABLE device_settings (
    id INTEGER PRIMARY KEY CHECK (id = 1), chats INTEGER NOT NULL, lease_seconds INTEGER NOT NULL
);
INSERT INTO device_settings VALUES (1, 0, 45);
"""

module = Module(
    "devices",
    services={About, Access, Front, Gateway, Identity, Log},
    calls={"log.checkpoint"},
    migrations=[_TABLES],
    wording={
        "computer.invited": "{who} made a code for a computer to join.",
        "computer.hosting": "{who} let their chats run on {name}.",
        "computer.resting": "{who} took their chats off {name}.",
        "computer.fenced": "{name} was refused: the chat had moved on without it.",
        "computers.allowed": "{who} let chats run on people's computers.",
        "computers.forbidden": "{who} stopped chats from running on people's computers.",
    },
)
module.allow(roles.RESTRICTED, [Kind.READ, Kind.WRITE, Kind.ADMIN], MINE)


def computers_of(work: ModuleWork, person: str | None) -> list[Principal]:
    devices = work.use(Identity).live("device", person)
    return [device for device in devices if device.details.get("type") == TYPE]
