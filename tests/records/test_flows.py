from tests.harness.daemon import eventually
from tests.harness.flows import ended, turn_on

FOLLOW = """
name: follow
trigger: {event: record.added}
steps: [{id: read, call: records.get, with: {id: "${{ input.data.id }}"}}]
output: ${{ steps.read.values }}
"""


def test_a_members_flow_starts_for_just_the_records_that_they_see(office, book):
    member = office.member
    book.share(member.id, where={"region": "North"}, fields=["name", "iban"])
    flow = turn_on(member, FOLLOW)["id"]
    book.add("Hidden", region="South")
    seen = book.add("Seen", region="North", notes="Hidden", iban="NL91 ABNA 0417 1643 00")
    (run,) = eventually(lambda: member.call("flows.runs", flow=flow)["runs"])
    output = ended(member, run["id"])["output"]
    assert output == {"name": "Seen", "iban": {"sealed": f"{seen}.iban"}}
    assert len(member.call("flows.runs", flow=flow)["runs"]) == 1
    member.call("flows.turn_off", flow=flow)
