"""Any order of asking, signing, revising, revoking, failing and restarting.

The machine keeps its own account of who signed what, and of which acts must have run.
"""

from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory

from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule

from tests.harness.lab import Lab
from vyre_kernel.contract import Quorum, Refused, Ruling, Upstream, limits

OUTCOMES = {"done": None, "held": Refused("No."), "unknown": Upstream("No answer.")}
picks, people = st.integers(0, 2), st.integers(0, 1)


@dataclass
class Expected:
    id: str
    digest: str
    amount: int
    expires: int
    needed: int
    state: str = "held"
    signers: set = field(default_factory=set)
    round: int = 0

    @property
    def listed(self):
        return {"id": self.id, "digest": self.digest}


class Holds(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.folder = TemporaryDirectory()
        self.lab = lab = Lab(Path(self.folder.name)).__enter__()
        self.people = [lab.set_up(), lab.add_person("Admin", "role:admin")]
        self.agent, self.revoked = self.people[0].add_agent(), set()
        self.holds, self.proofs, self.paid, self.needed, self.amount = [], [], [], 1, 0
        lab.rulings = self.rulings

    def teardown(self):
        self.lab.__exit__()
        self.folder.cleanup()
        assert self.lab.complaints() == []

    def rulings(self, chain, tool, arguments):
        if tool.name == "bank.pay":
            yield Ruling("quorum", quorum=Quorum([one.id for one in self.people], self.needed))

    def pick(self, number):
        return self.holds[-1 - number % len(self.holds)]

    def attempt(self, possible, caller, tool, arguments):
        reply = caller.post(tool, arguments)
        assert reply.status_code in ((200,) if possible else (403, 404, 409)), reply.text
        return possible and reply.json()["result"]

    def start_round(self, hold):
        hold.state, hold.signers, hold.round = "held", set(), hold.round + 1
        hold.expires = max(hold.expires, self.lab.now + limits.RETRY_LIFE)

    @initialize(needed=st.integers(1, 2))
    def begin(self, needed):
        self.needed = needed
        self.ask()

    @rule()
    def ask(self):
        self.amount += 1
        held = self.agent.ask("bank.pay", amount=self.amount)
        assert self.agent.ask("bank.pay", amount=self.amount) == held
        expires = self.lab.now + limits.HOLD_LIFE
        self.holds.append(Expected(held["id"], held["digest"], self.amount, expires, self.needed))

    @rule(number=picks, who=people)
    def sign_and_keep(self, number, who):
        hold = self.pick(number)
        if hold.state == "held":
            proof = self.people[who].proof(hold.listed)
            self.proofs.append((hold, hold.round, self.lab.now, who, proof))

    @rule(number=picks, outcome=st.sampled_from(list(OUTCOMES)))
    def present_a_kept_proof(self, number, outcome):
        if not self.proofs:
            return
        hold, its_round, made, who, proof = self.proofs[-1 - number % len(self.proofs)]
        fresh = (hold.state, hold.round, self.lab.now) == ("held", its_round, made)
        self.lab.outcome = OUTCOMES[outcome]
        if not self.attempt(
            fresh and who not in hold.signers, self.people[who], "gate.approve", proof
        ):
            return
        hold.signers.add(who)
        if len(hold.signers) < hold.needed:
            return
        if hold.id in self.revoked:
            hold.state = "withdrawn"
            return
        hold.needed = self.needed
        if len(hold.signers) < hold.needed:
            self.start_round(hold)
            return
        self.paid.append((hold.id, hold.amount))
        hold.state = outcome
        if outcome == "held":
            self.start_round(hold)

    @rule(
        number=picks,
        signers=st.lists(people, min_size=1, max_size=2),
        outcome=st.sampled_from(list(OUTCOMES)),
    )
    def approve(self, number, signers, outcome):
        for who in signers:
            self.sign_and_keep(number, who)
            self.present_a_kept_proof(0, outcome)

    @rule(number=picks, who=people)
    def revise(self, number, who):
        hold, self.amount = self.pick(number), self.amount + 1
        revision = {**hold.listed, "args": {"amount": self.amount}}
        possible = hold.state == "held" and hold.id not in self.revoked
        if new := self.attempt(possible, self.people[who], "gate.revise", revision):
            hold.digest, hold.amount, hold.needed = new["digest"], self.amount, self.needed
            self.start_round(hold)

    @rule(number=picks)
    def reject(self, number):
        hold = self.pick(number)
        if self.attempt(hold.state == "held", self.people[0], "gate.reject", {"id": hold.id}):
            hold.state = "rejected"

    @rule(number=picks, happened=st.booleans())
    def settle(self, number, happened):
        hold = self.pick(number)
        finding = {"id": hold.id, "happened": happened}
        if self.attempt(hold.state == "unknown", self.people[0], "gate.settle", finding):
            hold.state = "done"
            if not happened:
                self.start_round(hold)

    @rule()
    def revoke_the_agent(self):
        self.people[0].call("keys.revoke", agent="assistant")
        for hold in self.holds:
            self.revoked.add(hold.id)
            if hold.state == "held":
                hold.state = "withdrawn"
        self.agent = self.people[0].add_agent()
        self.ask()

    @rule()
    def change_the_rule(self):
        self.needed = 3 - self.needed

    @rule()
    def let_days_pass(self):
        self.lab.advance(4 * limits.DAY)
        for person in self.people:
            person.sign_in()
        for hold in self.holds:
            if hold.state == "held" and hold.expires <= self.lab.now:
                hold.state = "expired"

    @rule()
    def restart(self):
        self.lab.restart()

    @invariant()
    def just_the_signed_acts_have_run_once_each(self):
        assert self.lab.paid == self.paid
        stored = self.lab.rows(
            "SELECT id, state FROM holds WHERE tool = 'bank.pay' ORDER BY number"
        )
        assert stored == [(hold.id, hold.state) for hold in self.holds]


# Shrinking would start thousands of Spaces, and thirty steps can be read as they are.
Holds.TestCase.settings = settings(
    max_examples=settings().max_examples // 5, stateful_step_count=30, phases=[Phase.generate]
)


class TestPersonDecidesAndAtMostOnce(Holds.TestCase):
    pass
