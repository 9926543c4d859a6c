"""The daemon's settings and options, and the environment's variables."""

import msgspec

from tests.reference.markdown import page, table
from vyre_door.daemon import options_parser
from vyre_door.settings import Settings

_ABOUT = """Only what the daemon needs before it has a store is set here. All else is set by a
signed [tool](tools/README.md), so that it is in the log. [Limits](../limits.md) are fixed."""


VARIABLES = {
    "VYRE_HOME": "The home. By default the service's, if that is installed, or else your platform's"
    " data folder.",
    "VYRE_KEY": "Act with this key, and not as the owner.",
    "VYRE_URL": "Call a Vyre elsewhere. It needs `VYRE_KEY` or `vyre login`, and HTTPS except on"
    " loopback.",
    "BROWSER": "The program that opens a page for you.",
}


def pages():
    fields = msgspec.json.schema(Settings)["$defs"]["Settings"]["properties"]
    stored = [
        (f"`{name}`", f"`{msgspec.json.encode(field['default']).decode()}`", field["description"])
        for name, field in fields.items()
    ]
    options = [(f"`{one.option_strings[-1]}`", one.help) for one in options_parser()._actions[1:]]
    yield (
        "settings.md",
        page(
            "Settings",
            _ABOUT,
            "## settings.json",
            "It lies in the home. `vyre up` writes it.",
            table(("Name", "Default", "Meaning"), stored),
            "## The environment",
            table(("Variable", "Meaning"), [(f"`{name}`", use) for name, use in VARIABLES.items()]),
            "## vyred",
            "`vyre up` and the system service start it.",
            table(("Option", "Meaning"), options),
        ),
    )
