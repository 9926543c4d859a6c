from vyre_kernel.contract import Args, Gateway, Id, Loader, Module

MODULES = "modules"

module = Module(
    "packages",
    migrations=[
        """CREATE TABLE approved_modules (
               name TEXT PRIMARY KEY, package TEXT NOT NULL, version TEXT NOT NULL,
               digest TEXT NOT NULL, declaration BLOB NOT NULL,
               enabled INTEGER NOT NULL, starting INTEGER NOT NULL)"""
    ],
    services={Gateway, Loader},
    calls={"connections.list"},
    wording={
        "module.approved": "{who} approved the module {name}, from {package} {version}.",
        "module.started": "The module {name} started.",
        "module.failed": "The module {name} is not running: {reason}",
        "module.disabled": "{who} switched off the module {name}.",
    },
)


class Named(Args):
    name: Id
    """The module's name, as `modules.list` gives it."""
