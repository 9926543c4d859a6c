from typing import Annotated

import typer

from vyre.shell import calls, output


def main(
    decision: Annotated[str, typer.Argument(help="Its id, from a reply, a request or the log.")],
) -> None:
    """Explain a decision, link by link, as things stood then."""
    told = calls.call("rules.why", decision=decision)
    facts = {"Call": told["tool"], "Time": output.when(told["time"]), "Outcome": told["outcome"]}
    output.details(told, {**facts, "Reason": told["reason"], "Request": told["hold"]})
    for link in told["links"]:
        output.say("", f"{link['name']} ({link['kind']}): {link['answer']}", f"  {link['because']}")
