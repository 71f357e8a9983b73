"""From the person's checkout to a worker, and back as a branch."""

import os

from support.confined import need_sandbox
from support.tasks import FIX, QUICK, RIGHT, WRONG

NO_KEYS = '[ -z "$NIGHTLATCH_DATABASE_URL$NIGHTLATCH_TOKEN" ]'


def test_a_worker_with_no_copy_does_the_task_and_the_person_fetches_it(fleet):
    token = fleet.ok("team", "add", "lead", "--role", "owner").out.strip()
    fleet.git("tag", "v1")
    fleet.write({"draft.txt": "not committed\n"})
    (fleet.outside / "hidden").mkdir()
    (fleet.outside / "hidden/secret.sh").write_text(f"{QUICK} && touch {fleet.top}/hidden-passed\n")
    script = f"""
        {NO_KEYS} && [ ! -e draft.txt ] && [ ! -e tests/secret.sh ] || exit 1
        put seen.txt "$(git describe --tags) $(git config user.name)"
        {FIX}
    """
    check = f"{NO_KEYS} && {QUICK} && find tests -name '*.sh' | xargs -r sh"
    task = fleet.task(script, check=check, holdout="hidden", setup=[NO_KEYS])

    early = fleet.installed("queue", fleet.task(FIX, name="early"), "--json")
    assert "No worker is running" in early.err and "uncommitted changes stay here" in early.err
    assert early.json()["status"] == "queued"
    assert "is not verified" in fleet.cli("fetch", early.json()["run"]).err
    fleet.afar("abort", early.json()["run"])

    worker = fleet.worker("one", NIGHTLATCH_TOKEN=token)
    done = fleet.installed("queue", task, "--wait", "--json")
    assert (done.code, done.json()["status"]) == (0, "verified"), done.text
    run = done.json()["run"]
    assert f"The worker {worker.name} took it" in done.err
    assert (fleet.fetched(run, "calc.py"), fleet.fetched(run, "seen.txt")) == (RIGHT, "v1 Test\n")
    assert fleet.read("calc.py") == WRONG and (fleet.top / "hidden-passed").exists()
    assert "+    return a + b" in fleet.afar("tasks", run, "--json").json()["diff"]
    assert not fleet.steps(early.json()["run"], "taken")

    fleet.git("branch", "--force", f"nightlatch/{run}", "main")
    assert "has moved here since" in fleet.cli("fetch", run).err

    fleet.until(lambda: not worker.clones)
    assert fleet.afar("fleet", "--json").json() == {
        "workers": [{"name": worker.name, "run": ""}],
        "queue": [],
    }
    worker.shut_down()
    assert fleet.afar("fleet", "--json").json()["workers"] == []
    fleet.afar("verify")


def test_a_confined_worker_follows_a_branch_for_a_workspace_below_the_top(fleet, monkeypatch):
    need_sandbox()
    fleet.commit("Add a part", {"part/calc.py": WRONG, "part/nightlatch.yaml": "version: 1\n"})
    fleet.git("push", "-q")
    fleet.git("reset", "-q", "--soft", "HEAD~")
    monkeypatch.chdir(fleet.workspace / "part")
    fleet.worker("one", confine=True)
    task = fleet.task(f'{NO_KEYS} && [ "$NIGHTLATCH_CONFINED" ] && {FIX}', check=f"{NO_KEYS} && {QUICK}")

    run = fleet.ok("queue", task, "--follow", "origin/main", "--wait", "--json").json()["run"]
    assert fleet.fetched(run, "part/calc.py") == RIGHT
    assert fleet.git("log", "--format=%s", "-1", f"nightlatch/{run}~") == "Add a part\n"

    lost = fleet.cli("queue", task, "--follow", "origin/gone", "--wait", "--json")
    assert "knows no branch origin/gone" in lost.err
    assert lost.code == 3 and "gone could not be fetched" in lost.json()["calls"][0]["text"]


def test_a_clone_has_the_persons_origin_and_knows_what_is_on_it(fleet):
    upstream = fleet.top / "upstream.git"
    fleet.git("clone", "-q", "--bare", ".", str(upstream))
    fleet.git("remote", "add", "upstream", str(upstream))
    fleet.git("push", "-q")
    fleet.commit("Only on origin", {"later.txt": "later\n"})
    fleet.git("push", "-q")
    fleet.git("switch", "-qc", "feature", "HEAD~")
    fleet.commit("Only here", {"mine.txt": "mine\n"})
    fleet.worker("one")
    task = fleet.task(f"""
        {{ git config remote.origin.url; git log --format=%s HEAD --not --remotes=origin; }} > seen.txt
        {FIX}
    """)
    for options, unpushed in [
        ((), ["Only here"]),
        (("--follow", "origin/main"), []),
        (("--follow", "upstream/main"), ["Add calc", "Start"]),
    ]:
        run = fleet.ok("queue", task, *options, "--wait", "--json").json()["run"]
        assert fleet.fetched(run, "seen.txt").splitlines() == [str(fleet.remote), *unpushed]


def test_queue_says_what_a_worker_will_lack_and_when_none_will_take_it(fleet):
    task = fleet.task(FIX)
    assert fleet.ok("queue", task).err.splitlines() == [
        "No worker is running. Start one with `nightlatch worker`."
    ]

    fleet.commit("Add a model", {".gitattributes": "*.bin filter=lfs\n", "model.bin": "a pointer\n"})
    fleet.git("update-index", "--add", "--cacheinfo", f"160000,{'1' * 40},lib")
    fleet.ok("stop", "--reason", "an incident")
    said = fleet.ok("queue", task).err
    assert "Submodules stay here" in said and "Git LFS" in said and "stopped: an incident" in said


def test_a_worker_that_lacks_the_agent_names_the_file_as_the_person_does(fleet):
    fleet.worker("one")
    paused = fleet.cli("queue", fleet.task("", agent={"command": ["no-such-agent"]}), "--wait", "--json")
    assert "cannot go on. task.yaml: The agent's program" in paused.json()["calls"][0]["text"]


def test_fetch_leaves_a_branch_alone_while_it_is_checked_out(fleet):
    fleet.worker("one")
    run = fleet.enqueue(f"{FIX}\ntold 'Once more' && put more.txt more; true")
    fleet.settled(run)
    fleet.ok("fetch", run)
    fleet.git("switch", "-q", f"nightlatch/{run}")
    fleet.ok("fetch", run)
    fleet.afar("redo", run, "--reason", "Once more")
    fleet.settled(run)

    refused = fleet.cli("fetch", run)
    assert (refused.code, "Switch to another branch" in refused.err) == (1, True), refused.text
    fleet.git("switch", "-q", "main")
    assert fleet.fetched(run, "more.txt") == "more\n"


def test_bad_input_is_explained_and_queues_nothing(fleet, monkeypatch):
    good = fleet.task(FIX)
    at = ("--at", "02:30", "--zone")
    for args, words in [
        (("queue", good, fleet.task(FIX, name="carrying", carry=[".env"])), "cannot have `carry`"),
        (("queue", good, "missing.yaml"), "missing.yaml"),
        (("queue", fleet.task(FIX, name="hiding", holdout="nowhere")), "nowhere"),
        (("queue", good, "--follow", "main"), "as origin/main is"),
        (("fetch", "nothing"), "no task run nothing"),
        (("worker", "--lease", "soon"), "--lease"),
        (("worker", "--folder", os.environ["NIGHTLATCH_HOME"]), "outside it"),
        (("worker", "--folder", "calc.py"), "No clones can be kept"),
        (("schedule", "add", good, "--at", "25:00", "--zone", "UTC"), "not a time of day"),
        (("schedule", "add", good, *at, "Europe/Pariss"), "Europe/Paris"),
        (("schedule", "add", good, *at, "UTC", "--name", "a b"), "A schedule's name"),
        (("schedule", "remove", "nothing"), "no schedule"),
    ]:
        done = fleet.cli(*args)
        assert (done.code, words in " ".join(done.err.split())) == (2, True), (args, done.text)
    assert "project's files" in fleet.afar("queue", good, code=2).err
    assert fleet.ok("tasks", "--json").json() == fleet.ok("schedule", "list", "--json").json() == []

    for args in (("worker",), ("fleet",), ("schedule", "list")):
        assert (
            "in force for the project `defualt`"
            in fleet.afar(*args, code=2, NIGHTLATCH_PROJECT="defualt").err
        )

    monkeypatch.delenv("NIGHTLATCH_DATABASE_URL")
    for args in (("queue", good), ("worker",), ("fleet",)):
        assert "Set NIGHTLATCH_DATABASE_URL" in fleet.cli(*args).err
