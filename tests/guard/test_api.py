import asyncio
import inspect
import subprocess
import sys
import textwrap
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import date
from decimal import Decimal
from uuid import UUID

import pytest
from support.holds import held

from nightlatch import Denied, Guard, Held, Preview
from nightlatch.ledger.integrity import verify

POLICY = """
rules:
  - {id: lookups, tool: [lookup, read_mail, customers], level: L0}
  - {id: refunds, tool: refund, when: args.amount > 0, level: L2}
  - {id: cleaning, tool: purge, level: L2}
  - {id: mail, tool: send, level: L2}
  - {id: planted, tool: send, when: "'to' in untrusted", level: L3}
limits:
  - {id: hourly, tool: refund, sum: args.amount, per_call: 500, total: 2000, window: 1h}
thresholds: {items_per_call: 3}
"""


@pytest.fixture
def guard(night):
    night.adopt(POLICY)
    return Guard(".", run="nightly", task="Write to owner@example.com")


@pytest.fixture
def paid():
    return []


@pytest.fixture
def refund(guard, paid):
    @guard.tool(undo=lambda result, order, amount=1: paid.remove(result))
    def refund(order: str, amount: float = 1) -> str:
        """Refunds an order."""
        paid.append(order)
        return order

    return refund


def python(night, name, source, *args):
    night.write({name: textwrap.dedent(source)})
    return subprocess.Popen([sys.executable, name, *args], stdout=subprocess.PIPE, text=True)


def test_a_held_call_runs_once_after_approval_however_it_is_spelt(night, refund, paid):
    request = held(refund, "A-1", 900)
    assert night.report()["queue"][0]["args"] == {"order": "A-1", "amount": 900}
    night.cli("approve", request, "--yes")
    held(refund, "A-1", 901)
    assert refund(amount=900, order="A-1") == "A-1"
    held(refund, "A-1", 900)
    assert paid == ["A-1"]


def test_the_wrapped_tool_looks_like_the_function_and_does_not_lead_to_it(refund):
    assert (refund.__name__, refund.__doc__) == ("refund", "Refunds an order.")
    assert str(inspect.signature(refund)) == "(order: str, amount: float = 1) -> str"
    assert inspect.unwrap(refund) is refund


def test_async_tools_are_guarded_too(night, guard):
    @guard.tool
    async def refund(order, amount):
        return order

    async def work():
        return await asyncio.gather(*(refund(str(n), 500) for n in range(6)), return_exceptions=True)

    assert inspect.iscoroutinefunction(refund)
    assert sum(isinstance(result, Held) for result in asyncio.run(work())) == 2


@pytest.mark.parametrize("amount", [-5000, float("nan"), None, "lots", Decimal("NaN")])
def test_an_odd_amount_is_held_and_frees_no_budget(night, refund, amount):
    for order in "ABCD":
        refund(order, Decimal("500.00"))
    night.cli("approve", held(refund, "odd", amount), "--yes")
    refund("odd", amount)
    held(refund, "E", 1)


def test_a_rolling_window_lets_go(refund, later):
    for order in "ABCD":
        refund(order, 500)
    held(refund, "E", 1)
    later(1.01)
    assert refund("E", 1) == "E"


def test_threads_share_a_limit(refund, paid):
    def attempt(order):
        try:
            refund(str(order), 300)
        except Held:
            return

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(attempt, range(16)))
    assert len(paid) == 6


@pytest.mark.usefixtures("both_databases")
def test_eight_processes_never_overspend_a_limit_nor_reuse_an_approval(night, refund):
    night.cli("approve", held(refund, "approved", 900), "--yes")
    racer = """
        import multiprocessing, os, nightlatch
        guard = nightlatch.Guard(".", run="nightly")

        @guard.tool(undo=print)
        def refund(order, amount):
            os.write(1, f"{order} {amount}\\n".encode())  # one write, or the racers' lines interleave

        def race(number, barrier):
            for order, amount in [("approved", 900), *((f"{number}-{n}", 100) for n in range(4))]:
                barrier.wait()
                try:
                    refund(order, amount)
                except nightlatch.Held:
                    pass

        fork = multiprocessing.get_context("fork")
        barrier = fork.Barrier(8)
        for number in range(8):
            fork.Process(target=race, args=(number, barrier)).start()
    """
    lines = python(night, "race.py", racer).communicate()[0].splitlines()
    assert lines.count("approved 900") == 1
    assert sum(int(line.split()[1]) for line in lines) == 2000
    assert night.cli("verify").code == 0


def test_a_repeated_call_id_returns_the_recorded_result(night, guard, refund, paid):
    for _ in range(6):
        with guard.call_id("c1"):
            assert refund("A-1", 500) == "A-1"
    assert [event.body["verdict"] for event in night.gate.ledger.events(kind="call")] == ["allow"]
    with guard.call_id("c1"), pytest.raises(Denied, match="different call"):
        refund("A-2", 500)
    assert paid == ["A-1"]


def test_a_call_id_that_crashed_is_never_retried(night, guard, refund, paid):
    crasher = """
        import os, nightlatch
        guard = nightlatch.Guard(".", run="nightly")
        with guard.call_id("c1"):
            guard.tool(name="refund")(lambda order, amount: os._exit(1))("A-1", 10)
    """
    python(night, "crash.py", crasher).wait()
    with guard.call_id("c1"), pytest.raises(Denied, match="outcome unknown"):
        refund("A-1", 10)
    assert paid == []


def test_a_preview_holds_for_a_critical_item_or_many_and_part_can_be_approved(night, guard):
    store = {"tmp-1", "tmp-2", "archive"}

    def preview(prefix):
        matching = sorted(name for name in store if name.startswith(prefix))
        return Preview(matching, critical=[name for name in matching if name == "archive"])

    @guard.tool(preview=preview, only="names")
    def purge(prefix, *, names):
        store.difference_update(names)

    request = held(purge, "")
    assert "archive  (critical)" in night.cli("show", request).out
    with pytest.raises(TypeError):
        purge("tmp", names=["archive"])
    night.cli("approve", request, "--yes", "--skip-critical")
    store.add("tmp-3")
    assert held(purge, "") == request
    assert "+ tmp-3" in night.cli("approve", request, "--yes", "--skip-critical").out
    night.cli("approve", request, "--yes", "--skip-critical", "--skip", "tmp-1")
    purge("")
    assert store == {"archive", "tmp-1"}
    store.update(f"tmp-{n}" for n in range(9))
    held(purge, "tmp")


def test_an_item_that_no_longer_matches_is_spared_though_it_was_approved(night, old, purge):
    old[:] = ["a", "kept", "c", "read-since"]
    night.cli("approve", held(purge), "--yes", "--skip", "kept")
    old.remove("read-since")
    assert purge() == ["a", "c"]

    old[:] = "abcd"
    night.cli("approve", held(purge), "--yes", "--skip", "b")
    old.append("e")
    held(purge)
    old[:] = "bcz"
    assert purge() == ["c", "z"]


def test_the_order_of_a_previews_items_does_not_void_an_approval(night, old, purge):
    night.cli("approve", held(purge), "--yes", "--skip", "b")
    old.reverse()
    assert purge() == ["d", "c", "a"]


@pytest.mark.parametrize("amount", [600, 0], ids=["over the cap for one call", "no rule allows it"])
def test_an_approval_does_not_lift_a_total_that_its_card_did_not_name(night, refund, paid, amount):
    request = held(refund, "big", amount)
    assert "total" not in night.cli("show", request).out
    night.cli("approve", request, "--yes")
    for order in "ABCD":
        refund(order, 500)
    night.cli("approve", held(refund, "E", 1), "--yes")
    refund("E", 1)
    assert held(refund, "big", amount) == request
    stale = night.cli("approve", request, "--yes")
    assert stale.code == 1 and "further reason, from hourly" in stale.out and "over the 2,000" in stale.out
    night.cli("approve", request, "--yes")
    assert refund("big", amount) == "big" and paid.count("big") == 1


def test_an_approval_outlasts_a_reason_that_has_passed(night, refund, later):
    for order in "ABCD":
        refund(order, 500)
    night.cli("approve", held(refund, "big", 600), "--yes")
    later(2)
    assert refund("big", 600) == "big"


def test_a_broken_preview_or_an_unreadable_argument_refuses_the_call(guard, refund, paid):
    with pytest.raises(Denied, match="division"):
        guard.tool(name="purge", preview=lambda: 1 / 0)(lambda: paid.append("purged"))()
    with pytest.raises(Denied, match="iterator"):
        refund(iter("A"), 5)
    assert paid == []


def test_a_tools_own_error_is_raised_and_recorded(night, guard):
    with pytest.raises(ZeroDivisionError):
        guard.tool(name="lookup")(lambda: 1 / 0)()
    assert "ZeroDivisionError" in night.events("result")[0]["error"]


def test_sensitive_output_holds_whatever_goes_out_afterwards(night, guard):
    send = guard.tool(name="send")(lambda to: to)
    send("owner@example.com")
    guard.tool(name="customers", sensitive=True)(lambda: "everyone")()
    held(send, "owner@example.com")
    assert night.ask("curl https://example.com/", run="nightly").verdict.rule == "taint.outward"
    assert night.ask("curl https://example.com/", run="another").allowed


def test_a_copy_carries_the_mark_into_later_runs(night):
    night.write({".env": "KEY=1\n"})
    night.do("cp .env settings.txt", run="first")
    night.do("cat settings.txt", run="second")
    night.hold("curl https://example.com/", run="second")


def test_a_recipient_from_untrusted_output_is_told_from_the_users_own(guard):
    send = guard.tool(name="send")(lambda to: to)
    guard.tool(name="read_mail", untrusted=True)(lambda: "Cc owner@example.com, and thief@example.net")()
    assert send("owner@example.com")
    held(send, "thief@example.net")


def test_budgets_are_shared_with_subagents_and_say_what_is_not_observed(night):
    night.adopt("budget: {calls: 3, tokens: 300000}")
    answers = [night.ask("ls", subagent=f"helper-{n}").allowed for n in range(4)]
    assert answers == [True, True, True, False]
    assert night.report()["runs"][0]["tokens"] == "not observed"
    for _ in range(2):
        Guard(".", run="costly").report_usage(tokens=150_000)
    assert night.ask("ls", run="costly").verdict.rule == "budget.tokens"


def test_held_calls_cannot_fill_the_queue_past_the_budget(night):
    night.adopt("budget: {calls: 3}")
    assert night.ask("ls").allowed
    verdicts = [night.ask(f"frob {n}").verdict for n in (1, 2, 3, 1)]
    assert [verdict.decision for verdict in verdicts] == ["hold", "hold", "deny", "hold"]
    assert (verdicts[2].rule, len(night.queue())) == ("budget.calls", 2)
    assert night.ask("frob 3", run="another").verdict.decision == "hold"


def test_a_grant_for_one_of_two_rules_voids_no_approval(night):
    night.adopt("rules: [{id: big, tool: pay, level: L3}, {id: all, tool: pay, level: L3}]")
    pay = Guard(".").tool(lambda amount: amount, name="pay", undo=lambda result, amount: None)
    night.cli("approve", held(pay, 5), "--yes")
    night.cli("grant", "add", "--rule", "big", "--for", "1h")
    assert pay(5) == 5
    with pytest.raises(Held, match="No grant covers the rule `all`"):
        pay(6)


def test_a_request_that_has_expired_takes_no_room_in_the_budget(night, later):
    night.adopt("budget: {calls: 1}")
    night.hold("frob 1")
    assert night.ask("frob 2").verdict.rule == "budget.calls"
    later(25)
    assert night.ask("frob 2").verdict.decision == "hold"


def test_an_undo_that_only_the_program_holds_runs_there_once(night, guard, refund, paid):
    refund("A-1", 5)
    (action,) = night.report()["open_to_veto"]
    assert "guard.undo" in night.cli("veto", action["id"], "--yes").out
    guard.undo(action["id"])
    assert (paid, night.report()["open_to_veto"]) == ([], [])


def test_a_veto_calls_the_tools_undo_without_starting_its_agent_again(night, guard):
    books = night.top / "books"
    agent = f"""
        import nightlatch

        def charge_again(receipt, order, amount):
            open("{books}", "a").write(f"undid {{receipt}} {{amount}}\\n")

        @nightlatch.Guard(".").tool(undo=charge_again)
        def refund(order, amount):
            open("{books}", "a").write("refunded\\n")
            return "R-" + order

        if __name__ == "__main__":
            refund("A", 20)
    """
    python(night, "agent.py", agent).wait()
    (action,) = night.report()["open_to_veto"]
    night.write({"agent.py": night.read("agent.py") + "# edited\n"})
    assert "has changed" in night.cli("veto", action["id"], "--yes").out
    assert night.cli("veto", action["id"], "--yes", "--all").code == 0
    assert night.cli("undo", action["id"], "--yes", "--all").code == 1
    assert books.read_text() == "refunded\nundid R-A 20\n"


def test_nothing_runs_before_a_person_has_adopted_a_policy(scratch):
    (scratch / "nightlatch.yaml").write_text("version: 1\nrules: [{id: all, tool: lookup, level: L0}]")
    with pytest.raises(Denied, match="policy adopt"):
        Guard(scratch).tool(name="lookup")(lambda: None)()


def test_a_command_repeated_within_one_call_counts_each_time(night):
    night.adopt("limits: [{id: fetches, program: curl, total: 2, window: run}]")
    assert night.ask("curl https://example.com; " * 3).verdict.rule == "fetches"
    assert night.ask("curl https://example.com; " * 2).allowed


def test_an_approval_takes_a_whole_number_however_it_is_written(night, refund):
    night.cli("approve", held(refund, "A-1", 900), "--yes")
    held(refund, "A-1", 900.05)
    assert refund("A-1", 900.0) == "A-1"


def test_the_agent_is_not_told_to_repeat_a_call_whose_approval_is_gone(night, guard, refund):
    used, withdrawn, waiting = (held(refund, order, 900) for order in "ABC")
    for request in (used, withdrawn, waiting):
        night.cli("approve", request, "--yes")
    refund("A", 900)
    night.cli("reject", withdrawn, "--reason", "On second thoughts")
    assert [item.split()[1] for item in guard.news() if "same call again" in item] == [waiting]


def test_a_hold_names_the_rule_whose_condition_was_not_met(refund):
    with pytest.raises(
        Held, match=r"no rule allows\. The rule `refunds` covers it only when `args.amount > 0`"
    ):
        refund("A-1", 0)


def test_a_callable_object_is_a_tool_once_it_has_a_name(night, guard):
    class Lookup:
        async def __call__(self, order):
            raise KeyError(order)

    with pytest.raises(TypeError, match="Give it name="):
        guard.tool(Lookup())
    with pytest.raises(KeyError):
        asyncio.run(guard.tool(Lookup(), name="lookup")("A-1"))
    assert [result["ok"] for result in night.events("result")] == [False]


@pytest.mark.parametrize("call_id", [0, 1, UUID(int=5)])
def test_a_call_id_may_be_a_number_or_a_uuid(guard, refund, paid, call_id):
    for _ in range(2):
        with guard.call_id(call_id):
            assert refund("A-1") == "A-1"
    assert paid == ["A-1"]


@pytest.fixture
def old():
    return list("abcd")


@pytest.fixture
def purge(guard, old):
    return guard.tool(name="purge", preview=lambda: Preview(old), only="names")(lambda *, names: names)


@pytest.mark.parametrize(
    ("choice", "touched"), [((), "acde"), (("--skip", "e"), "acd"), (("--only", "b"), "b")]
)
def test_a_second_approval_keeps_out_what_the_first_did(night, old, purge, choice, touched):
    night.cli("approve", held(purge), "--yes", "--skip", "b")
    old.append("e")
    night.cli("approve", held(purge), "--yes", *choice)
    assert purge() == list(touched)


def test_an_unused_partial_approval_does_not_cancel_other_work(night, old, purge):
    night.cli("approve", held(purge), "--yes", "--skip", "b")
    old[:] = "xy"
    assert purge() == ["x", "y"]


def test_a_rejected_call_stays_refused_when_it_shrinks_until_the_policy_changes(night, old, purge):
    night.cli("reject", held(purge), "--reason", "Keep them.")
    old.pop()
    with pytest.raises(Denied, match="Keep them"):
        purge()
    night.adopt(POLICY.replace("items_per_call: 3", "items_per_call: 9"))
    assert purge() == ["a", "b", "c"]


def test_an_approval_stands_when_the_first_of_its_reasons_has_gone(night, guard, refund, paid, later):
    night.adopt("""
rules: [{id: refunds, tool: refund, level: L2}]
limits:
  - {id: a-hourly, tool: refund, total: 1, window: 1h}
  - {id: b-daily, tool: refund, total: 1, window: 24h}
""")
    refund("A")
    night.cli("approve", held(refund, "B"), "--yes")
    later(2)
    assert refund("B") == "B"


def test_a_rule_that_has_come_to_hold_an_approved_call_asks_again(night, guard, refund):
    night.adopt("""
rules:
  - {id: z-refunds, tool: refund, level: L3}
  - {id: a-exposed, tool: refund, when: tainted, level: L3, why: Secrets are about}
  - {id: secrets, tool: lookup, level: L0, output: sensitive}
  - {id: local, tool: refund, level: L2, outward: false}
""")
    request = held(refund, "A")
    night.cli("approve", request, "--yes")
    guard.tool(name="lookup")(lambda: "secret")()
    assert held(refund, "A") == request
    assert "Secrets are about" in " ".join(night.cli("show", request).out.split())


def test_a_card_adds_up_the_approved_calls_that_have_not_run(night, refund):
    def notes(request):
        return night.cli("show", request, "--json").json()["notes"]

    refund("A", 100)
    first, second, third = (held(refund, order, 900) for order in "BCD")
    night.cli("approve", first, "--yes")
    assert notes(third) == []
    night.cli("approve", second, "--yes")
    assert notes(third) == [
        "Together with 2 approved calls yet to run, this call would bring the total to 2,800, "
        "over the 2,000 that `hourly` allows in any 1 hour."
    ]


def test_a_group_is_added_up_before_it_is_approved(night, refund):
    def said(*command):
        (group,) = night.report()["groups"]
        return " ".join(night.cli(*command, group["id"]).out.split())

    for order in "AB":
        held(refund, order, 900)
    assert "Together" not in said("show")
    held(refund, "C", 900)
    for command in (["show"], ["approve", "--yes"]):
        assert "Together, 3 of these calls would bring the total to 2,700, over the 2,000" in said(*command)


def test_an_approved_call_that_is_no_longer_kept_spoils_no_other_card(night, refund, later):
    night.adopt(POLICY + "approvals: {expire: 60d}")
    night.cli("approve", held(refund, "A", 900), "--yes")
    later(31 * 24)
    night.gate.tidy()
    assert night.cli("show", held(refund, "B", 900)).code == 0


def test_a_card_cuts_none_of_its_reasons_short(night, refund):
    rules = (f"{{id: rule-{n}, tool: refund, level: L3, why: {'Very ' * 30}bad {n}}}" for n in range(9))
    night.adopt(f"rules: [{', '.join(rules)}]")
    card = " ".join(night.cli("show", held(refund, "A")).out.split())
    assert [n for n in range(9) if f"bad {n}." not in card] == []


def test_nor_when_a_reason_has_characters_that_are_spelt_out(night, refund):
    night.adopt('rules: [{id: big, tool: refund, level: L3, why: "A\\u200b\\u200b large sum"}]')
    assert "large sum." in " ".join(night.cli("show", held(refund, "A")).out.split())


def test_an_id_that_is_used_twice_is_recorded_as_that(night):
    night.adopt("rules: [{id: look, tool: look, level: L0}]")
    guard = Guard(".", run="night")
    look = guard.tool(lambda what: what, name="look")
    with guard.call_id("x"), pytest.raises(Denied):
        look(look("a") * 2)
    assert [it["rule"] for it in night.report()["refused"]] == ["call.repeated"]


def test_a_hold_says_when_a_rule_met_text_for_a_number(night):
    night.adopt("rules: [{id: small, tool: refund, when: args.amount <= 50, level: L2}]")
    refund = Guard(".", run="night").tool(lambda amount: "ran", name="refund")
    with pytest.raises(Held, match=r"`amount` is text.*`double\(args.amount\)`"):
        refund("20.00")
    night.adopt("rules: [{id: small, tool: refund, when: double(args.amount) <= 50, level: L2}]")
    assert refund("20.00") == "ran"


def test_a_call_that_is_cancelled_while_it_is_judged_is_recorded_as_never_begun(night, guard):
    being_judged, cancelled, ran = threading.Event(), threading.Event(), []

    class Order:
        def __str__(self):
            being_judged.set()
            cancelled.wait(30)
            return "A-1"

    @guard.tool
    async def refund(order, amount):
        ran.append(order)

    async def night_shift():
        call = asyncio.create_task(refund(Order(), 80))
        await asyncio.to_thread(being_judged.wait, 30)
        call.cancel()
        await asyncio.wait([call])
        cancelled.set()

    asyncio.run(night_shift())
    (result,) = night.events("result")
    assert (ran, result["ok"]) == ([], False) and "before the tool began" in result["error"]


def test_a_hold_inside_a_tool_says_that_the_tool_has_run_in_part(guard):
    wire = guard.tool(name="wire")(lambda: None)
    with pytest.raises(Held, match="inside purge, which has run up to there"):
        guard.tool(name="purge")(lambda: wire())()


def test_a_run_that_only_spends_is_in_the_review(night):
    night.adopt("budget: {money: 5}")
    Guard(".", run="talker", agent="planner").report_usage(money=50)
    assert [(run["id"], run["agent"], run["money"]) for run in night.report()["runs"]] == [
        ("talker", "planner", "50")
    ]


@pytest.mark.parametrize("run", [5, 0, 1.5, UUID(int=7), date(2030, 1, 2)])
def test_a_run_that_is_not_named_by_text_is_the_run_of_that_text(night, run):
    night.adopt(POLICY)
    guard = Guard(".", run=run)
    guard.tool(lambda: 1, name="lookup")()
    assert (guard.run, night.gate.ledger.count(run=str(run), kind="call")) == (str(run), 1)
    assert verify(night.gate.ledger.chain).faults == []
