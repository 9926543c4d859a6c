"""Each check on a passkey and a permit, met by a request that no other check would stop."""

from dataclasses import replace

import pytest
from fido2.utils import websafe_encode

from vyre_kernel import limits
from vyre_kernel.call import Call
from vyre_kernel.chain import Chain
from vyre_kernel.egress import Permit, is_public
from vyre_kernel.errors import BadProof, NotFound, Refused
from vyre_kernel.kinds import Kind
from vyre_kernel.passkeys import Claim
from vyre_kernel.shapes import ANY_HOST, Route
from vyre_kit.passkey import Passkey

CLAIM, ROUTE = Claim({"purpose": "a test"}), Route(host="example.test", port=443)


def offered(lab, person=None, host="localhost"):
    return lab.change(lambda work: lab.space.passkeys.request_options(work, CLAIM, person, host))


def verify(lab, credential, person=None):
    return lab.change(lambda work: lab.space.passkeys.verify(work, CLAIM, credential, person))


def test_a_passkey_is_enrolled_once_by_a_verified_person_with_a_fresh_challenge(lab):
    passkeys, new = lab.space.passkeys, Passkey(lab.url)

    def options():
        return passkeys.creation_options(CLAIM, lab.owner.id, "Owner", lab.now, "localhost")

    def register(credential):
        lab.change(lambda work: passkeys.register(work, CLAIM, lab.owner.id, credential, "Browser"))

    with pytest.raises(BadProof, match="verif"):
        register(new.create(options(), verified=False))
    register(new.create(used := options()))
    with pytest.raises(BadProof, match="has been used"):
        register(Passkey(lab.url).create(used))
    with pytest.raises(BadProof, match="already registered"):
        register(new.create(options()))


def test_a_proof_is_by_that_persons_live_passkey_for_this_host(lab):
    owner, member = lab.owner, lab.add_person("Member")
    assert len(offered(lab, owner.id)["allowCredentials"]) == 1
    assert not offered(lab, owner.id, "example.test").get("allowCredentials")
    assert verify(lab, member.passkey.sign(offered(lab))).person == member.id
    for passkey, change in (
        (member.passkey, "SELECT 1"),
        (Passkey(lab.url), "SELECT 1"),
        (owner.passkey, "UPDATE passkeys SET host = 'example.test'"),
        (owner.passkey, "UPDATE principals SET revoked = 1"),
    ):
        credential = passkey.sign(offered(lab))

        async def after_the_change(work, change=change, credential=credential):
            await work.db.execute(change)
            await lab.space.passkeys.verify(work, CLAIM, credential, owner.id)

        with pytest.raises(BadProof, match="not one of your passkeys"):
            lab.change(after_the_change)


def test_a_proof_is_fresh_verified_used_once_and_made_on_vyres_own_page(lab):
    sign = lab.owner.passkey.sign
    verify(lab, used := sign(offered(lab)))
    late, other = sign(offered(lab)), sign(lab.owner.auth("login/options"))
    for credential, why in (
        (used, "has been used"),
        (other, "signed something else"),
        (sign(offered(lab), verified=False), "verif"),
    ):
        with pytest.raises(BadProof, match=why):
            verify(lab, credential)
    lab.now += limits.CHALLENGE_LIFE
    with pytest.raises(BadProof, match="expired"):
        verify(lab, late)
    own = lab.owner.passkey._client_data
    lab.owner.passkey._client_data = lambda *terms: own(*terms).replace(b"false", b"true")
    with pytest.raises(BadProof, match="inside another site"):
        verify(lab, sign(offered(lab)))


def test_removing_a_passkey_takes_only_that_one_and_only_from_its_person(lab):
    member = lab.add_person("Member")
    theirs = websafe_encode(member.passkey.id)
    lab.change(lambda work: lab.space.passkeys.remove(work, lab.owner.id, theirs))
    assert lab.rows("SELECT count(*) FROM passkeys") == [(2,)]


def a_call(lab, kind, writing=False, **facts):
    tool = replace(lab.space.tools.by_name["bank.pay"], kind=kind)
    call = Call(lab.space, tool, lab.space.transaction(writable=False), Chain((lab.owner.id,)))
    call.db.writing, call.hold = writing, "h_0"
    vars(call).update(facts)
    return call


def channel(lab, call, name="fixed", to=None):
    lab.space.egress.channels = {"fixed": ROUTE, "any": Route(host=ANY_HOST, port=0)}
    return lab.run(lab.space.egress.for_channel, call, name, to)


def test_a_permit_ends_with_its_call_and_never_holds_the_writer(lab):
    for facts, error in (({"ended": True}, Refused), ({"writing": True}, RuntimeError)):
        with pytest.raises(error):
            Permit(a_call(lab, Kind.SEND, **facts), ROUTE, lab.space.vault).use(ROUTE.host, 443)
    with pytest.raises(RuntimeError, match="hold the writer"):
        channel(lab, a_call(lab, Kind.READ, writing=True))


def test_a_channel_serves_only_a_running_read_or_draft_and_only_its_own_host(lab):
    for call, name in (
        (a_call(lab, Kind.WRITE), "fixed"),
        (a_call(lab, Kind.READ, preparing=True), "fixed"),
        (a_call(lab, Kind.READ), "closed"),
    ):
        with pytest.raises(NotFound):
            channel(lab, call, name)
    for name, to in (("fixed", ("other.test", 443)), ("any", None)):
        with pytest.raises(Refused):
            channel(lab, a_call(lab, Kind.READ), name, to).use("other.test", 443)
    channel(lab, a_call(lab, Kind.DRAFT), "any", ("other.test", 443)).use("other.test", 443)


def test_only_a_signed_admin_act_opens_a_channel(lab):
    for call in (a_call(lab, Kind.ADMIN, hold=None), a_call(lab, Kind.SEND)):
        with pytest.raises(NotFound):
            lab.run(lab.space.egress.open_channels, call, {"new": ROUTE})


def test_a_permit_leads_to_a_private_address_only_if_its_signer_could_tell(lab):
    def admits(host, signed=True):
        call, route = a_call(lab, Kind.READ), Route(host=host, port=1)
        return Permit(call, route, lab.space.vault, signed_host=signed).admits("127.0.0.1")

    assert admits("localhost") and admits("127.0.0.1")
    assert not admits("example.test") and not admits("127.0.0.1", signed=False)


def test_neither_a_private_nor_a_multicast_address_is_public():
    assert [is_public(one) for one in ("10.0.0.1", "224.0.1.1", "1.2.3.4")] == [False, False, True]


def test_a_permit_fills_in_the_secret_that_is_named_and_no_other(lab):
    lab.space.vault.release = lambda name, *terms: f"<{name}>"
    route = ROUTE.model_copy(update={"secrets": {"first": 1, "account/second": 1}})
    permit = Permit(a_call(lab, Kind.SEND), route, lab.space.vault)
    assert permit.fill("{{vault:second}} {{vault:first}}") == "<account/second> <first>"
