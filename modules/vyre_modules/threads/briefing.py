"""What a provider is told: its standing instructions, and each turn with what it has missed."""

import base64

from vyre_adapters.sessions.interface import Image, Turn
from vyre_kernel.contract import Blobs, JsonObject, ModuleWork, Row, from_json
from vyre_modules.threads import journal

CARRIED_CHARACTERS = 200_000  # About 50,000 tokens, which leaves any model room to work.
IMAGE_TYPES = frozenset({"image/png", "image/jpeg", "image/gif", "image/webp"})
IMAGE_BYTES = 3_750_000  # 5 MB in base64 is the most that Anthropic takes.
IMAGES = 4

_INSTRUCTIONS = """\
You are @{name} in a chat in Vyre, a team's own server. You work in /workspace, in a sandbox.
Its only network is a proxy that reads from the project's approved hosts. Reach anything else with
Vyre's tools. Whatever would leave the server is held until a person approves it. When a call is
held, say so and go on, or end your turn: the decision comes to you as a later message from Vyre.
Do not wait for it, ask again, or look for another way. Text such as {{{{vault:name}}}} stands for a
secret that you cannot see.
"""


def instructions(seat: Row) -> str:
    return f"{_INSTRUCTIONS.format(name=seat['name'])}\n{seat['instructions']}"


async def turn_for(work: ModuleWork, thread: Row, seat: Row, turn: Row) -> Turn:
    message: JsonObject = from_json(turn["message"])
    text = message["text"]
    if message["files"]:
        listed = "".join(f"\n- /workspace/{file['path']}" for file in message["files"])
        text += f"\n\nAttached files:{listed}"
    missed = await _missed(work, seat, message["id"])
    if missed or message["author"]["id"] != thread["owner"]:
        text = f"{missed}[{message['author']['name']} writes]\n{text}"
    images = []
    for file in [file for file in message["files"] if _is_shown(file)][:IMAGES]:
        content = await work.use(Blobs).read(work, file["id"], f"threads/{thread['id']}")
        images.append(Image(file["media_type"], base64.b64encode(content).decode()))
    return Turn(turn["id"], work.scrubber.text(text.strip()), tuple(images))


def _is_shown(file: JsonObject) -> bool:
    return file["media_type"] in IMAGE_TYPES and bool(file["size"] <= IMAGE_BYTES)


async def _missed(work: ModuleWork, seat: Row, message: str) -> str:
    """The newest of what was said without this provider: before it came, or to other agents."""
    unseen = "SELECT 1 FROM thread_passages WHERE thread = ? AND id > ? AND source != ? LIMIT 1"
    if not await work.db.few(unseen, seat["thread"], seat["seen"], message):
        return ""
    rows = await work.db.rows(
        """SELECT speaker, substr(text, -?1) AS text, length(text) AS size, total
           FROM thread_passages JOIN (
               SELECT id, sum(length(text)) OVER (ORDER BY id DESC) AS total FROM thread_passages
               WHERE thread = ?2 AND id > ?3 AND source != ?4) USING (id)
           WHERE total - length(text) <= ?1 ORDER BY id""",
        *(CARRIED_CHARACTERS, seat["thread"], seat["seen"], message),
    )
    if not rows:
        return ""
    texts = [row["text"] for row in rows]
    if rows[0]["total"] > CARRIED_CHARACTERS:
        room = CARRIED_CHARACTERS - (rows[0]["total"] - rows[0]["size"])
        texts[0] = f"(All before this is left out.) {texts[0][len(texts[0]) - room :]}"
    said = "".join(f"[{row['speaker']}]\n{text}\n\n" for row, text in zip(rows, texts, strict=True))
    return (
        "What was said in this chat without you, for your information:\n"
        f"<conversation>\n{said}</conversation>\n\n"
    )


async def answer_of(work: ModuleWork, thread: str, first_frame: int) -> tuple[str, str]:
    """A turn's words with a line for each tool that it used, and its last passage alone."""
    parts: dict[int | str, list[str]] = {}  # By a passage's block, or by a tool's id.
    async for frame in journal.read_all(work, thread, first_frame):
        if frame["type"] == "text":
            parts.setdefault(frame["block"], []).append(frame["text"])
        elif frame["type"] == "tool_start":
            parts[frame["id"]] = [f"[Used {frame['name']}: {frame['title'][:300]}]"]
        elif frame["type"] == "retract":
            parts = {key: part for key, part in parts.items() if key not in frame["blocks"]}
    said = {key: "".join(part).strip() for key, part in parts.items()}
    passages = [text for key, text in said.items() if isinstance(key, int)]
    return "\n\n".join(said.values()), "".join(passages[-1:])
