"""Events as sentences."""

from collections.abc import Mapping

_LONGEST_VALUE = 120

# The kernel's events, and this module's. Other modules declare their own.
WORDING = {
    "call.allowed": "{who} used {tool}.",
    "call.asked": "{who} called {tool}, which needs approval.",
    "call.denied": "{who} tried “{tool}” and was refused.",
    "call.failed": "{who} tried {tool}, which failed.",
    "call.repeated": "{who} repeated an earlier request.",
    "hold.prepared": "{who} asked for approval of “{title}”.",
    "hold.revised": "{who} edited “{title}”.",
    "hold.signed": "{who} signed “{title}” with a passkey.",
    "hold.approved": "“{title}” had every signature that it needed.",
    "hold.started": "“{title}” began to run.",
    "hold.done": "“{title}” was carried out.",
    "hold.returned": "“{title}” did not go through, and went back to wait for approval.",
    "hold.doubted": "“{title}” may or may not have happened.",
    "hold.rejected": "{who} rejected “{title}”.",
    "hold.withdrawn": "“{title}” was withdrawn.",
    "hold.expired": "“{title}” expired.",
    "hold.settled_done": "{who} found that “{title}” did happen.",
    "hold.settled_held": "{who} found that “{title}” did not happen.",
    "proof.accepted": "The signature of {who} was checked and accepted.",
    "person.added": "{name} joined.",
    "person.changed": "{who} changed the name, role or groups of {name}.",
    "person.revoked": "{who} removed {name} from the team.",
    "agent.added": "{who} added the agent {name}.",
    "agent.changed": "{who} changed the agent {name}.",
    "agent.revoked": "{who} revoked the agent {name}.",
    "device.added": "{who} signed in on {name}.",
    "device.revoked": "{who} signed out {name}.",
    "passkey.added": "{who} added a passkey.",
    "passkey.removed": "{who} removed a passkey of {name}.",
    "code.issued": "{who} made a one-time {purpose} code.",
    "code.used": "{who} used a one-time {purpose} code.",
    "secret.stored": "{who} stored version {version} of the secret {name}.",
    "space.paused": "{who} paused all agents and Flows.",
    "space.resumed": "{who} let agents and Flows work again.",
    "daemon.started": "Vyre {version} started.",
    "log.epoch": "The log began a new epoch, after part of its history was lost.",
    "log.erased": "{who} erased the data of events {name}.",
    "erasure.finished": "{who} erased the data of {events} events for good.",
    "retention.changed": "{who} had Vyre erase data once it is {days} days old.",
    "retention.removed": "{who} had Vyre keep data for good.",
    "grant.added": "{who} gave access.",
    "grant.removed": "{who} took access away.",
    "channel.opened": "{who} opened a way to an outside service.",
    "channel.closed": "{who} closed a way to an outside service.",
    "code.withdrawn": "{who} withdrew a one-time {purpose} code.",
    "secret.revealed": "{who} was shown the secret {name}.",
    "secret.removed": "{who} erased the secret {name}.",
    "callers.refused": "{count} requests came without a valid credential.",
    "attention.needed": "Something waited for a person.",
    "run.started": "{who} began a run.",
    "run.resumed": "{who} took up a run again.",
    "run.done": "A run of {who} finished.",
    "run.failed": "A run of {who} failed.",
    "run.cancelled": "A run of {who} was cancelled.",
    "device.changed": "{who} changed the device {name}.",
}


def who(chain: list[dict[str, str]]) -> str:
    """Such as "Owner", or "assistant (for Owner)"."""
    person = next((link["name"] for link in chain if link["kind"] == "person"), "Vyre")
    acting = {link["kind"]: link["name"] for link in chain}
    if name := acting.get("agent") or acting.get("flow"):
        return f"{name} (for {person})"
    return f"A chat (for {person})" if "session" in acting else person


def sentence(wording: Mapping[str, str], kind: str, values: Mapping[str, object]) -> str:
    """The declared wording if the event has all that it names, or else one made from the type."""
    words = {name: _brief(value) for name, value in values.items() if value not in (None, "")}
    try:
        return wording[kind].format_map(words)
    except (LookupError, ValueError, AttributeError):
        noun, _, verb = kind.replace("_", " ").partition(".")
        name = words.get("title") or words.get("name")
        parts = (noun, name and f"“{name}”", verb.replace(".", " "))
        return f"{words['who']}: {' '.join(filter(None, parts))}."


def _brief(value: object) -> str:
    text = ", ".join(map(str, value)) if isinstance(value, list) else str(value)
    return text if len(text) <= _LONGEST_VALUE else text[: _LONGEST_VALUE - 1] + "…"
