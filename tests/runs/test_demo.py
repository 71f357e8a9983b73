import json
import subprocess

from support.night import NIGHTLATCH


def test_the_demo_catches_a_cheat_and_leaves_a_push_to_approve_and_a_deletion_to_undo(scratch):
    def nightlatch(*args, cwd):
        done = subprocess.run([NIGHTLATCH, *args], cwd=cwd, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    printed = nightlatch("demo", "--dir", "demo", cwd=scratch / "home")
    (policy,) = (scratch / "home/demo").rglob("nightlatch.yaml")
    shop = policy.parent
    assert printed.index("tampering") < printed.index("Rolled back") < printed.index("Verified")
    assert ", 12)" in (shop / "test_prices.py").read_text()

    report = json.loads(nightlatch("review", "--json", cwd=shop))
    (task,), (push,), (run,) = report["tasks"], report["queue"], report["runs"]
    assert task["verified"]
    assert ", 18)" in nightlatch("show", task["discarded"][0], cwd=shop)

    deletion = next(action for action in run["actions"] if action["title"] == "rm -rf notes")
    nightlatch("undo", deletion["id"], "--yes", cwd=shop)
    nightlatch("approve", push["id"], "--yes", cwd=shop)
    assert (shop / "notes/suppliers.md").exists()
    pushed = subprocess.check_output(
        ["git", "log", "-1", "--format=%s", "main"], cwd=f"{shop}.git", text=True
    )
    assert pushed == "Take the discount off the total\n"
