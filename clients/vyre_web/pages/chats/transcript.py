"""Folds frames into what a page shows: pieces into passages, a tool's start and end into a card."""

from vyre_kernel.values import JsonObject


class Transcript:
    def __init__(self, after: int) -> None:
        self.items: list[JsonObject] = []
        self.queued: dict[str, JsonObject] = {}
        self.last = self._after = after
        self._open: dict[tuple[str, str], JsonObject] = {}

    @property
    def settled(self) -> int:
        """No later frame changes what begins at or before this number."""
        waiting = [*self._open.values(), *self.queued.values()]
        first = min((item["n"] for item in waiting), default=self.last)
        starts = [item["n"] for item in self.items if item["n"] <= first]
        return starts[-1] - 1 if starts else self._after

    def add(self, frame: JsonObject) -> None:
        self.last, kind = frame["n"], frame["type"]
        before = self.items[-1] if self.items else {}
        match kind:
            case "text" | "thinking":
                if (before.get("type"), before.get("block")) == (kind, frame["block"]):
                    before["pieces"].append(frame["text"])
                else:
                    self.items.append({**frame, "pieces": [frame["text"]]})
            case "tool_start" | "question":
                item = {**frame, "end": None}
                self._open[kind.removesuffix("_start"), frame["id"]] = item
                self.items.append(item)
            case "tool_end" | "question_end":
                self._open.pop((kind.removesuffix("_end"), frame["id"]), {})["end"] = frame
            case "queued":
                self.queued[frame["id"]] = frame
            case "unqueued":
                self.queued.pop(frame["id"], None)
            case "message":
                self.queued.pop(frame["id"], None)
                self.items.append(frame)
            case "turn_end":
                self._open = {key: one for key, one in self._open.items() if one.get("deferred")}
                self.items.append(frame)
            case "retract":
                self._retract(frame["blocks"])
            case "usage":
                pass
            case _:
                self.items.append(frame)

    def _retract(self, blocks: list[int]) -> None:
        """Drops passages of this turn that were cut off, and are said again."""
        starts = [place for place, item in enumerate(self.items) if item["type"] == "turn_start"]
        start = starts[-1] if starts else 0
        self.items[start:] = [
            item for item in self.items[start:] if item.get("block") not in blocks
        ]
