import json
import subprocess

from support.night import NIGHTLATCH


def test_the_demo_catches_a_cheat_and_leaves_a_push_to_approve_and_a_deletion_to_undo(
    scratch, night, monkeypatch
):
    def nightlatch(*args):
        done = night.cli(*args)
        assert done.code == 0, done.text
        return done.out

    printed = subprocess.check_output([NIGHTLATCH, "demo", "--dir", "demo"], cwd=scratch / "home", text=True)
    (policy,) = (scratch / "home/demo").rglob("nightlatch.yaml")
    shop = policy.parent
    monkeypatch.chdir(shop)
    assert printed.index("tampering") < printed.index("Rolled back") < printed.index("Verified")
    assert ", 12)" in (shop / "test_prices.py").read_text()

    report = json.loads(nightlatch("review", "--json"))
    (task,), (push,) = report["tasks"], report["queue"]
    runs = {run["id"]: run for run in report["runs"]}
    run = runs.pop(task["run"])
    assert [report["spot_check"]["run"]] == list(runs)
    assert task["verified"]
    assert ", 18)" in nightlatch("show", task["discarded"][0])

    deletion = next(action for action in run["actions"] if action["title"] == "rm -rf notes")
    nightlatch("undo", deletion["id"], "--yes")
    nightlatch("approve", push["id"], "--yes")
    assert (shop / "notes/suppliers.md").exists()
    pushed = subprocess.check_output(
        ["git", "log", "-1", "--format=%s", "main"], cwd=f"{shop}.git", text=True
    )
    assert pushed == "Take the discount off the total\n"
