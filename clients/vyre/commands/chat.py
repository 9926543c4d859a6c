import sys
from pathlib import Path
from typing import Annotated, Literal

import typer

from vyre.shell import calls, conversation, inputs, output, transfers, work
from vyre.shell.chat_names import Chat, LastChat, chosen

app = typer.Typer(help="Chat with an agent that works in a sandbox on the server.")

Provider = Annotated[
    str | None,
    typer.Option(
        "--provider", "-p", help="vyre, claude, codex, copilot, opencode, or one that was added."
    ),
]
Model = Annotated[
    str | None, typer.Option("--model", "-m", help="The model, by its provider's name for it.")
]
Account = Annotated[str | None, typer.Option(help="The model account that pays.")]
Agent = Annotated[str | None, typer.Option("--name", help="The agent's name, as in @name.")]
Named = Annotated[
    str | None,
    typer.Option(
        help="A named agent, with its own provider, instructions and tools.",
        autocompletion=calls.completer("agents.list", "agents", "name"),
    ),
]
Files = Annotated[
    list[Path] | None,
    typer.Option("--attach", "-a", exists=True, dir_okay=False, help="A file or an image."),
]


@app.callback(invoke_without_command=True)
def start(context: typer.Context) -> None:
    if context.invoked_subcommand is None:
        new()


def _say(chat: str, text: str, files: list[Path] | None) -> None:
    sent = conversation.send(chat, text, files or [])
    if not conversation.hear(chat, sent["after"], sent["turns"]).well:
        raise typer.Exit(1)


@app.command()
def new(
    text: Annotated[str | None, typer.Argument(help="One message. - reads standard input.")] = None,
    provider: Provider = None,
    model: Model = None,
    account: Account = None,
    project: Annotated[str | None, typer.Option(help="Work in a clone of this project.")] = None,
    ask_first: Annotated[
        bool, typer.Option("--ask-first", help="Ask before each command.")
    ] = False,
    attach: Files = None,
    agent: Named = None,
) -> None:
    """Start a chat. With a message, print the answer and leave."""
    if text == "-" or (text is None and not sys.stdin.isatty()):
        text = inputs.read_text(inputs.STDIN)
    if not (text or "").strip() and (text is not None or attach):
        output.fail('Give a message, as in `vyre chat new "Hello"`.')
    engine = {"provider": provider, "model": model, "account": account, "agent": agent}
    project = project and work.project_id(project)
    chat = calls.call("threads.add", **engine, project=project, ask_first=ask_first)["id"]
    if text is None:
        conversation.converse(chat)
    else:
        output.note(f"Chat {chat}")
        _say(chat, text, attach)


@app.command("open")
def open_(chat: LastChat = None) -> None:
    """Go on with a chat."""
    chat = chosen(chat)
    recent = calls.call("threads.recent", id=chat, messages=3)["after"]
    conversation.converse(chat, conversation.catch_up(chat, recent))


@app.command()
def send(
    chat: Chat,
    text: Annotated[str, typer.Argument(help="- reads standard input.")],
    attach: Files = None,
) -> None:
    """Send one message, and print the answer. With --json, each frame is a line."""
    _say(chat, inputs.typed_or_piped(text), attach)


@app.command()
def show(chat: LastChat = None) -> None:
    """Print a whole chat."""
    conversation.catch_up(chosen(chat), 0)


@app.command("list")
def list_(
    archived: Annotated[bool, typer.Option("--archived", help="List the archived chats.")] = False,
    limit: inputs.Most = 30,
) -> None:
    """List your chats, and those shared with you."""
    chats = calls.listed("threads.list", "threads", limit, archived=archived)
    rows = ([c["id"], c["title"], c["state"], output.when(c["updated"])] for c in chats)
    empty = "No chats. Start one with `vyre chat`."
    output.table({"threads": chats}, ["id", "title", "state", "updated"], rows, empty=empty)


@app.command()
def search(words: list[str]) -> None:
    """Search what was said in your chats."""
    found = calls.call("threads.search", query=" ".join(words))
    rows = ([m["id"], m["title"], " ".join(m["excerpt"].split())] for m in found["matches"])
    output.table(found, ["id", "title", "excerpt"], rows, empty="Nothing found. Try fewer words.")


@app.command()
def answer(chat: LastChat = None) -> None:
    """Answer the questions that wait."""
    waiting = calls.call("threads.questions")["questions"]
    waiting = [question for question in waiting if chat in (None, question["thread"])]
    for question in waiting:
        output.note(f"@{question['agent']}, in {question['chat']}: {question['title']}")
        conversation.answer(question["thread"], question)
    output.answer({"answered": len(waiting)}, "Answered." if waiting else "No question waits.")


@app.command()
def stop(chat: LastChat = None) -> None:
    """Stop the answer that is under way."""
    done = calls.call("threads.interrupt", id=chosen(chat))
    output.answer(done, "Stopped." if done["stopped"] else "Nothing is under way.")


@app.command()
def switch(
    chat: Chat,
    provider: Provider = None,
    model: Model = None,
    account: Account = None,
    name: Agent = None,
) -> None:
    """Change a chat's provider or model. The conversation carries over."""
    engine = {"provider": provider, "model": model, "account": account}
    calls.act("threads.switch", "Switched.", id=chat, name=name, **engine)


@app.command("add-agent")
def add_agent(
    chat: Chat,
    provider: Provider = None,
    model: Model = None,
    account: Account = None,
    name: Agent = None,
    instructions: Annotated[
        str | None, typer.Option(help="How it should work, beside the project's AGENTS.md.")
    ] = None,
    agent: Named = None,
) -> None:
    """Bring in another agent, which answers when you mention it."""
    engine = {"provider": provider, "model": model, "account": account, "agent": agent}
    calls.act(
        "threads.add_agent", "Added.", id=chat, name=name, instructions=instructions, **engine
    )


@app.command()
def share(
    chat: Chat,
    person: Annotated[str, typer.Argument(help="A teammate's name or id.")],
    access: Annotated[
        Literal["read", "write"], typer.Option(help="Whether they only read, or take part.")
    ] = "write",
) -> None:
    """Let a teammate read a chat, or take part in it. It needs your passkey."""
    calls.act("threads.share", "Shared.", id=chat, person=person, access=access)


@app.command()
def unshare(chat: Chat, person: str) -> None:
    """Take a teammate out of a chat."""
    calls.act("threads.unshare", "Done.", id=chat, person=person)


@app.command()
def rename(chat: Chat, title: str) -> None:
    """Give a chat a title."""
    calls.act("threads.update", "Renamed.", id=chat, title=title)


@app.command()
def archive(
    chat: Chat, undo: Annotated[bool, typer.Option("--undo", help="Bring it back.")] = False
) -> None:
    """Take a chat off the list. Search still finds it."""
    calls.act("threads.update", "It is back." if undo else "Archived.", id=chat, archived=not undo)


@app.command()
def export(
    chat: LastChat = None,
    format: Annotated[
        Literal["markdown", "jsonl"], typer.Option(help="Text to read, or a frame on each line.")
    ] = "markdown",
    file: inputs.OutputFile = None,
) -> None:
    """Write out a whole chat."""
    transfers.download("threads.export", file, id=chosen(chat), format=format)


@app.command()
def erase(chat: Chat) -> None:
    """Erase a chat for good, with its files. It needs your passkey."""
    calls.act("threads.erase", "Erased.", id=chat)
