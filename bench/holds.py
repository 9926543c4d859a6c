"""A mail's whole way: an agent asks, a person signs, and a real SMTP server takes it over TLS."""

import smtplib
import ssl
import sys
import time
from collections.abc import Iterator
from itertools import count, pairwise
from pathlib import Path
from statistics import median

from bench.kit import Row, seconds
from tests.harness.callers import Agent, Person
from tests.harness.daemon import Daemon
from tests.harness.furnished import LETTER
from tests.harness.smtp import MailServer

SET_DISK = [sys.executable, Path(__file__).parent / "kit/set_disk.py"]
ROUNDS = {1: 25, 20: 5}  # By the number of mails under one touch.
_subjects = (f"Offer {number}" for number in count())


def through_vyre(agent: Agent, owner: Person, server: MailServer, mails: int) -> list[float]:
    """The seconds of asking, of the challenge, and from the touch until all are delivered."""
    mail = {"via": "work", "to": ["client@example.com"], "text": LETTER, "reason": "Asked for"}
    delivered, times = len(server.deliveries), [time.perf_counter()]
    holds = [agent.ask("gate.request", subject=next(_subjects), **mail) for _ in range(mails)]
    times.append(time.perf_counter())
    proof = owner.proof(*holds)
    times.append(time.perf_counter())
    outcomes = owner.call("gate.approve", **proof)["holds"]
    times.append(time.perf_counter())
    assert {hold["state"] for hold in outcomes} == {"done"}
    assert len(server.deliveries) == delivered + mails
    return [later - earlier for earlier, later in pairwise(times)]


def directly(server: MailServer, trust: ssl.SSLContext, mails: int) -> None:
    for _ in range(mails):
        with smtplib.SMTP("127.0.0.1", server.port) as session:
            session.starttls(context=trust)
            session.login(server.username, server.password)
            session.sendmail("office@example.com", "client@example.com", f"Subject: A\n\n{LETTER}")


def rows(folder: Path) -> Iterator[Row]:
    for disk, program in (("", None), (", simulated 2 ms syncs", [*SET_DISK, "2"])):
        with MailServer() as server, Daemon(folder / f"home{len(disk)}") as daemon:
            daemon.program = program or daemon.program
            owner = daemon.start().set_up()
            server.connect(owner)
            agent = owner.add_agent()
            trust = ssl.create_default_context(cadata=server.authority.cert_pem.bytes().decode())
            for mails, rounds in ROUNDS.items():
                spans = [
                    (
                        *through_vyre(agent, owner, server, mails),
                        seconds(lambda t=trust, n=mails: directly(server, t, n)),
                    )
                    for _ in range(rounds)
                ]
                ask, challenge, send, peer = (1000 * median(s) for s in zip(*spans, strict=True))
                what = ("one mail" if mails == 1 else f"{mails} mails") + disk
                yield Row(f"Asking to send {what}", ask, "ms")
                yield Row(f"The passkey's challenge for {what}", challenge, "ms")
                yield Row(f"From the touch to delivery of {what}", send, "ms", "smtplib", peer)
