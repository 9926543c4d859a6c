"""A declaration, in the words that an admin reads before signing."""

from collections.abc import Iterator

from vyre_adapters.packages.declaration import (
    SERVICES,
    Declaration,
    DeclaredGrant,
    DeclaredTool,
    Terms,
)
from vyre_kernel.contract import ALWAYS_ASK, SELF, JsonObject, Kind

_DOES = {
    Kind.READ: "reads",
    Kind.DRAFT: "drafts at an outside service",
    Kind.WRITE: "writes on this server",
    Kind.ADMIN: "administers",
    Kind.CHANGE: "changes something outside",
    Kind.SEND: "sends",
    Kind.SPEND: "spends money",
    Kind.DELETE: "deletes for good",
}
_OPTIONS = {
    "person_only": "For people only.",
    "internal": "Only modules call it.",
    "default": "New agents' keys get it by default.",
    "named_only": "A key gets it only by name.",
    "upload": "It takes a file.",
}


def in_words(declared: Declaration) -> JsonObject:
    routes = [f"{', '.join(route.methods)} {route.path}" for route in declared.routes]
    powers = {
        "Who may use it": ["Owners and admins", *map(_grant, declared.grants)],
        "Calls other tools": declared.calls,
        "Further powers": [SERVICES[service] for service in declared.services],
        "Answers anybody at": routes + ["Host names of its own choice"] * declared.sites,
        "Sees everybody's events": declared.follows,
        "Can start Flows on": list(declared.announces),
        "Stores": ["Tables of its own in the database"] * bool(declared.migrations),
    }
    tools = [
        {
            "name": tool.name,
            "kind": tool.kind.value,
            "description": tool.description,
            "terms": " ".join(_terms(tool)),
        }
        for tool in declared.tools
    ]
    held = [{"title": title, "lines": lines} for title, lines in powers.items() if lines]
    return {"tools": tools, "powers": held}


def _terms(tool: DeclaredTool) -> Iterator[str]:
    when = "after a person approves" if tool.kind in ALWAYS_ASK else "without asking"
    yield f"It {_DOES[tool.kind]}, {when}. It touches {tool.resource}."
    yield from (_OPTIONS[option] for option in tool.options if option in _OPTIONS)
    for more in tool.also:
        yield f"An agent that has it may also {more.kind} {more.resource}."


def _grant(grant: DeclaredGrant) -> str:
    who = grant.role.removeprefix("role:").title()
    return f"{who}s may {' and '.join(grant.kinds)} {grant.resource}{_where(grant.conditions)}"


def _where(conditions: Terms) -> str:
    terms = [f"{name} is {'them' if one == SELF else one}" for name, one in conditions.items()]
    return f", where {' and '.join(terms)}" if terms else ""
