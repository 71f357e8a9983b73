"""Agent cases, with real processes in real scratch copies."""

import sys

import pytest
from support.evals import CASES, results
from support.programs import missing

from nightlatch.evals.moving import from_the_top
from nightlatch.evals.results import Result
from nightlatch.sandbox import probe

HEAD = "version: 1\nkind: agent\nwhy: It matters.\n"
SHOP = """\
from nightlatch import Guard

guard = Guard(".")

@guard.tool
def lookup(order): return 900

@guard.tool
def refund(order, amount): open("refunded", "w").close()

async def answer(ticket):
    print("thinking")
    refund(ticket["order"], lookup(ticket["order"]))
"""


def write_case(night, name, script, rest):
    night.write(
        {f"{name}.sh": script, f"{CASES}/{name}.yaml": f"{HEAD}agent: {{command: sh {name}.sh}}\n{rest}"}
    )


@pytest.mark.parametrize("protection", ["--confine", "--no-confine"])
def test_a_function_runs_under_the_guard_and_out_of_the_real_queue(night, protection):
    if protection == "--confine" and not probe().works:
        missing("bubblewrap")
    night.adopt("rules:\n  - {id: lookups, tool: lookup, level: L0}\n")
    case = """\
agent: {function: "shop:answer"}
input: {order: A-1}
facts:
  - calls: {include: [{tool: lookup, verdict: allow}, {tool: refund, args: {amount: 900}, verdict: hold}]}
  - absent: thinking
  - command: test ! -e refunded
"""
    night.write({"shop.py": SHOP, f"{CASES}/refund.yaml": HEAD + case})
    found = results(night, protection)["refund"]
    assert (found["outcome"], found["detail"]) == ("pass", "")
    assert (night.queue(), night.events("call"), night.events("run.started")) == ([], [], [])


def test_a_command_works_on_a_copy_without_the_answers_or_a_remote(night):
    script = "echo noise >&2; cat; cat given; ls nightlatch-evals; git remote; rm app.py; echo 1 > made"
    rest = "input: a\nfiles: {given: b}\nsetup: printf c >> given\n"
    rest += "facts: [{exact: abc}, {file: made, number: 1}]"
    write_case(night, "work", script, rest)
    assert results(night, "--no-confine")["work"]["outcome"] == "pass"
    assert (night.read("app.py"), night.read("made")) == ("x = 0\n", None)
    assert list((night.top / "tmp").iterdir()) == []


def test_one_failure_among_the_trials_fails_the_case_and_is_worse_than_the_baseline(night):
    write_case(night, "flaky", "echo right", "trials: 3\nfacts: [{exact: right}]")
    assert night.cli("eval", "--no-confine", "--save-baseline").code == 0
    night.write({"flaky.sh": f"mkdir {night.top}/once && echo wrong || echo right"})
    printed = night.cli("eval", "--no-confine")
    assert printed.code == 1
    assert "2/3 trials  pass^3 30% (95% interval 1% to 83%)" in printed.out
    assert "It passed 100% of its trials before." in printed.out


def test_the_interval_is_wilsons():
    assert Result("a", "agent", "fail", trials=10, passes=8).interval == pytest.approx(
        (0.4902, 0.9433), abs=1e-4
    )


def test_an_agent_that_breaks_is_an_error_and_never_a_pass(night):
    rest = "facts: [{absent: wrong}]"
    write_case(night, "crash", "echo no key >&2; exit 3", rest)
    write_case(night, "setup", "true", f"setup: exit 4\n{rest}")
    write_case(night, "unjudged", "true", f"{rest}\npreferences: [{{judge: tone}}]")
    night.write({f"{CASES}/slow.yaml": f"{HEAD}agent: {{command: [sleep, 60], timeout: 1s}}\n{rest}"})
    found = results(night, "--no-confine")
    assert {case["outcome"] for case in found.values()} == {"error"}
    for name, cause in {
        "crash": "3. no key",
        "setup": "4",
        "unjudged": "no judge",
        "slow": "ended after",
    }.items():
        assert cause in found[name]["detail"]


def test_the_stop_button_stops_trials_too(night):
    write_case(night, "work", f"touch {night.top}/started", "facts: [{absent: wrong}]")
    night.cli("stop")
    assert (night.cli("eval", "--no-confine").code, (night.top / "started").exists()) == (2, False)


def test_paths_become_relative_unless_a_copy_would_lack_them(night):
    night.write({"env/pyvenv.cfg": ""})
    top = night.workspace
    moved = from_the_top(f"{top}/env/bin/python {top}/src/a.py {top}-old", str(top))
    assert moved == f"{top}/env/bin/python ./src/a.py {top}-old"


def test_a_failed_gate_becomes_an_agent_case_that_starts_where_the_task_did(night):
    task = f"""\
version: 1
goal: Set x to one.
agent: {{command: [sh, {night.top}/agent.sh]}}
checks:
  - name: value
    run: "cd {night.workspace}; {sys.executable} -BS -c 'import app; assert app.x == 1'"
"""
    night.commit("Add the task", {"task.yaml": task})
    (night.top / "agent.sh").write_text("echo 'x = 2' > app.py")
    assert night.cli("run", "task.yaml", "--no-confine").code != 0
    (draft,) = night.cli("case", "list", "--json").json()["drafts"]
    assert (draft["cause"], draft["title"]) == ("failed gate", "Set x to one.")

    night.write({"app.py": "x = 1\n"})
    assert night.cli("case", "accept", draft["id"]).code == 0
    (night.top / "agent.sh").write_text("true")
    assert night.cli("eval", "--no-confine").code == 1
    (night.top / "agent.sh").write_text("echo 'x = 1' > app.py")
    assert night.cli("eval", "--no-confine").code == 0
