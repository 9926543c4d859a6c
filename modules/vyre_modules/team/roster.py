"""The people as a transaction sees them, and who among them may act on whom.

Admins hold every grant, so these checks are what sets an owner apart. A tool makes them when it
prepares and again when it runs, under the writer, so that acts approved together obey them too.
"""

from vyre_kernel.contract import Call, Conflict, Identity, NotFound, Principal, roles


def role_of(person: Principal) -> str:
    """A person's `roles` are their one role, and then their groups."""
    return person.roles[0].removeprefix("role:")


def groups_of(person: Principal) -> tuple[str, ...]:
    return person.roles[1:]


class Roster:
    def __init__(self, people: dict[str, Principal], caller: str) -> None:
        self.people = people
        self.caller = self.find(caller)

    @classmethod
    async def read(cls, call: Call) -> "Roster":
        return cls(await call.use(Identity).stored(call, "person"), call.chain.person)

    def find(self, person: str) -> Principal:
        if (found := self.people.get(person)) is None:
            raise NotFound("no such person")
        return found

    def require_owner(self, act: str) -> None:
        if roles.OWNER not in self.caller.roles:
            raise Conflict(f"Only an owner can {act}.")

    def guard(self, role: str, verb: str) -> None:
        """Refuses an act on an owner by anybody who is not one."""
        if role == "owner":
            self.require_owner(f"{verb} an owner")

    def keep_an_owner(self, leaving: Principal) -> None:
        owners = [person.id for person in self.people.values() if roles.OWNER in person.roles]
        if owners == [leaving.id]:
            raise Conflict(f"{leaving.name} is the last owner. Make someone else an owner first.")
