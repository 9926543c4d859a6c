"""Chats: the list, one chat with its workbench, and questions in Needs you."""

from starlette.responses import Response, StreamingResponse

from vyre_kernel.errors import Invalid, NotFound
from vyre_kernel.values import JsonObject
from vyre_web.area import Area, Item, Nav, Section
from vyre_web.pages.chats.transcript import Transcript
from vyre_web.visit import Visit
from vyre_web.wording import by_id

area = Area(nav=[Nav("Chats", "/chats", Section.WORK, 0, "chat", "threads.list")])

_PAGE = 5000
_MESSAGES = 20  # How many are shown at first, and added by "Show earlier".


async def engine_choices(visit: Visit) -> JsonObject:
    """What a form offers for an agent: the programs that some account can serve."""
    if not await visit.may("providers.list"):
        return {"programs": {}, "accounts": {}, "models": [], "named": {}}
    listing = await visit.call("providers.list")
    apis = {api for account in listing["accounts"] for api in account["apis"]}
    served = [one for one in listing["programs"] if apis and one["api"] in (None, *apis)]
    agents = await visit.listed("agents.list", "agents")
    return {
        "named": {agent["name"]: f"@{agent['name']}" for agent in agents if agent["usable"]},
        "programs": {
            one["name"]: one["title"] + ("" if one["state"] == "ready" else " (not installed)")
            for one in sorted(served, key=lambda one: one["state"] != "ready")
        },
        "accounts": {account["id"]: account["name"] for account in listing["accounts"]},
        "models": sorted({model for one in listing["accounts"] for model in one["models"]}),
    }


async def project_names(visit: Visit) -> dict[str, str]:
    return by_id(await visit.listed("projects.list", "projects"))


@area.page("/chats")
async def chats(visit: Visit) -> Response:
    view, words = visit.query("view"), visit.query("q")
    found: JsonObject = {"matches": None, "threads": [], "cursor": None}
    if words:
        found |= await visit.call("threads.search", query=words)
    else:
        which = {"archived": view == "archived", "jobs": view == "jobs"}
        found |= await visit.call("threads.list", **which, cursor=visit.query("cursor"))
    choices, projects = await engine_choices(visit), await project_names(visit)
    return await visit.page("chats/list.html", **found, **choices, projects=projects, view=view)


@area.page("/chats/{id}")
async def chat(visit: Visit) -> Response:
    thread = await _thread(visit)
    waiting = (await visit.call("gate.list", state=["held", "unknown"], limit=100))["holds"]
    holds = [h for h in waiting if any(link["id"] in thread["sessions"] for link in h["chain"])]
    questions = (await visit.call("threads.questions"))["questions"]
    names = await visit.listed("team.directory", "names")
    return await visit.page(
        "chats/chat.html",
        thread=thread,
        holds=holds[::-1],
        questions=[question for question in questions if question["thread"] == thread["id"]],
        teammates={one["id"]: one["name"] for one in names if one["kind"] == "person"},
        projects=await project_names(visit),
        **await engine_choices(visit),
    )


def _number(visit: Visit, name: str) -> int | None:
    text = visit.query(name)
    if text and not (text.isascii() and text.isdigit() and len(text) < 18):
        raise Invalid(f"{name}: must be a frame's number.")
    return int(text) if text else None


@area.page("/chats/{id}/log")
async def log(visit: Visit) -> Response:
    """The frames `after` a number, or else the last messages, up to the frame `before`."""
    thread, after, before = visit.path["id"], _number(visit, "after"), _number(visit, "before")
    if after is None:
        start = await visit.call("threads.recent", id=thread, messages=_MESSAGES, before=before)
        after = start["after"]
    transcript, more = Transcript(after), True
    while more:
        most = _PAGE if before is None else max(min(_PAGE, before - transcript.last), 1)
        page = await visit.call("threads.frames", id=thread, after=transcript.last, limit=most)
        for frame in page["frames"]:
            transcript.add(frame)
        more = len(page["frames"]) == _PAGE and transcript.last != before
    has_holds = any(item["type"] == "hold" for item in transcript.items)
    links_holds = has_holds and (await _thread(visit))["may_write"]  # A reader cannot open them.
    return await visit.fragment(
        "chats/log.html", thread=thread, after=after, transcript=transcript, links_holds=links_holds
    )


@area.page("/chats/{id}/images/{file}")
async def image(visit: Visit) -> Response:
    assert visit.chain
    wanted = {"id": visit.path["id"], "file": visit.path["file"]}
    file = (await visit.site.door.call(visit.chain, "threads.file", wanted)).download
    if file is None or not file.media_type.startswith("image/"):
        raise NotFound("not an image")
    return StreamingResponse(file.chunks, media_type=file.media_type)


async def _thread(visit: Visit) -> JsonObject:
    return await visit.call("threads.get", id=visit.path["id"])


@area.page("/chats/{id}/changes")
async def changes(visit: Visit) -> Response:
    thread, snapshot = await _thread(visit), visit.query("snapshot")
    diff = await visit.call("workspaces.diff", workspace=thread["workspace"], snapshot=snapshot)
    return await visit.fragment("chats/changes.html", **diff, thread=thread, snapshot=snapshot)


@area.page("/chats/{id}/files")
async def files(visit: Visit) -> Response:
    workspace = (await _thread(visit))["workspace"]
    folder, file = visit.query("folder"), visit.query("file")
    tool = "workspaces.read" if file else "workspaces.files"
    found = await visit.call(tool, workspace=workspace, path=file or folder)
    place: JsonObject = {"workspace": workspace, "folder": folder or "", "file": file}
    return await visit.fragment("chats/files.html", found=found, **place)


@area.waiting(tool="threads.questions", stream="threads.watch")
async def questions(visit: Visit) -> list[Item]:
    asked = (await visit.call("threads.questions"))["questions"]
    return [Item(one["thread"] + one["id"], "", "chats/question.html", one) for one in asked]
