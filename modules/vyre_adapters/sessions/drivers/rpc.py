"""JSON-RPC on lines, which both Codex and ACP use."""

from abc import abstractmethod

from vyre_adapters.sessions.drivers.base import Driver, RequestId
from vyre_adapters.sessions.drivers.fields import Json, mapping, words

METHOD_NOT_FOUND = -32601


class RpcDriver(Driver):
    @abstractmethod
    def on_result(self, method: str, result: Json) -> None: ...

    @abstractmethod
    def on_failure(self, method: str, message: str) -> None: ...

    @abstractmethod
    def on_notification(self, method: str, params: Json) -> None: ...

    @abstractmethod
    def on_request(self, id: RequestId, method: str, params: Json) -> bool:
        """Says whether the method is known."""

    def call(self, method: str, params: Json) -> None:
        """The id holds the method, so that the reply says what it answers."""
        id = f"{method} {self.state.written}"
        self.write({"jsonrpc": "2.0", "id": id, "method": method, "params": params})

    def notify(self, method: str, params: Json) -> None:
        self.write({"jsonrpc": "2.0", "method": method, "params": params})

    def respond(self, id: RequestId, result: Json) -> None:
        self.write({"jsonrpc": "2.0", "id": id, "result": result})

    def handle(self, event: Json) -> None:
        params = mapping(event.get("params"))
        match event:
            case {"method": str(method), "id": int(id) | str(id)} if not isinstance(id, bool):
                if not self.on_request(id, method, params):
                    self.unknown(method)
                    error = {"code": METHOD_NOT_FOUND, "message": "Method not found"}
                    self.write({"jsonrpc": "2.0", "id": id, "error": error})
            case {"method": str(method)}:
                self.on_notification(method, params)
            case {"id": str(answered), "error": dict(failure)}:
                data = failure.get("data")
                detail = words(data, mapping(data).get("details"), mapping(data).get("message"))
                message = f"{words(failure.get('message'))} {detail}".strip()
                self.on_failure(answered.partition(" ")[0], message)
            case {"id": str(answered), "result": result}:
                self.on_result(answered.partition(" ")[0], mapping(result))
            case _:
                self.unknown("a message that is not JSON-RPC")
