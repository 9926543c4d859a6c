"""On a computer that has joined a server: it is connected, and can run chats if it should."""

from collections.abc import Iterator

from vyre.checks import Finding, Scene


def check(scene: Scene) -> Iterator[Finding]:
    if not (scene.home and scene.home.is_device and scene.status):
        return
    computers = scene.client.call("devices.list").result["computers"]
    for this in (computer for computer in computers if computer["current"]):
        if this["problem"]:
            trouble = f"Chats cannot run on this computer. {this['problem']}"
            yield Finding("fail" if this["chats"] else "warn", trouble)
        elif not this["online"]:
            yield Finding("warn", "The server has not heard from it lately. Try again shortly.")
        else:
            yield Finding("ok", f"It has joined as {this['name']}, and can run chats.")
