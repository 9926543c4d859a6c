from vyre.shell import calls


def main() -> None:
    """Stop every agent and Flow at once."""
    calls.act("system.pause", "Agents and Flows are paused, until `vyre resume` is signed.")
