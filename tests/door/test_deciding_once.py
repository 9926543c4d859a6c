from tests.harness.space import LocalSpace
from vyre_kernel import call


def test_a_rule_source_does_not_make_a_call_be_authorized_twice(tmp_path, monkeypatch):
    authorize, decided, ruled = call.authorize, [], []
    with LocalSpace(tmp_path / "home", "system") as space:
        owner = space.set_up()
        space.space.rules.sources.append(lambda *asked: ruled.append(asked) or ())
        monkeypatch.setattr(call, "authorize", lambda *a: decided.append(a) or authorize(*a))
        owner.call("system.echo", text="once")
    assert (len(decided), len(ruled)) == (1, 1)
