from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated

import typer

from vyre.shell import inputs, log_keys, output, transfers
from vyre_proof import Unverified, receipts

app = typer.Typer(help="Get and verify the proof that people approved an act.")

_OUTCOMES = {
    "done": "Vyre recorded that it was carried out",
    "settled": "Its outcome was in doubt, and a person found that it had happened",
    "unknown": "Vyre began it, and does not know whether it happened",
}


@app.command()
def get(
    request: Annotated[str, typer.Argument(help="Its id. See `vyre gate list --state done`.")],
    file: inputs.OutputFile = None,
) -> None:
    """Write the receipt of an approved act. It holds the act's exact words."""
    transfers.download("receipts.get", file, id=request)


@app.command()
def verify(
    file: Annotated[Path, typer.Argument(help="A receipt, or - for standard input.")],
    key: log_keys.Key = None,
) -> None:
    """Check a receipt against the Space's public key, with no daemon, and say what it proves."""
    trusted, _ = log_keys.trusted(key)
    try:
        proven = receipts.check(inputs.json_object(f"@{file}"), trusted)
    except Unverified as fault:
        raise log_keys.Failed(
            f"The receipt does not verify: {fault}. Check the key with `vyre log key`,"
            " or ask for the receipt again."
        ) from None
    words = {name: value for name, value in proven.content.items() if name != "salt"}
    output.say(f"This receipt is genuine. The log of {trusted.name} proves that:", "")
    output.say(f"- {_asker(proven)} asked for the act below, at {_time(proven.asked)}.")
    for signer in proven.signers:
        others = f" The same touch approved {signer.others} more." if signer.others else ""
        output.say(
            f"- {signer.name} signed exactly these words with their passkey at {signer.origin},"
            f" at {_time(signer.time)}.{others}"
        )
    output.say(f"- {_OUTCOMES[proven.outcome]}, at {_time(proven.ended)}.", "")
    output.details(_as_json(proven), {**words, "result": proven.result})
    output.say("", "The signatures are the signers' own. Names, times and outcome are the Space's.")


def _asker(proven: receipts.Proven) -> str:
    person = next(link for link in proven.asked_by if link.startswith("person:"))
    name = next((signer.name for signer in proven.signers if signer.person == person), person)
    kinds = {link.partition(":")[0] for link in proven.asked_by}
    if kinds & {"agent", "session"}:
        return f"An agent of {name}"
    return f"A Flow of {name}" if "flow" in kinds else name


def _time(milliseconds: int) -> str:
    return f"{datetime.fromtimestamp(milliseconds / 1000, UTC):%Y-%m-%dT%H:%M:%SZ}"


def _as_json(proven: receipts.Proven) -> dict[str, object]:
    return {
        "verified": True,
        **proven._asdict(),
        "asked": _time(proven.asked),
        "ended": _time(proven.ended),
        "signers": [{**one._asdict(), "time": _time(one.time)} for one in proven.signers],
        "checkpoint": {"origin": proven.checkpoint.origin, "events": proven.checkpoint.size},
    }
