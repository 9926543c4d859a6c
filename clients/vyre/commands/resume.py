from vyre.shell import calls


def main() -> None:
    """Let agents work again after a pause or a recovery."""
    calls.act("system.resume", "Agents can work again.")
