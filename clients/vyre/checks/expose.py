"""Each public name is reachable, has a good certificate, and is known to everyone's passkeys."""

from collections.abc import Iterator

from vyre.checks import Finding, Scene


def check(scene: Scene) -> Iterator[Finding]:
    if scene.status is None or scene.status["role"] not in ("owner", "admin"):
        return
    found = scene.client.call("expose.list").result
    for one in (*found["names"], *found["sites"]):
        name = one["name"]
        if one["error"]:
            message = f"{name}: {one['error']} Then run `vyre expose retry`."
            yield Finding("warn" if one["state"] == "ready" else "fail", message)
        elif one["state"] != "ready":
            yield Finding("warn", f"{name} is not ready yet. See `vyre expose status --wait`.")
        elif people := one.get("without_passkey"):
            lacking = f"No passkey for {name} yet: {', '.join(people)}."
            yield Finding("warn", f"{lacking} Each adds one at /move, where they sign in now.")
        else:
            until = f", with a certificate until {one['expires'][:10]}" if one["expires"] else ""
            yield Finding("ok", f"{name} is served{until}.")
