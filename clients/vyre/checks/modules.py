"""Each module that an admin approved is running."""

from collections.abc import Iterator

from vyre.checks import Finding, Scene
from vyre.errors import NotFound
from vyre.shell.modules import next_step


def check(scene: Scene) -> Iterator[Finding]:
    if scene.status is None:
        return
    try:
        modules = scene.client.call("modules.list").result["modules"]
    except NotFound:
        return  # Only owners and admins see them.
    for module in modules:
        name, state, reason = module["name"], module["state"], module["reason"]
        if state == "running" and not reason:
            yield Finding("ok", f"The module {name} is running.")
        elif state == "new":
            yield Finding("warn", f"The module {name} is not approved. {next_step(module)}")
        elif reason:
            broken = module["enabled"] and state != "running"
            words = f"The module {name}{' is not running' * broken}: {reason} {next_step(module)}"
            yield Finding("fail" if broken else "warn", words.strip())
