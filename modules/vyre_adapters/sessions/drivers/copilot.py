"""Where Copilot departs from ACP: it reports trouble as the model's words, and usage as totals."""

import re

from vyre_adapters.sessions.drivers.acp import Acp
from vyre_adapters.sessions.drivers.fields import Json, number
from vyre_adapters.sessions.frames import Text, Thinking

# A whole sentence in one piece, where a model's words come a few at a time.
_OWN_WORDS = re.compile(r"(Error|Warning|Info): (\S+\s+\S+\s+\S.*)", re.DOTALL)


class Copilot(Acp):
    def say(self, kind: type[Text | Thinking], text: str, passage: str = "") -> None:
        if held := self.state.notes.pop("error", None):  # The turn went on, so it was an answer.
            super().say(Text, f"Error: {held}", passage)
        own = _OWN_WORDS.fullmatch(text) if kind is Text else None
        if own is None:
            super().say(kind, text, passage)
        elif own[1] == "Error":
            self.state.notes["error"] = own[2]
        elif not self.state.interrupted:
            if own[2].endswith("Retrying..."):
                self.retract()
            self.notice(own[2])

    def on_result(self, method: str, result: Json) -> None:
        if method == "session/prompt" and (message := self.state.notes.pop("error", None)):
            self.error(message)
        if method == "session/load":  # A loaded session keeps the model that it had.
            choice = {"sessionId": self.state.conversation, "modelId": self.state.model}
            self.call("session/set_model", choice)
        elif method == "session/set_model":
            self.ready()
        else:
            super().on_result(method, result)

    def count(self, input: object, output: object, cached: object) -> None:
        before, totals = self.state.counted, (number(input), number(output), number(cached))
        if any(totals):
            self.state.counted = totals
            super().count(*(now - then for now, then in zip(totals, before, strict=True)))
