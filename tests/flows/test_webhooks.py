import hmac

import pytest

from tests.harness.callers import Caller
from tests.harness.daemon import eventually
from tests.harness.flows import HOOK_SECRET, deliver, ended, only_run, signed, turn_on
from tests.harness.space import LocalSpace

DAY = 86_400_000


@pytest.fixture(scope="module")
def local(tmp_path_factory):
    with LocalSpace(tmp_path_factory.mktemp("hooks") / "home", "vault", "team", "flows") as local:
        local.now = 1614265330_000  # When the example of Standard Webhooks was signed.
        local.owner, local.stranger = local.set_up(), Caller(local).http
        yield local
        assert local.complaints() == []


def flow_text(name, style="standard"):
    trigger = f"{{webhook: {{secret: {name}, style: {style}}}}}"
    return f"name: {name}\ntrigger: {trigger}\nsteps: [value: 1]\noutput: ${{{{ input.body }}}}"


def hook(local, name, style="standard", secret=HOOK_SECRET):
    local.owner.do("vault.put", name=name, value=secret, hosts=[])
    return turn_on(local.owner, flow_text(name, style))["webhook"]


def test_the_published_example_of_standard_webhooks_starts_one_run(local):
    url = hook(local, "standard", secret="whsec_" + "MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw")
    headers = {"webhook-id": "msg_p5jXN8AQM9LWM0D4loKWxJek", "webhook-timestamp": "1614265330"}
    headers["webhook-signature"] = "v1,b2xk v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE="
    for _ in range(2):
        assert local.stranger.post(url, content='{"test": 2432232314}', headers=headers).is_success
    assert ended(local.owner, only_run(local.owner, "standard"))["output"] == {"test": 2432232314}


def test_a_github_delivery_under_a_new_unsigned_id_is_still_a_repeat(local):
    secret = "It's a Secret to Everybody"
    url = hook(local, "github", "github", secret)
    published = "sha256=757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17"
    told = local.stranger.post(
        url, content="Hello, World!", headers={"X-Hub-Signature-256": published}
    )
    assert "not valid JSON" in told.text  # Only a right signature gets this far.
    headers = {
        "X-Hub-Signature-256": "sha256=" + hmac.new(secret.encode(), b"{}", "sha256").hexdigest()
    }
    for name in "ab":
        more = {"X-GitHub-Delivery": name}
        assert local.stranger.post(url, content="{}", headers=headers | more).is_success
    only_run(local.owner, "github")


def test_stripes_retry_with_a_new_time_and_signature_is_a_repeat(local):
    url = hook(local, "stripe", "stripe")
    for ago, status in ((0, 200), (200, 200), (301, 404)):
        time, body = local.now // 1000 - ago, f'{{"id": "evt_1", "pending_webhooks": {ago}}}'
        mac = hmac.new(HOOK_SECRET.encode(), f"{time}.{body}".encode(), "sha256").hexdigest()
        headers = {"Stripe-Signature": f"t={time},v1=00,v1={mac},v0=00"}
        assert local.stranger.post(url, content=body, headers=headers).status_code == status
    only_run(local.owner, "stripe")


def test_a_stranger_learns_nothing_and_fills_no_log(local):
    url, now = hook(local, "closed"), local.now // 1000
    size, good = local.space.store.size, signed(b"{}", when=now)
    missing = local.stranger.post("/v1/webhooks/F_0", content="{}", headers=good)
    for headers in (
        {},
        signed(b"[]", when=now),
        signed(b"{}", when=now - 301),
        signed(b"{}", when=now + 301),
        signed(b"{}", when=now, secret="whsec_b3RoZXI="),
        good | {"webhook-id": "other"},
        good | {"webhook-timestamp": "9" * 5000},
        good | {"webhook-signature": b"v1,\xff"},
    ):
        reply = local.stranger.post(url, content="{}", headers=headers)
        assert (reply.status_code, reply.text) == (404, missing.text)
    assert local.stranger.post(url, content=b" " * (2**20 + 1)).status_code == 413
    assert local.space.store.size == size


def test_a_member_needs_the_secret_shared_and_loses_the_webhook_with_it(local):
    member, now = local.add_person("Member"), local.now // 1000
    local.owner.do("vault.put", name="lent", value=HOOK_SECRET, hosts=[])
    assert "no secret lent" in member.error("flows.save", text=flow_text("lent"))["message"]
    share = local.owner.do("team.share", to=member.id, resource="vault/lent", access="use")
    url = turn_on(member, flow_text("lent"))["webhook"]
    assert deliver(local, url, {}, when=now).is_success
    local.owner.call("team.unshare", id=share["id"])
    assert deliver(local, url, {}, when=now, name="msg_2").status_code == 404
    assert member.call("flows.get", flow="lent")["lost"] == ["the secret lent"]


def test_a_pruned_run_still_stops_its_repeat_and_a_removed_flow_leaves_nothing(local):
    url = hook(local, "pruned")
    deliver(local, url, {}, when=local.now // 1000)
    ended(local.owner, only_run(local.owner, "pruned"))
    flow = url.rpartition("/")[2]

    def after(days, table):
        local.advance(days * DAY)
        local.run(local.space.flows.wake)
        local.owner.sign_in()
        eventually(lambda: not local.rows(f"SELECT 1 FROM {table} WHERE flow = ?", flow))

    after(31, "flow_runs")
    assert deliver(local, url, {}, when=local.now // 1000).is_success
    assert local.owner.call("flows.runs", flow=flow)["runs"] == []
    assert local.rows("SELECT * FROM flow_steps") == []
    local.owner.do("flows.remove", flow=flow)
    after(1, "flow_keys")
    after(0, "flow_versions")
