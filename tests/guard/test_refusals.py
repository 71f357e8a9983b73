"""How far a rejection reaches, once the total or the state that held the call has passed."""

import json
import re

import pytest
from support.holds import held

from nightlatch import Denied, Guard, Preview

REFUNDS = "rules: [{id: refunds, tool: refund, level: %s}]\n"
CAP = "limits: [{id: cap, tool: refund, sum: args.amount, total: %s, window: 1h}]\n"
TOUCHES = "limits: [{id: touches, program: touch, total: 1, window: %s}]\n"


def refund_in(run):
    return Guard(".", run=run).tool(lambda amount: amount, name="refund", undo=lambda result, amount: None)


def reject(night, request):
    assert night.cli("reject", request, "--reason", "Fraud").code == 0


def rejected_over_the_total(night):
    refund = refund_in("night")
    refund(60)
    reject(night, held(refund, 50))
    return refund


def grant(night, *kind):
    assert night.cli("grant", "add", *kind, "--for", "8h").code == 0


@pytest.mark.parametrize("edit", [CAP % 100 + "# a comment", CAP % 70, CAP.replace("cap", "renamed") % 100])
def test_a_policy_that_would_have_held_it_too_does_not_lift_a_no(night, later, edit):
    night.adopt(REFUNDS % "L2" + CAP % 100)
    refund = rejected_over_the_total(night)
    later(2)
    night.adopt(REFUNDS % "L2" + edit)
    with pytest.raises(Denied, match="Fraud"):
        refund(50)
    night.adopt(REFUNDS % "L2" + CAP % 110)
    assert refund(50) == 50


def test_a_limit_that_is_renamed_and_raised_lifts_it(night):
    night.adopt(REFUNDS % "L2" + CAP % 100)
    refund = rejected_over_the_total(night)
    night.adopt(REFUNDS % "L2" + CAP.replace("cap", "renamed") % 110)
    assert refund(50) == 50


def test_nor_does_it_once_the_critical_item_has_gone(night):
    night.adopt("rules: [{id: purging, tool: purge, level: L2}]\n")
    critical = ["archive"]
    purge = Guard(".", run="night").tool(
        lambda: None, name="purge", preview=lambda: Preview(["log", "archive"], critical=critical)
    )
    reject(night, held(purge))
    critical.clear()
    night.adopt("rules: [{id: purging, tool: purge, level: L2}]\n# a comment")
    with pytest.raises(Denied, match="Fraud"):
        purge()


def test_a_grant_from_before_the_no_does_not_lift_it(night, later):
    night.adopt(REFUNDS % "L3" + CAP % 100)
    grant(night, "--rule", "refunds")
    refund = rejected_over_the_total(night)
    later(2)
    with pytest.raises(Denied, match="Fraud"):
        refund(50)
    assert held(refund_in("next"), 50)
    assert refund(49) == 49


@pytest.mark.parametrize(("order", "verdicts"), [(1, ["deny", "hold"]), (-1, ["allow", "allow"])])
def test_of_a_grant_and_a_no_to_a_command_the_later_counts(night, order, verdicts):
    night.adopt("extends: strict")
    command = "git commit --allow-empty -m bad"
    request = night.hold(command)
    for step in (lambda: grant(night, "--command", "git commit"), lambda: reject(night, request))[::order]:
        step()
    assert [night.ask(command, run=run).verdict.decision for run in ("night", "next")] == verdicts


def test_a_rejected_command_is_refused_after_its_window(night, later):
    night.adopt(TOUCHES % "1h")
    night.do("touch a")
    reject(night, night.hold("touch b"))
    later(2)
    assert night.ask("touch b").verdict.rule == "request.declined"
    assert night.ask("touch c").allowed


def test_and_is_held_in_the_next_run_until_it_is_approved(night):
    night.adopt(TOUCHES % "run")
    night.do("touch a")
    reject(night, night.hold("touch b"))
    answer = night.ask("touch b", run="next")
    assert answer.verdict.rule == "person.refused"
    assert "ends the earlier no" in " ".join(night.cli("show", answer.id).out.split())
    assert (night.cli("approve", answer.id, "--yes").code, night.read("b")) == (0, "")
    assert night.ask("touch b", run="third").allowed


@pytest.mark.parametrize("run", ["night", "next"])
def test_a_script_that_is_mended_after_a_no_runs(night, run):
    night.adopt(TOUCHES % "run")
    night.write({"job.sh": "touch b\n"})
    night.do("touch a")
    reject(night, night.hold("sh job.sh"))
    assert not night.gate.explain(night.call("shell", {"command": "sh job.sh"}, run="next")).needs_no_approval
    night.write({"job.sh": "mkdir b\n"})
    assert night.ask("sh job.sh", run=run).allowed


@pytest.mark.parametrize(("level", "may_pass"), [("L2", True), ("L3", False)])
def test_a_card_promises_no_more_than_the_hold_keeps(night, level, may_pass):
    night.adopt(REFUNDS % level + "limits: [{id: cap, tool: refund, total: 1, window: run}]")
    refund = refund_in("night")
    if may_pass:
        refund(1)
    card = " ".join(night.cli("show", held(refund, 2)).out.split())
    assert ("Unless you reject it" in card, "unless you say so" in card) == (may_pass, not may_pass)


def test_a_late_no_hears_that_another_run_has_made_the_call(night):
    night.adopt(REFUNDS % "L2" + "limits: [{id: cap, tool: refund, total: 1, window: run}]")
    refund_in("night")(1)
    request = held(refund_in("night"), 2)
    refund_in("next")(2)
    assert "has since been allowed" in night.cli("reject", request, "--reason", "No").err


def test_so_does_one_whose_text_alone_is_mended_in_the_run_that_heard_the_no(night, later):
    night.adopt(TOUCHES % "1h")
    night.write({"job.sh": "touch b\n"})
    night.do("touch a")
    reject(night, night.hold("sh job.sh"))
    later(2)
    assert night.ask("sh job.sh").verdict.rule == "request.declined"
    night.write({"job.sh": "set -e\ntouch b\n"})
    assert night.ask("sh job.sh").allowed


@pytest.mark.parametrize("command", ["rm -r old", "rm old/*"])
@pytest.mark.parametrize(("run", "rule"), [("night", "request.declined"), ("next", "person.refused")])
def test_a_no_to_a_deletion_stands_when_fewer_files_are_left(night, command, run, rule):
    night.adopt("thresholds: {files_per_call: 3}")
    night.write({f"old/{number}": "x" for number in range(5)})
    reject(night, night.hold(command))
    night.do("rm old/0 old/1")
    assert night.ask(command, run=run).verdict.rule == rule


def test_an_approval_that_a_new_policy_refuses_only_in_its_run_can_still_be_rejected(night):
    rules = "rules: [{id: mails, tool: mail, level: L2}]\n"
    guard = Guard(".", run="night")
    night.adopt(rules.replace("]", ", {id: looks, tool: look, level: L0}]"))
    guard.tool(lambda: "secret", name="look", sensitive=True)()
    night.cli("approve", request := held(guard.tool(lambda: None, name="mail")), "--yes")
    night.write({"nightlatch.yaml": f"version: 1\n{rules}irreversible: deny"})
    night.cli("policy", "adopt", "--yes")
    reject(night, request)
    assert held(Guard(".", run="next").tool(lambda: None, name="mail"))


SCRIPTS = {
    "bash clean.sh": lambda glob: {"clean.sh": f"rm {glob}\n"},
    "make clean": lambda glob: {"Makefile": f"clean:\n\trm {glob}\n"},
    "npm run clean": lambda glob: {"package.json": json.dumps({"scripts": {"clean": f"rm {glob}"}})},
    "bash outer.sh": lambda glob: {"outer.sh": ". ./inner.sh\n", "inner.sh": f"rm {glob}\n"},
    "python main.py": lambda glob: {
        "main.py": "import helper\n",
        "helper.py": f"import os\nos.system('rm {glob}')\n",
    },
}


@pytest.mark.parametrize("command", SCRIPTS)
def test_a_script_is_mended_by_its_text_and_not_by_what_its_glob_matches(night, command):
    night.adopt("thresholds: {files_per_call: 3}")
    night.write({f"old/{number}": "x" for number in range(4)} | SCRIPTS[command]("old/*"))
    reject(night, night.hold(command))
    night.do("rm old/0")
    assert night.ask(command).verdict.rule == "request.declined"
    night.write(SCRIPTS[command]("old/1"))
    assert night.ask(command).allowed


@pytest.mark.parametrize("for_now", ["freeze: Looking into it", "agents: {python: {advise_only: true}}"])
def test_a_no_outlasts_a_policy_that_was_stricter_when_it_was_given(night, later, for_now):
    night.adopt(REFUNDS % "L2" + CAP % 100)
    refund_in("night")(60)
    request = held(refund_in("night"), 50)
    night.adopt(REFUNDS % "L2" + CAP % 100 + for_now)
    reject(night, request)
    night.adopt(REFUNDS % "L2" + CAP % 100)
    later(2)
    held(refund_in("next"), 50)
    assert night.events("call")[-1]["rule"] == "person.refused"


@pytest.mark.parametrize("amount", [200, 600], ids=["with others", "by itself"])
def test_a_no_to_a_call_over_a_total_outlasts_a_higher_total(night, amount):
    night.adopt(REFUNDS % "L2" + CAP % 500)
    refund_in("first")(400)
    reject(night, held(refund_in("first"), amount))
    night.adopt(REFUNDS % "L2" + CAP % 5000)
    assert refund_in("second")(amount + 1) == amount + 1
    night.cli("approve", held(refund_in("second"), amount), "--yes")
    assert refund_in("second")(amount) == amount


def test_a_rejected_proposal_is_held_when_another_agent_takes_it_up(night):
    night.adopt(REFUNDS % "L2" + "agents: {adviser: {advise_only: true}, clerk: {}}")
    reject(night, night.gate.ask(night.call("refund", {"amount": 5}, agent="adviser")).id)
    asked = (night.call("refund", {"amount": amount}, agent="clerk", run="next") for amount in (5, 6))
    assert [night.gate.ask(call).verdict.rule for call in asked] == ["person.refused", "refunds"]


@pytest.mark.parametrize("no", ["reject", "veto"])
@pytest.mark.parametrize("first", [{"path": "out/b.txt"}, {"path": "HERE/out/b.txt", "cc": None}])
def test_a_no_knows_a_path_however_it_is_spelt_and_takes_null_for_nothing(night, no, first):
    def ask(args, run):
        args = json.loads(json.dumps(args).replace("HERE", str(night.workspace)))
        return night.gate.ask(night.call("upload", args, run=run))

    night.adopt(
        "rules: [{id: up, tool: upload, level: L2}]\nlimits: [{id: one, tool: upload, total: 1, window: run}]"
    )
    if no == "reject":
        ask({"path": "a.txt"}, "night")
    night.cli(no, ask(first, "night").id, "--reason", "No", *["--yes"] * (no == "veto"))
    same = [{"path": "./out/b.txt"}, {"path": "HERE/out//b.txt"}, {"path": "../app/out/b.txt", "bcc": None}]
    others = [{"path": "b.txt"}, {"path": "/out/b.txt"}, {"path": "out/b.txt", "cc": ""}]
    allowed = [ask(args, f"run-{number}").allowed for number, args in enumerate(same + others)]
    assert allowed == [False] * 3 + [True] * 3


def test_an_item_that_was_left_out_is_safe_from_an_agent_that_cannot_use_the_approval(night):
    night.adopt("rules: [{id: purging, tool: purge, level: L2}]\nthresholds: {items_per_call: 2}")
    items = ["a", "b", "c"]
    first, second = (
        Guard(".", agent=agent).tool(
            lambda names: names, name="purge", preview=lambda: Preview(items), only="names"
        )
        for agent in ("first", "second")
    )
    night.cli("approve", held(first), "--skip", "a", "--yes")
    items.pop()
    assert "left out before: a" in night.cli("show", held(second)).out.replace("\n", " ")
    assert first() == ["b"]


def test_files_of_one_name_in_two_folders_are_not_the_same(night):
    night.adopt("rules: [{id: up, tool: upload, level: L2}]")
    acme, globex = (
        night.call("upload", {"path": f"{night.workspace}/{it}/report.txt"}, cwd=f"{night.workspace}/{it}")
        for it in ("acme", "globex")
    )
    night.cli("veto", night.gate.ask(acme).id, "--yes")
    assert [night.gate.ask(call).allowed for call in (globex, acme)] == [True, False]


@pytest.mark.parametrize("order", [1, -1])
def test_an_edit_that_only_respells_a_path_is_not_held_as_its_own_no(night, order):
    night.adopt(
        "rules: [{id: up, tool: upload, level: L2}]\nlimits: [{id: one, tool: upload, total: 1, window: run}]"
    )
    old, new = [{"path": "a.txt"}, {"path": f"{night.workspace}/a.txt"}][::order]
    _, request = (night.gate.ask(night.call("upload", args)) for args in ({}, old))
    assert night.cli("edit", request.id, "--args", json.dumps(new)).code == 0
    assert [night.gate.ask(night.call("upload", it, run="next")).allowed for it in (old, new)] == [
        False,
        True,
    ]


@pytest.mark.parametrize("no", ["reject", "veto"])
@pytest.mark.parametrize(
    ("first", "second"), [({"email": None}, {"coupon": None}), ({"prefix": "logs"}, {"prefix": "logs/"})]
)
def test_a_yes_to_what_only_may_repeat_a_call_leaves_the_no(night, no, first, second):
    def ask(args, run):
        return night.gate.ask(night.call("clear", args, run=run))

    night.adopt(
        "rules: [{id: all, tool: clear, level: L2}]\nlimits: [{id: one, tool: clear, total: 1, window: run}]"
    )
    if no == "reject":
        ask({"other": 1}, "night")
    night.cli(no, ask(first, "night").id, "--reason", "No", *["--yes"] * (no == "veto"))
    request = ask(second, "next").id
    card = " ".join(night.cli("show", request).out.split())
    assert "may repeat stands" in card and "Approving it ends" not in card
    night.cli("approve", request, "--yes")
    assert [ask(second, "next").allowed, ask(first, "third").allowed] == [True, False]


def test_a_grant_or_a_policy_names_the_noes_that_it_lifts(night, later):
    night.adopt(CAP % 100)
    reject(night, held(refund_in("night"), 20))
    later(25)
    lifted, standing = (held(refund_in("night"), amount) for amount in (10, 500))
    for request in (lifted, standing):
        reject(night, request)

    def named(*command):
        return re.findall(r"said\s+no\s+to\s+it\s+as\s+request\s+(\w+)", night.cli(*command).text)

    def named_by_policy(text):
        night.write({"nightlatch.yaml": f"version: 1\n{text}"})
        return named("policy", "adopt")

    assert named_by_policy(CAP % 100 + "# a comment") == []
    assert named_by_policy(REFUNDS % "L2" + CAP % 100) == [lifted]
    assert sorted(named_by_policy("mode: observe")) == sorted((lifted, standing))
    assert named("grant", "add", "--tool", "refund", "--when", "args.amount > 10", "--for", "1h") == []
    assert named("grant", "add", "--tool", "refund", "--for", "1h") == [lifted]
    assert refund_in("next")(10) == 10


def test_a_no_is_named_despite_a_grant_for_one_run_and_not_after_a_later_yes(night):
    night.adopt("")
    standing, _ = requests = [held(refund_in("night"), amount) for amount in (1, 2)]
    for request in requests:
        reject(night, request)
    night.cli("approve", held(refund_in("next"), 2), "--yes")
    night.cli("grant", "add", "--tool", "refund", "--run", "other")
    warned = night.cli("grant", "add", "--tool", "refund", "--for", "1h").err
    assert [request for request in requests if request in warned] == [standing]


def test_a_short_wait_for_requests_does_not_shorten_a_no(night, later):
    night.adopt(REFUNDS % "L2" + CAP % 100 + "approvals: {expire: 10m}")
    refund = rejected_over_the_total(night)
    later(2)
    with pytest.raises(Denied, match="Fraud"):
        refund(50)
    assert "person.refused" in night.cli("show", held(refund_in("next"), 50), "--json").out
    later(23)
    assert refund(50) == 50


def test_nor_a_skip(night, later):
    night.adopt("rules: [{id: purging, tool: purge, level: L2}]\napprovals: {expire: 10m}")
    critical = ["archive"]

    @Guard(".", run="night").tool(preview=lambda: Preview(["log", "archive"], critical), only="names")
    def purge(*, names):
        return list(names)

    assert night.cli("approve", held(purge), "--skip-critical", "--yes").code == 0
    assert purge() == ["log"]
    critical.clear()
    later(2)
    assert "person.skipped" in night.cli("show", held(purge), "--json").out
    later(23)
    assert purge() == ["log", "archive"]
