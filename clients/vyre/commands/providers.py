import sys
from typing import Annotated, Literal

import typer

from vyre.home import Home
from vyre.shell import calls, inputs, output

app = typer.Typer(help="Model accounts, and the programs that take turns in chats.")

_accounts = calls.completer("providers.list", "accounts", "name")
Account = Annotated[str, typer.Argument(autocompletion=_accounts)]
Models = Annotated[
    list[str] | None, typer.Option("--model", help="A model to offer. The first is the default.")
]
Fallback = Annotated[
    str | None, typer.Option(help="The model that Vyre's engine turns to. '' for none.")
]
Budget = Annotated[int | None, typer.Option(min=0, help="The most tokens in a month. 0 for none.")]
_NO_ACCOUNT = "No model account yet. Add one with `vyre providers add anthropic`."
_STATES = {"ready": "ready", "missing": "not installed", "other_version": "another version"}


@app.command("list")
def list_() -> None:
    """List the providers' programs, and the accounts that you may use."""
    listing = calls.call("providers.list")
    if output.mode.json:
        output.print_json(listing)
        return
    rows = (
        [one["name"], one["title"], _STATES[one["state"]], one["installed"], one["tested"]]
        for one in listing["programs"]
    )
    output.table(None, ["provider", "title", "state", "installed", "tested"], rows, empty="")
    output.say("")
    rows = (
        [one["name"], one["base_url"], one["shared"], one["used_tokens"], one["monthly_tokens"]]
        for one in listing["accounts"]
    )
    output.table(
        None, ["account", "address", "shared", "tokens", "budget"], rows, empty=_NO_ACCOUNT
    )


@app.command()
def install(
    names: Annotated[
        list[str] | None, typer.Argument(help="claude, codex, copilot or opencode.")
    ] = None,
) -> None:
    """Install the tested version of providers. Run it on the machine where chats run."""
    import subprocess

    home = Home.find()
    home.require_running()
    known = [one["name"] for one in calls.call("providers.list")["programs"] if one["tested"]]
    if not names:
        output.fail(f"Name each provider to install. Choose from {', '.join(known)}.")
    if unknown := [name for name in names if name not in known]:
        output.fail(f"There is no provider {unknown[0]}. Choose from {', '.join(known)}.")
    installer = [sys.executable, "-m", "vyre_adapters.sessions.install", home.path / "providers"]
    programs = {}
    for name in names:
        with output.progress(f"Installing {name}"):
            done = subprocess.run([*map(str, installer), name], capture_output=True, text=True)
        programs = {one["name"]: one for one in calls.call("providers.list")["programs"]}
        if not (home.path / "providers" / name / programs[name]["tested"]).is_dir():
            output.fail(done.stderr.strip().rpartition("\n")[2] or f"{name} was not installed.")
        output.say(f"{programs[name]['title']} {programs[name]['tested']} is ready.")
    output.answer({"programs": [programs[name] for name in names]})


@app.command()
def add(
    type: Annotated[Literal["anthropic", "openai", "compatible"], typer.Argument()],
    name: Annotated[str | None, typer.Option(help="The default is the type.")] = None,
    url: Annotated[str | None, typer.Option(help="A compatible service's base URL.")] = None,
    api: Annotated[
        list[str] | None, typer.Option(help="An API that it serves: chat, responses or anthropic.")
    ] = None,
    model: Models = None,
    fallback: Fallback = None,
    budget: Budget = None,
    shared: Annotated[bool, typer.Option("--shared", help="For the whole team.")] = False,
    no_key: Annotated[bool, typer.Option("--no-key", help="The service needs none.")] = False,
    private: Annotated[
        bool, typer.Option("--private", help="Its name leads to a private address.")
    ] = False,
) -> None:
    """Add a model account. The API key comes from a prompt or standard input."""
    calls.act(
        "providers.add",
        "Added. Start a chat with `vyre chat`.",
        name=name or type,
        type=type,
        key=None if no_key else inputs.secret("API key"),
        base_url=url,
        apis=api,
        models=model,
        fallback_model=fallback,
        monthly_tokens=budget,
        shared=shared,
        private=private,
    )


@app.command()
def key(account: Account) -> None:
    """Replace an account's API key."""
    calls.act("providers.update", "Replaced.", account=account, key=inputs.secret("API key"))


@app.command()
def update(
    account: Account, model: Models = None, fallback: Fallback = None, budget: Budget = None
) -> None:
    """Change an account's models or its budget."""
    calls.act(
        "providers.update",
        "Changed.",
        account=account,
        models=model,
        fallback_model=fallback,
        monthly_tokens=budget,
    )


@app.command()
def models(
    account: Annotated[
        str | None, typer.Argument(help="Needed if you have several.", autocompletion=_accounts)
    ] = None,
) -> None:
    """Ask a provider which models an account may use."""
    if account is None:
        names = [one["name"] for one in calls.call("providers.list")["accounts"]]
        if len(names) != 1:
            output.fail(f"Name an account: {' or '.join(names)}." if names else _NO_ACCOUNT)
        (account,) = names
    found = calls.call("providers.models", account=account)
    output.answer(found, *found["models"])


@app.command()
def usage(month: Annotated[str | None, typer.Argument(help="Such as 2027-01.")] = None) -> None:
    """Count a month's tokens by account, person and model."""
    found = calls.call("providers.usage", month=month)
    fields = ["account", "person", "model", "requests", "input_tokens", "output_tokens"]
    rows = ([line[field] for field in fields] for line in found["usage"])
    output.table(found, fields, rows, empty=f"Nothing was used in {found['month']}.")


@app.command()
def remove(account: Account, yes: inputs.Yes = False) -> None:
    """Stop using an account, and erase its key."""
    inputs.confirm(f"Remove {account} and erase its key?", yes)
    calls.act("providers.remove", "Removed.", account=account)
