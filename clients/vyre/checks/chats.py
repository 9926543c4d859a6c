"""Chats can run: the daemon can start a sandbox, and has a provider and a model account."""

from collections.abc import Iterator

from vyre import errors
from vyre.checks import Finding, Scene


def check(scene: Scene) -> Iterator[Finding]:
    if scene.status is None:
        return
    try:
        listing = scene.client.call("providers.list").result
    except errors.NotFound:  # This person has no chats.
        return
    programs, accounts = listing["programs"], listing["accounts"]
    if fault := listing["sandbox_fault"]:
        yield Finding("fail" if accounts else "warn", fault)
    else:
        yield Finding("ok", "The sandbox starts.")
    for one in programs:
        if one["state"] == "other_version":
            found = f"{one['title']} is at {one['installed']}, but Vyre needs {one['tested']}."
            yield Finding("warn", f"{found} Run `vyre providers install {one['name']}`.")
    if ready := [one["title"] for one in programs if one["state"] == "ready"]:
        yield Finding("ok", f"Providers that are ready: {', '.join(ready)}.")
    else:
        yield Finding("warn", "No provider is installed. Run `vyre providers install claude`.")
    if not accounts:
        yield Finding("warn", "Chats need a model account. Add one with `vyre providers add`.")
    for one in accounts:
        if one["monthly_tokens"] and one["used_tokens"] >= one["monthly_tokens"]:
            advice = f"Raise it with `vyre providers update {one['name']} --budget`."
            yield Finding("warn", f"{one['name']} has used this month's budget. {advice}")
