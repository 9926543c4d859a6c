from contextlib import suppress

from vyre.endpoints import Local
from vyre.errors import NotFound
from vyre.replies import JsonObject
from vyre.shell import calls, output, passkeys


def main() -> None:
    """Say whether Vyre is running, and what waits for you."""
    transport = calls.client().transport
    status: JsonObject = {"running": True, "setup_url": None}
    if isinstance(transport.endpoint, Local):
        home = transport.endpoint.home
        if output.mode.json and not home.running():
            output.print_json({"running": False, "home": str(home.path)})
        running = home.require_running()
        status |= {
            **running._asdict(),
            "home": str(home.path),
            "setup_url": home.setup_url(running),
            "device": home.membership().name if home.is_device else None,
        }
    else:
        status |= transport.health()
    if not status["setup_url"]:
        with suppress(NotFound):  # An agent's key may not ask these.
            status |= calls.call("system.status")
            status["holds"] = calls.call("gate.count")
    holds = status.get("holds", {})
    held, unknown = holds.get("held"), holds.get("unknown")
    output.details(
        status,
        {
            "Vyre": f"running at {status['url']}",
            "Joined as": status.get("device"),
            "Version": status.get("version"),
            "Process": status.get("pid"),
            "Home": status.get("home"),
            "You": status.get("name"),
            "Set up at": status["setup_url"],
            "Agents": "paused; run `vyre resume`" if status.get("paused") else None,
            "To approve": f"{held}; see `vyre gate list`" if held else None,
            "To settle": f"{unknown}; see `vyre gate list --state unknown`" if unknown else None,
            "Passkeys": passkeys.stranded(status) if "passkeys" in status else None,
        },
    )
