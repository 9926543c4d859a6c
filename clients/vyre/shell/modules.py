"""What to tell a person about a package's module."""

from vyre.replies import JsonObject


def next_step(module: JsonObject) -> str:
    name = module["name"]
    if module["approvable"]:
        return f"Review it with `vyre module approve {name}`."
    if module["state"] == "failed":
        return f"Mend it and run `vyre module retry {name}`, or `vyre module disable {name}`."
    if module["enabled"] and module["reason"]:
        return f"Mend that, or run `vyre module disable {name}`."
    return ""
