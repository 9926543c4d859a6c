"""A chat at a terminal: printing its frames, and answering its questions."""

import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import typer

from vyre import errors
from vyre.replies import JsonObject
from vyre.shell import calls, output


def frames(chat: str, after: int) -> Iterator[JsonObject]:
    """Each frame once, also across a restart of the daemon."""
    return calls.client().follow("threads.follow", {"id": chat, "after": after})


class Printer:
    """An agent's words go to standard output, and all else too in a transcript with `messages`."""

    def __init__(self, *, messages: bool = False) -> None:
        self._messages = messages
        self._block: int | None = None

    def show(self, frame: JsonObject) -> None:
        if output.mode.json:
            output.print_json(frame, one_line=True)
        elif frame["type"] == "text":
            if self._block not in (None, frame["block"]):
                print("\n")
            self._block = frame["block"]
            lines = frame["text"].split("\n")
            shown = ("\t".join(map(output.visible, line.split("\t"))) for line in lines)
            print("\n".join(shown), end="", flush=True)
        elif frame["type"] not in ("usage", "thinking"):
            self.end_line()
            if frame["type"] == "message" and self._messages:
                output.say("", f"{frame['author']['name']}:")
                output.say(*(f"> {line}" for line in frame["text"].split("\n")), "")
            elif remark := _remark(frame):
                (output.say if self._messages else output.note)(remark)

    def end_line(self) -> None:
        if self._block is not None:
            print(flush=True)
            self._block = None


def _remark(frame: JsonObject) -> str | None:
    match frame["type"]:
        case "turn_start" if "agent" in frame:
            return f"@{frame['agent']} ({frame['provider']}, {frame['model']})"
        case "tool_start":
            return f"  · {frame['title'][:200]}"
        case "tool_end" if frame["failed"]:
            return f"    failed: {frame['output'][:200]}"
        case "question":
            return f"? {frame['title']}"
        case "hold":
            more = f" See `vyre gate show {frame['id']}`." if frame["state"] == "held" else ""
            return f"  ! {frame['title']}: {frame['state']}.{more}"
        case "changes":
            return f"  Changed: {', '.join(file['path'] for file in frame['files'][:20])}"
        case "retract":
            return "That was cut off, and is said again."
        case "error" | "notice":
            return str(frame["message"])
        case "turn_end" if frame["outcome"] == "interrupted":
            return "Stopped."
    return None


def send(chat: str, text: str, attachments: list[Path]) -> JsonObject:
    files = []
    for path in attachments:
        with path.open("rb") as file:
            place = {"id": chat, "name": path.name}
            files.append(calls.client().upload("threads.attach", place, file).result["id"])
    return calls.call("threads.send", id=chat, text=text, files=files)


class Heard(NamedTuple):
    last: int  # The number of the last frame that was printed.
    well: bool


def hear(chat: str, after: int, turns: Sequence[str] | None = None) -> Heard:
    """Prints frames until these turns have ended, or else any one has. Ctrl-C stops them."""
    printer, waiting = Printer(messages=turns is None), set(turns or ())
    well, stopping = True, False
    while True:
        try:
            for frame in frames(chat, after):
                after = frame["n"]
                printer.show(frame)
                if frame["type"] == "question":
                    _ask(chat, frame)
                if frame["type"] not in ("turn_end", "unqueued"):
                    continue
                if frame["turn"] in waiting:
                    waiting.remove(frame["turn"])
                    well = well and frame.get("outcome") == "done"
                if not waiting:
                    return Heard(after, well)
        except (KeyboardInterrupt, typer.Abort):
            if stopping:
                raise
            stopping = True
            calls.call("threads.interrupt", id=chat)


def _ask(chat: str, question: JsonObject) -> None:
    if not sys.stdin.isatty():
        output.note(f"It waits for an answer, in Needs you or with `vyre chat answer {chat}`.")
        return
    try:
        answer(chat, question)
    except errors.Conflict as late:
        output.note(str(late))


def answer(chat: str, question: JsonObject) -> None:
    place = {"id": chat, "question": question["id"]}
    if question["kind"] == "permission":
        calls.call("threads.answer", **place, allow=typer.confirm("Allow it?", err=True))
        return
    picked, written = {}, {}
    for number, prompt in enumerate(question["prompts"], 1):
        choices = {str(n): choice for n, choice in enumerate(prompt["choices"], 1)}
        output.note(prompt["text"], *(f"  {n}. {one['label']}" for n, one in choices.items()))
        typed = str(typer.prompt("A number, or your own words", err=True))
        numbers = typed.replace(",", " ").split()
        if numbers and all(n in choices for n in numbers):
            picked[str(number)] = [choices[n]["id"] for n in numbers]
        else:
            written[str(number)] = typed
    calls.call("threads.answer", **place, chosen=picked, written=written)


def catch_up(chat: str, after: int) -> int:
    """Prints what came after a frame, and gives the number of the last."""
    printer = Printer(messages=True)
    while page := calls.call("threads.frames", id=chat, after=after)["frames"]:
        for frame in page:
            printer.show(frame)
        after = page[-1]["n"]
    printer.end_line()
    return after


def converse(chat: str, after: int = 0) -> None:
    """What comes unasked, such as the turn after an approval, is shown as it comes."""
    from vyre.shell.prompt import Prompt

    output.note(f"Chat {chat}. Ctrl-C stops an answer, and Ctrl-D leaves.")
    prompt = Prompt(frame["n"] for frame in frames(chat, after))
    while True:
        if calls.call("threads.get", id=chat)["state"] != "idle":
            after = hear(chat, after).last
            continue
        after = catch_up(chat, after)
        try:
            text = prompt.read(after)
        except EOFError:
            return
        if text.strip():
            after = hear(chat, after, send(chat, text, [])["turns"]).last
