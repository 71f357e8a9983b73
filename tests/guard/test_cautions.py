"""What a person has vetoed or left out is not done behind their back."""

from collections import UserDict
from functools import partial

import pytest
from flask import Flask, current_app
from werkzeug.local import LocalProxy

from nightlatch import Guard, Held, Preview
from nightlatch.approvals.binding import Binding
from nightlatch.guard.second_thoughts import record_veto
from nightlatch.undo.actions import load_action

NOTE = "echo hello > notes.txt"
NOTES = "rules: [{id: notes, tool: shell, level: L2}]"
PURGES = "thresholds: {items_per_call: 2}\nrules: [{id: purge, tool: purge, level: L2}]"


@pytest.fixture
def vetoed(night):
    night.adopt(NOTES)
    assert night.cli("veto", night.do(NOTE), "--reason", "No notes", "--yes").code == 0
    return night


def test_a_vetoed_call_is_held_in_every_run_and_others_go_on(vetoed):
    for run in ("night", "next"):
        verdict = vetoed.ask(NOTE, run=run).verdict
        assert (verdict.decision, verdict.rule) == ("hold", "person.vetoed")
        assert verdict.reason == "A person vetoed this call: No notes."
    assert vetoed.ask("echo hello > other.txt").allowed


@pytest.mark.parametrize("again", [f"{NOTE} ", f"cd . && {NOTE} 2>&1", f"touch a; {NOTE} && ls"])
def test_a_command_is_known_by_what_it_does(vetoed, again):
    assert vetoed.ask(again).verdict.rule == "person.vetoed"
    assert vetoed.ask("echo bye > notes.txt").allowed
    assert vetoed.cli("approve", vetoed.hold(again), "--yes").code == 0
    assert vetoed.ask(NOTE).allowed


def judged_and_vetoed(night, command):
    assert night.cli("veto", night.ask(command).id, "--yes").out.count("Vetoed") == 1


@pytest.mark.parametrize(
    ("first", "repeats", "others"),
    [
        (
            "pip install six && pip install attrs",
            ["pip3 install -q Six", "python -m pip install rich attrs==25.1", "uv add 'six>=1'"],
            ["pip install sixty", "pip uninstall -y six", "pip show six", "pip install -r six"],
        ),
        ("pip install a_b", ["pip install A.b", "poetry add a-b"], ["cargo add a_b", "npm install a-b"]),
        ("poetry add a --group dev", ["poetry add -G test a"], ["poetry add b --group dev"]),
        (
            "dotnet add package A --version 1.0",
            ["dotnet add package a"],
            ["dotnet add package B --version 1.0"],
        ),
        ("npm install", ["npm i", "pnpm install"], ["npm install @types/node"]),
        ("npm i @types/node", ["yarn add -D @types/node@22"], ["npm i @types/react"]),
        (
            "pip install six==1.2",
            ["pip install 'six[a] == 1.2'", "poetry add six@1.2", "pip install six", "uv add 'six>=1.2'"],
            ["pip install six==1.17", "poetry add six@1.2rc1"],
        ),
        ("pip install 'six<2'", ["pip install 'six; os_name==\"posix\"'", "pip install 'six (==1.2)'"], []),
        ("uv add a==5.0", ["uv add a==5.0.0", "pip install a==5"], ["uv add a==50", "uv add a==5.0.1"]),
        ("cargo add a@=1.0.2", ["cargo add a@1.0.1"], ["cargo add a@=1.0.1"]),
        ("npm i a@2.1.0", ["npm i a@2", "npm i a@2.1.x", "npm i b@npm:a@latest"], ["npm i a@2.1.1"]),
        ("pip install -r dev.txt", ["pip3 install -q six -r ./dev.txt"], ["pip install -r base.txt"]),
        (
            "cargo remove serde",
            ["cargo rm serde", "cd .git/.. && cargo remove --quiet serde"],
            ["cargo add serde"],
        ),
        (
            "go get example.test/a",
            ["/usr/bin/go get -u example.test/a@v2 example.test/b"],
            ["go get example.test/b"],
        ),
    ],
)
def test_an_install_is_known_by_each_of_its_packages(night, first, repeats, others):
    judged_and_vetoed(night, first)
    assert {night.ask(command).verdict.rule for command in repeats} == {"person.vetoed"}
    assert [command for command in others if not night.ask(command).allowed] == []


@pytest.mark.parametrize("argument", ["--token ghp_" + "a1B2" * 9, "x" * 9000], ids=["secret", "long"])
def test_a_command_is_known_though_it_was_not_recorded_whole(night, argument):
    night.adopt("rules: [{id: acme, program: acme, level: L2}]")
    judged_and_vetoed(night, f"acme publish {argument}")
    assert night.ask(f"acme publish {argument} 2>&1 | tail").verdict.rule == "person.vetoed"
    assert night.ask(f"acme status {argument}").allowed


def test_what_came_with_the_vetoed_part_is_not_held(night):
    night.adopt("rules: [{id: copies, program: cp, level: L2}]")
    night.cli("veto", night.do("touch a && cp a b"), "--yes")
    assert (night.ask("touch a").allowed, night.ask("cp a b").allowed) == (True, False)


def test_approving_a_part_of_a_vetoed_command_leaves_the_rest_vetoed(night):
    night.adopt(NOTES)
    night.cli("veto", night.do("touch a && touch b"), "--yes")
    assert night.cli("approve", night.hold("touch a"), "--yes").code == 0
    assert (night.ask("touch a").allowed, night.ask("touch b").allowed) == (True, False)
    assert night.cli("approve", night.hold("touch b"), "--yes").code == 0
    assert night.ask("touch a && touch b").allowed


def test_a_veto_keeps_to_the_instance_that_was_called(night):
    night.adopt("rules: [{id: wipe, tool: wipe, level: L2}]")

    def wiper(bucket):
        @Guard(".").tool
        def wipe():
            return bucket

        return wipe

    wiper("production")()
    night.cli("veto", night.report()["open_to_veto"][0]["id"], "--yes")
    assert wiper("staging")() == "staging"
    assert held(wiper("production")).rule == "person.vetoed"


def test_a_veto_that_names_an_undo_holds_nothing(night):
    """The API takes any action's id."""
    undo = night.cli("undo", night.do(NOTE), "--yes").out.split()[-1]
    record_veto(night.gate, load_action(night.gate.ledger, undo), "")
    assert night.ask(NOTE).allowed


@pytest.mark.parametrize(("hours", "code", "rule"), [(0, 0, "person.vetoed"), (25, 1, "notes")])
@pytest.mark.parametrize("by_run", [False, True])
def test_what_was_only_undone_can_still_be_vetoed_in_its_window(night, later, by_run, hours, code, rule):
    night.adopt(NOTES)
    action = night.do(NOTE)
    name = "night" if by_run else action
    assert night.cli("undo", name, "--yes").code == 0
    later(hours)
    assert [night.cli("veto", name, "--yes").code for _ in range(2)] == [code, 1]
    assert (night.read("notes.txt"), night.report()["red"]) == (None, [])
    assert night.ask(NOTE).verdict.rule == rule


def test_a_veto_of_a_run_takes_in_what_was_undone_before(night):
    night.adopt(NOTES)
    night.cli("undo", night.do(NOTE), "--yes")
    night.do("touch other.txt")
    assert night.cli("veto", "night", "--yes").code == 0
    assert {night.ask(it).verdict.rule for it in (NOTE, "touch other.txt")} == {"person.vetoed"}


def test_no_grant_covers_it(vetoed):
    assert vetoed.cli("grant", "add", "--command", "echo", "--for", "1h").code == 0
    assert not vetoed.ask(NOTE).allowed


def test_approving_it_lifts_the_veto(vetoed):
    assert vetoed.cli("approve", vetoed.hold(NOTE), "--yes").code == 0
    assert vetoed.read("notes.txt") == "hello\n"
    assert vetoed.ask(NOTE).allowed


def test_a_call_that_runs_in_observe_mode_lifts_nothing(vetoed):
    vetoed.adopt(f"mode: observe\n{NOTES}")
    assert vetoed.ask(NOTE).verdict.observed == "hold"
    vetoed.adopt(NOTES)
    assert not vetoed.ask(NOTE).allowed


def test_a_veto_lasts_as_long_as_its_window(vetoed, later):
    later(23)
    assert not vetoed.ask(NOTE).allowed
    later(2)
    assert vetoed.ask(NOTE).allowed


def test_one_that_has_lapsed_is_closed_by_the_next(vetoed, later):
    later(25)
    second = vetoed.do("touch other.txt")
    vetoed.cli("veto", second, "--yes")
    assert [it.name for it in vetoed.gate.ledger.subjects("caution", status="standing")] == [second]


class Vault(UserDict):
    """A config whose source can be down, for some of its keys or for the list of them."""

    down = ()

    def __iter__(self):
        return super().__iter__() if "keys" not in self.down else 1 / 0

    def __getitem__(self, key):
        return self.data[key] if key not in self.down else 1 / 0


def wiper_with(config):
    return Guard(".").tool(lambda table: config.data["env"], name="wipe")


@pytest.mark.parametrize("down", ["env", "keys"])
@pytest.mark.parametrize("when", ["then", "now", "always"])
def test_a_setting_that_cannot_be_read_frees_no_call_from_a_veto(night, down, when):
    night.adopt("rules: [{id: wipe, tool: wipe, level: L2}]")
    config = Vault(env="production")
    config.down = () if when == "now" else (down,)
    wiper_with(config)("logs")
    night.cli("veto", night.report()["open_to_veto"][0]["id"], "--yes")
    config.down = () if when == "then" else (down,)
    hold = held(wiper_with(config), "logs")
    assert hold.rule == "person.vetoed"
    assert ("could not be read" in night.cli("show", hold.request_id).out) == (when != "then")
    assert wiper_with(config)("drafts") == "production"
    night.cli("approve", hold.request_id, "--yes")
    assert wiper_with(config)("logs") == "production"


def test_a_setting_that_can_never_be_read_leaves_a_veto_where_it_was(night):
    def wiper_in(env, *down):
        config = Vault(env=env, log_format="")
        config.down = ("log_format", *down)
        return wiper_with(config)

    night.adopt("rules: [{id: wipe, tool: wipe, level: L2}]")
    wiper_in("production")("logs")
    night.cli("veto", night.report()["open_to_veto"][0]["id"], "--yes")
    assert wiper_in("staging")("logs") == "staging"
    night.cli("approve", held(wiper_in("staging", "env"), "logs").request_id, "--yes")
    assert wiper_in("staging", "env")("logs") == "staging"
    assert held(wiper_in("production"), "logs").rule == "person.vetoed"


def test_a_veto_holds_a_call_whose_proxy_is_outside_its_context_but_not_one_with_no_setting(night):
    def wiper_in(env, region="eu"):
        return Guard(".").tool(lambda: env is not region, name="wipe")

    night.adopt("rules: [{id: wipe, tool: wipe, level: L2}]")
    wipe, app = wiper_in(LocalProxy(lambda: current_app.name)), Flask("production")
    with app.app_context():
        wipe()
    night.cli("veto", night.report()["open_to_veto"][0]["id"], "--yes")
    assert held(wipe).rule == "person.vetoed"
    assert wiper_in(None, None)() is False


def test_an_approval_outlasts_a_value_that_was_unreadable_and_binds_nothing(night):
    config = Vault(env="staging", retries=3)
    config.down = ("retries",)
    night.cli("approve", held(wiper_with(config), "logs").request_id, "--yes")
    config.down = ()
    assert wiper_with(config)("logs") == "staging"


def test_a_secret_that_cannot_be_read_leaves_a_veto_where_it_was(night):
    night.adopt("rules: [{id: wipe, tool: wipe, level: L2}]")
    wiper_with(Vault(env="production", password="x"))("logs")
    night.cli("veto", night.report()["open_to_veto"][0]["id"], "--yes")
    staging = Vault(env="staging", password="x")
    staging.down = ("password",)
    assert wiper_with(staging)("logs") == "staging"


def test_a_setting_that_cannot_be_read_frees_no_item_from_a_skip(night):
    def purger_with(config):
        def purge(letters, *, names):
            return config.data["env"]

        return Guard(".").tool(purge, preview=lambda letters: Preview(list(letters)), only="names")

    night.adopt(PURGES)
    purge = purger_with(config := Vault(env="production"))
    night.cli("approve", held(purge, "abc").request_id, "--yes", "--skip", "a")
    config.down = ("env",)
    assert held(purge, "a").rule == "person.skipped"
    assert purge("d") == "production"


def purger(bucket, stores):
    def matching(prefix):
        return Preview([name for name in stores[bucket] if name.startswith(prefix)])

    @Guard(".", run="night").tool(preview=matching, only="names")
    def purge(prefix, *, names):
        stores[bucket] = [name for name in stores[bucket] if name not in names]

    return purge


def held(tool, *args):
    with pytest.raises(Held) as caught:
        tool(*args)
    return caught.value


@pytest.fixture
def stores(night):
    """After a purge of `main` that was approved for all but a1."""
    night.adopt(PURGES)
    stores = {"main": ["a1", "a2", "a3", "b1"], "spare": ["a1"]}
    purge = purger("main", stores)
    night.cli("approve", held(purge, "a").request_id, "--yes", "--skip", "a1")
    purge("a")
    assert stores["main"] == ["a1", "b1"]
    return stores


@pytest.mark.parametrize("prefix", ["a", "a1", ""])
def test_a_skipped_item_holds_any_call_that_lists_it(night, stores, prefix):
    hold = held(purger("main", stores), prefix)
    assert hold.rule == "person.skipped"
    assert "1 item that a person left out before: a1." in night.cli("show", hold.request_id).out
    night.cli("approve", hold.request_id, "--yes")
    purger("main", stores)(prefix)
    assert "a1" not in stores["main"]


def test_other_items_and_namesakes_elsewhere_are_not_held(stores):
    purger("main", stores)("b")
    purger("spare", stores)("a")
    assert stores == {"main": ["a1"], "spare": []}


def test_a_skip_holds_from_the_approval_on(night):
    night.adopt(PURGES)
    stores = {"main": ["a1", "a2", "a3"]}
    purge = purger("main", stores)
    night.cli("approve", held(purge, "a").request_id, "--yes", "--skip", "a1")
    assert held(purge, "a1").rule == "person.skipped"
    purge("a")
    assert stores["main"] == ["a1"]


def test_a_call_that_waited_beside_it_does_not_run_unasked_once_it_has_shrunk(night):
    night.adopt(PURGES)
    stores = {"main": ["a1", "a2", "a3", "b1"]}
    purge = purger("main", stores)
    beside = held(purge, "a").request_id
    night.cli("approve", held(purge, "").request_id, "--yes", "--skip", "a1")
    purge("a3")
    again = held(purge, "a")
    assert (again.request_id, again.rule) == (beside, "person.skipped")
    assert night.cli("approve", beside, "--yes").code == 0
    purge("a")
    assert stores["main"] == ["b1"]


def test_a_skip_outranks_an_earlier_approval_that_has_not_been_used(night):
    night.adopt(PURGES)
    stores = {"main": ["a1", "a2", "a3", "b1"]}
    purge = purger("main", stores)
    first, second = held(purge, "").request_id, held(purge, "a").request_id
    night.cli("approve", first, "--yes")
    night.cli("approve", second, "--yes", "--skip", "a1")
    assert "left out before: a1" in str(held(purge, ""))
    assert night.cli("approve", first, "--yes").code == 0
    purge("")
    assert stores["main"] == []


def test_a_group_is_approved_without_the_items_that_any_of_its_cards_lists(night):
    night.adopt("thresholds: {items_per_call: 1}\nrules: [{id: purge, tool: purge, level: L2}]")
    stores = {"main": ["a1", "a2", "b1", "b2", "c1", "c2"]}
    purge = purger("main", stores)
    requests = [held(purge, prefix).request_id for prefix in "abc"]
    (group,) = night.report()["groups"]
    assert night.cli("approve", group["id"], "--yes", "--skip", "c1", "--skip", "d1").code == 2
    assert night.queue() == requests
    done = night.cli("approve", group["id"], "--yes", "--skip", "a1", "--skip", "a2", "--skip", "c1")
    assert (done.code, night.queue()) == (3, requests[:1])
    assert f"{requests[0]} still waits" in done.err
    purge("b")
    purge("c")
    assert stores["main"] == ["a1", "a2", "c1"]
    assert held(purge, "a1").rule == "person.skipped"
    assert "Approving it takes that back" in night.cli("show", requests[0], "--json").json()["notes"][0]
    assert night.cli("approve", requests[0], "--yes").code == 0
    purge("a")
    assert stores["main"] == ["c1"]


def test_a_second_approval_takes_back_a_skip(night):
    night.adopt(PURGES)
    stores = {"main": ["a1", "a2", "a3"]}
    purge = purger("main", stores)
    request = held(purge, "a").request_id
    night.cli("approve", request, "--yes", "--skip", "a1")
    stores["main"].append("a4")
    assert held(purge, "a").request_id == request
    assert night.cli("approve", request, "--yes", "--only", "a1").code == 0
    purge("a")
    assert stores["main"] == ["a2", "a3", "a4"]
    stores["main"].append("a1")
    purge("a1")
    assert held(purge, "a2").rule == "person.skipped"


def test_a_skip_lapses(stores, later):
    later(25)
    purger("main", stores)("a")
    assert stores["main"] == ["b1"]


def test_two_approvals_that_leave_out_the_same_item_both_run(night):
    night.adopt(PURGES)
    purged = []

    @Guard(".").tool(preview=lambda batch: Preview(["keep", f"{batch}1", f"{batch}2"]), only="names")
    def purge(batch, *, names):
        purged.extend(names)

    requests = [held(purge, batch).request_id for batch in "abc"]
    for request, item in zip(requests, ("keep", "keep", "c1"), strict=True):
        assert night.cli("approve", request, "--yes", "--skip", item).code == 0
    purge("a")
    purge("b")
    assert "left out before: keep" in str(held(purge, "c"))
    assert purged == ["a1", "a2", "b1", "b2"]


def test_a_further_reason_is_not_one_that_the_card_gave():
    earlier = Binding("v1", ("person.skipped",), ())
    now = Binding("v1", ("cap",), (), gates=("person.skipped",))
    assert now.changes_since(earlier) == ["It was held by person.skipped, and now by cap."]


@pytest.mark.parametrize("is_set_up", [False, True])
@pytest.mark.parametrize(
    ("vetoed", "repeats", "others"),
    [
        (10, ["10", "10.00", 10.0], ["010", "11", [10]]),
        ("10", [10, "10.0"], [-10]),
        ([{"price": "19.9"}], [[{"price": 19.9}]], [[{"price": "19.8"}]]),
        (10.5, ["10.50"], ["10.05"]),
        (2**60, [str(2**60)], [str(2**60 + 1)]),
    ],
)
def test_a_veto_knows_a_number_in_quotes(night, is_set_up, vetoed, repeats, others):
    night.adopt(PURGES)
    function = partial(lambda env, what: "ran", "live") if is_set_up else lambda what: "ran"
    purge = Guard(".", run="night").tool(function, name="purge")
    purge(vetoed)
    night.cli("veto", night.report()["open_to_veto"][0]["id"], "--yes")
    for again in repeats:
        with pytest.raises(Held, match="A person vetoed this call"):
            purge(again)
    assert [purge(other) for other in others] == ["ran"] * len(others)
