"""What Vyre's own engine adds to ACP: questions, notices, usage as it accrues, and retractions."""

from vyre_adapters.sessions.drivers.acp import Acp
from vyre_adapters.sessions.drivers.base import Asked, RequestId
from vyre_adapters.sessions.drivers.fields import Json, words
from vyre_adapters.sessions.frames import Choice, Prompt
from vyre_adapters.sessions.interface import Answer

_PROMPT = "answer"


class Native(Acp):
    def on_notification(self, method: str, params: Json) -> None:
        match method:
            case "_vyre/notice":
                self.notice(words(params.get("message")))
            case "_vyre/usage":
                self.count(*map(params.get, ("input", "output", "cached")))
            case "_vyre/retract":
                self.retract()
            case _:
                super().on_notification(method, params)

    def on_request(self, id: RequestId, method: str, params: Json) -> bool:
        match method, params:
            case "_vyre/ask", {"question": str(text), "choices": list(labels)}:
                choices = tuple(Choice(label, label) for label in map(words, labels))
                self.ask(id, [Prompt(_PROMPT, text, choices, params.get("multiple") is True)], {})
                return True
        return super().on_request(id, method, params)

    def reply(self, asked: Asked, answer: Answer) -> None:
        if asked.permission:
            super().reply(asked, answer)
        else:
            answers = answer.replies.get(_PROMPT, []) if answer.allow else []
            self.respond(asked.request, {"answers": answers})
