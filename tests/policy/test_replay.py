import pytest


def capped(total, per_call=500):
    return (
        "rules: [{id: r, tool: refund, level: L2}]\n"
        f"limits: [{{id: cap, sum: args.amount, per_call: {per_call}, total: {total}, window: 1h}}]\n"
    )


def refund(night, amount):
    return night.gate.ask(night.call("refund", {"amount": amount}))


def changes(night, text):
    night.write({"nightlatch.yaml": f"version: 1\n{text}"})
    found = night.cli("policy", "diff", "--json").json()["changes"]
    return [(it["args"]["amount"], it["before"]["verdict"], it["after"]["verdict"]) for it in found]


@pytest.mark.parametrize("earlier", [capped(1000) + "mode: observe", capped(1000, per_call=900)])
def test_what_ran_under_an_earlier_policy_or_mode_still_counts(night, earlier):
    night.adopt(earlier)
    assert refund(night, 900).allowed
    night.adopt(capped(1000))
    assert not refund(night, 200).allowed
    assert changes(night, capped(1500)) == [(200, "hold", "allow")]
    assert changes(night, capped(1500, per_call=40)) == []


def test_a_call_that_the_edit_would_stop_frees_its_amount(night):
    night.adopt(capped(1000) + "mode: observe")
    refund(night, 900)
    refund(night, 200)
    night.write({"nightlatch.yaml": f"version: 1\n{capped(1000)}"})
    assert "allow (observed hold) → allow refund(amount=200)" in night.cli("policy", "diff").out


def test_an_approved_call_counts_once_when_the_edit_would_have_let_it_run(night):
    night.adopt(capped(1000))
    night.cli("approve", refund(night, 600).id, "--yes")
    assert [refund(night, amount).allowed for amount in (600, 300)] == [True, True]
    assert changes(night, capped(1000, per_call=600)) == [(600, "hold", "allow")]


def test_a_verdict_from_an_earlier_policy_is_named(night):
    night.adopt(capped(100))
    refund(night, 200)
    night.adopt(capped(1000))
    assert changes(night, capped(150)) == [(200, "allow", "hold")]
    assert "(cap, recorded as hold)" in night.cli("policy", "diff").out


def test_an_edit_to_what_is_untrusted_is_said_to_be_out_of_sight(night):
    def warns(text):
        night.write({"nightlatch.yaml": f"version: 1\n{text}"})
        return "more verdicts may change" in night.cli("policy", "diff").err

    asking = """rules:\n- {id: r, tool: refund, when: '!("amount" in untrusted)', level: L2}\n"""
    refund(night, 5)
    assert (warns(capped(9)), warns(asking)) == (False, True)
    night.adopt(asking)
    assert not warns(f"{asking}- {{id: inbox, tool: inbox, level: L0}}")
    assert warns(f"{asking}- {{id: inbox, tool: inbox, level: L0, output: untrusted}}")
