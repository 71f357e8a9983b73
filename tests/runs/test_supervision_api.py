"""The Python API inside a run, where it goes through the run's socket."""

import sqlite3
from contextlib import closing

import pytest
from support.night import Night
from support.supervised import run_agent, told

POLICY = """
rules: [{id: refunds, tool: refund, level: L2}]
limits: [{id: total, tool: refund, sum: args.amount, total: 100, window: run}]
databases: {app: {url: "sqlite:///app.db", kind: development}}
"""
TOOLS = """
from nightlatch import Denied, Guard, Held

def charge(result, amount):
    open(os.environ["CHARGED"], "w").write(f"{result} {amount}")

def tools(run):
    guard = Guard(".", run=run)
    @guard.tool(undo=charge)
    def refund(amount):
        print("refunding")
        return {"refunded": amount}
    return guard, refund

if __name__ == "__main__":
"""


@pytest.fixture
def night(scratch, monkeypatch):
    night = Night(scratch)
    night.adopt(POLICY)
    monkeypatch.chdir(night.workspace)
    monkeypatch.setenv("CHARGED", str(scratch / "charged"))
    return night


def program(night, *lines, **fields):
    return run_agent(night, TOOLS + "".join(f"    {line}\n" for line in lines), **fields)


def test_a_new_name_resets_no_limit_and_an_approval_lets_the_call_through_once(night):
    first = program(
        night,
        "tools('one')[1](80); guard, refund = tools('two'); guard.report_usage(money=0.5, tokens=7)",
        "try: refund(80)",
        "except Held as held: tell([guard.run, held.request_id])",
    )
    run, request = told(first)
    assert (run, first.hooked, night.queue()) == ("night", True, [request])
    assert [(event["money"], event["tokens"]) for event in night.events("run.usage")] == [("0.5", 7)]
    assert night.cli("approve", request, "--yes").code == 0
    second = program(
        night,
        "guard, refund = tools('three'); news = guard.news()",
        "with guard.call_id('c1'): results = [refund(80), refund(80)]",
        "tell([news, results])",
    )
    news, results = told(second)
    assert ("was approved" in news[0], results) == (True, [{"refunded": 80}] * 2)
    assert second.summary.count("refunding") == 1


@pytest.mark.parametrize("flag", ["--all", "--trust-code"])
def test_an_agents_undo_function_runs_only_after_the_person_is_told_to_read_it(night, flag):
    program(night, "tools('one')[1](30)")
    (action,) = (event["id"] for event in night.events("call"))
    printed = " ".join(night.cli("undo", action, "--yes").text.split())
    assert "inside a run. Read it" in printed and "has changed" not in printed
    assert not (night.top / "charged").exists()
    assert night.cli("undo", action, "--yes", flag).code == 0
    assert (night.top / "charged").read_text() == "{'refunded': 30} 30"


@pytest.mark.parametrize(("called_in", "undone_in"), [("sub", "sub"), ("..", "."), ("gone", ".")])
def test_it_runs_in_the_folder_of_the_call_if_that_is_in_the_workspace(
    night, monkeypatch, called_in, undone_in
):
    night.write({"sub/kept": ""})
    (night.workspace / "gone").mkdir()
    program(night, "refund = tools('one')[1]", f"os.chdir({called_in!r})", "refund(30)")
    (night.workspace / "gone").rmdir()
    monkeypatch.setenv("CHARGED", "charged")
    assert night.cli("veto", night.events("call")[0]["id"], "--yes", "--trust-code").code == 0
    assert night.read(f"{undone_in}/charged") == "{'refunded': 30} 30"


def test_rows_changed_inside_are_undone_outside(night):
    with closing(sqlite3.connect(night.workspace / "app.db")) as database:
        database.executescript("CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1), (2)")
        assert told(program(night, "tell(Guard().sql('app')('DELETE FROM t WHERE id = 1').changed)")) == 1
        (action,) = (event["id"] for event in night.events("call"))
        assert night.cli("undo", action, "--yes").code == 0
        assert database.execute("SELECT count(*) FROM t").fetchone() == (2,)


def test_what_the_agent_declares_is_only_a_claim(night):
    theirs = night.do("touch x", run="earlier")
    code = f"""
        from nightlatch.guard.run_socket import request
        from nightlatch.model.errors import NightlatchError

        def attempt(verb, **arguments):
            try:
                return request(verb, **arguments)
            except NightlatchError as error:
                return str(error)

        def effect(kind, rule):
            return dict(kind=kind, level=0, rule=rule, summary="", undo="not-needed")

        push = dict(tool="shell", args=dict(command="git push"))
        tool = dict(tool="refund", args=dict(amount=1))
        undo = dict(name="system", module="os", file=os.__file__)
        own = attempt("ask", call=tool, declared=dict(undo=undo), effects=[])["id"]
        pushing = attempt("ask", call=push, declared=dict(), effects=[effect("read", "data.read")])
        tell([
            pushing["verdict"]["decision"],
            attempt("ask", call=tool, declared=dict(), effects=[effect("run", "code.run")]),
            attempt("keep_for_undo", answer_id={theirs!r}, literal="(1, (), {{}})"),
            attempt("keep_for_undo", answer_id=own, literal="print(1)"),
            attempt("save_rows", answer_id=own, name="app", url="sqlite:///{night.top}/other.db", images=""),
            attempt("add_usage", money="-5", tokens=None),
            attempt("_explain"),
        ])
    """
    answers = told(run_agent(night, code))
    expected = [
        "hold",
        "cannot declare",
        "no call",
        "plain data",
        "not from the database",
        "malformed",
        "only ask",
    ]
    assert [word in answer for word, answer in zip(expected, answers, strict=True)] == [True] * 7, answers
    assert [event["undo"] for event in night.events("call") if "undo" in event] == [{"name": "system"}]
