"""What a tool's preview and its undo are given, and what is made of their answers."""

import asyncio
import gc
import subprocess
import sys
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor
from functools import partial, wraps
from types import SimpleNamespace

import httpx
import pytest
from support.holds import held

from nightlatch import Denied, Guard, Held, NightlatchError, Preview
from nightlatch.guard.aims import plain_set_up


@pytest.fixture
def guard(night):
    night.adopt("rules: [{id: cleaning, tool: [purge, sweep], level: L2}]\nthresholds: {items_per_call: 3}")
    return Guard(".", run="night")


def purge(folder, days=30, *, dry_run=False):
    return Preview([folder]) if dry_run else "purged"


def test_both_get_the_tools_defaults(guard, caplog):
    seen = []

    def preview(folder, days):
        seen.append(days)
        return Preview()

    tool = guard.tool(purge, preview=preview, undo=lambda result, folder, days: seen.append(days))
    tool("logs")
    tool("mail", 7)
    tool("tmp", days=1)
    guard.undo("night")
    assert (seen, caplog.text) == ([30, 7, 1, 1, 7, 30], "")


def test_a_default_of_the_previews_own_stands(guard, caplog):
    assert guard.tool(purge, preview=partial(purge, dry_run=True))("logs") == "purged"
    assert not caplog.text
    guard.tool(purge, preview=lambda folder, days=90: Preview())
    assert "The preview of purge has another default for `days`" in caplog.text


def for_a_year(function):
    return wraps(function)(lambda folder: function(folder, days=365))


def listing(folder, days):
    return Preview([folder] * days)


def test_what_a_decorator_supplies_is_not_replaced_by_a_default(guard):
    with pytest.raises(Held, match="365 items"):
        guard.tool(for_a_year(purge), preview=for_a_year(listing))("logs")
    with pytest.raises(Denied, match="days"):
        guard.tool(for_a_year(purge), preview=listing)("logs")


def test_an_undo_may_name_the_result_like_an_argument(guard):
    seen = []
    guard.tool(purge, undo=lambda days, folder: seen.append(days))("logs")
    guard.undo("night")
    assert seen == ["purged"]


def test_an_undo_is_not_given_a_copy_of_a_sentinel(guard, caplog):
    unset = object()
    guard.tool(lambda owner=unset: None, name="purge", undo=lambda result, owner: None)()
    assert "has no undo" in caplog.text
    assert "the default of `owner` differs from its own copy" in caplog.text


def test_items_with_one_name_all_count(night, guard):
    tool = guard.tool(purge, preview=lambda folder, days: Preview(["report.pdf"] * days))
    assert tool("logs", 3) == "purged"
    assert "4 in all" in night.cli("show", held(tool, "logs", 4)).out
    assert Preview(["a", "a", "b"], critical=["a", "c"]).total == Preview(critical=["a"] * 4).total == 4


async def async_preview(folder):
    return Preview()


@pytest.mark.parametrize(
    ("preview", "cause"),
    [(async_preview, "has to be async too"), (lambda folder: Preview([folder], True), "lists of names")],
)
def test_a_misshapen_preview_refuses_the_call_with_the_cause(guard, preview, cause):
    with pytest.raises(Denied, match=cause):
        guard.tool(purge, preview=preview)("logs")


@pytest.mark.parametrize(
    "failure",
    [
        {"ok": False, "error": "down", "id": 7},
        {"success": False},
        {"ok": False, "id": "ch_1", "error_message": "card declined"},
        {"success": False, "message": "Not found", "data": {}, "timestamp": 5},
        {"ok": False, "error_code": 400, "description": "message can't be deleted"},
        {"success": False, "errors": ["locked"], "order": "A"},
        {"success": False, "errors": [], "messages": [], "result": None},
        {"ok": False, "msg": "denied", "statusCode": 500, "request_id": "r1"},
        {"ok": False, "stderr": "denied", "returncode": 1, "args": ["git"]},
        {"ok": False, "message": "rate limited", "retry_after": 30},
        {"success": False, "order_id": "A1", "failure_reason": "declined"},
        {"ok": False, "errorType": "Timeout"},
        {"ok": False, "id": 7, "status_code": 500},
        {"error": "Not found"},
        {"errors": [{"message": "denied"}], "data": None},
        {"status": "error", "message": "locked"},
        {"statusCode": 503},
        "Error: the charge was declined",
        httpx.Response(500),
        subprocess.CompletedProcess(["git"], 1),
        (n for n in ()),
    ],
)
def test_an_undo_that_did_not_work_leaves_the_action_standing(night, guard, failure):
    answers = [
        {"id": 7, "ok": False, "error_message": None, "commit_message": "fix", "error_rate": 0.1},
        failure,
    ]
    guard.tool(purge, undo=lambda result, folder: answers.pop())("logs")
    with pytest.raises(NightlatchError, match="its undo failed"):
        guard.undo("night")
    assert [item["kind"] for item in night.report()["red"]] == ["standing"]
    guard.undo("night")
    assert (answers, night.report()["red"]) == ([], [])


@pytest.mark.parametrize(
    "outcome",
    [
        {"id": 7, "error": "timeout", "status": "error"},
        {"url": "/gone", "status_code": 404},
        {"ok": True, "errors": ["one row was already there"]},
        {"error": None, "message": "restored"},
        {"status": "failed"},
        {"status": "error"},
        "TypeError: the title of a ticket",
        httpx.Response(204),
        subprocess.CompletedProcess(["git"], 0),
        False,
    ],
)
def test_what_an_undo_put_back_is_no_failure(night, guard, outcome):
    guard.tool(purge, undo=lambda result, folder: outcome)("logs")
    guard.undo("night")
    assert [it["status"] for it in night.report()["runs"][0]["actions"] if not it["undoes"]] == ["undone"]


def test_a_generator_is_no_undo(night, guard):
    def restore(result, folder):
        yield folder

    night.adopt("rules: [{id: cleaning, tool: purge, level: L3}]\nirreversible: deny")
    with pytest.raises(Held):
        guard.tool(purge, undo=lambda result, folder: None)("logs")
    with pytest.raises(Denied):
        guard.tool(purge, undo=restore)("mail")


def test_a_result_that_cannot_be_kept_is_reported_in_one_line(night, guard, caplog):
    guard.tool(lambda: threading.Lock(), name="purge", undo=print)()
    assert "purge cannot be undone" in caplog.text and "Traceback" not in caplog.text
    guard.tool(lambda: "swept", name="sweep", undo=print)()
    assert [it["undoable"] for it in night.report()["open_to_veto"]] == [False, True]


def test_the_agent_does_not_hear_that_a_call_with_no_undo_was_undone(night, guard):
    guard.tool(lambda: night.write({"sent.log": "1"}), name="purge")()
    night.cli("undo", "night", "--yes")
    (told,) = guard.news()
    assert night.read("sent.log") is None
    assert "in part" in told and "has happened, and stays" in told


def test_async_code_undoes_on_its_own_loop(guard):
    loops = []

    async def restore(result, folder):
        await asyncio.wait_for(asyncio.to_thread(len, folder), 30)
        loops.append(asyncio.get_running_loop())

    async def night_shift():
        asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(1))
        guard.tool(purge, undo=restore)("logs")
        with pytest.raises(NightlatchError, match="undo_async"):
            guard.undo("night")
        guard.tool(purge, name="sweep", undo=lambda result, folder: asyncio.run(asyncio.sleep(0)))("mail")
        await guard.undo_async("night")
        assert loops == [asyncio.get_running_loop()]

    asyncio.run(night_shift())


def test_an_edited_call_is_not_approved_without_its_preview(night, guard):
    tool = guard.tool(purge, preview=lambda folder, days: Preview([folder], critical=[folder]))
    assert night.cli("edit", held(tool, "logs"), "--args", '{"days": 90}').code == 0
    assert night.queue() == []


def test_an_edited_call_keeps_its_undo_and_can_use_its_approval(night, guard):
    night.adopt("irreversible: deny")
    tool = guard.tool(purge, undo=lambda result, folder, days: None)
    assert night.cli("edit", held(tool, "logs", 1), "--args", '{"days": 90}').code == 0
    (edited,) = night.queue()
    assert "Yes: `nightlatch undo`" in night.cli("show", edited).out
    night.cli("approve", edited, "--yes")
    assert tool("logs", 90) == "purged"


CHARGED = []


class Shop:
    def __init__(self, region):
        self.region = region

    def purge(self, folder):
        return f"{self.region} receipt"

    def restore(self, receipt, folder):
        CHARGED.append((self.region, receipt))


@pytest.fixture
def charged():
    CHARGED.clear()
    return CHARGED


def test_tools_of_one_name_each_keep_their_own_undo(guard, charged):
    shops = [guard.tool(shop.purge, undo=shop.restore) for shop in (Shop("eu"), Shop("us"))]
    for tool in shops:
        tool("logs")
    guard.undo("night")
    assert charged == [("us", "us receipt"), ("eu", "eu receipt")]


def test_so_do_those_that_differ_only_in_a_client(guard, charged):
    shops = [guard.tool(shop.purge, undo=shop.restore) for shop in (Shop(["eu"]), Shop(["us"]))]
    shops[0]("logs")
    guard.undo("night")
    assert charged == [(["eu"], "['eu'] receipt")]


@pytest.mark.parametrize("undo_of", [lambda shop: shop.restore, lambda shop: partial(Shop.restore, shop)])
def test_a_tool_that_is_wrapped_again_takes_over_and_frees_the_first(guard, charged, undo_of):
    closed, opened = Shop(["closed"]), Shop(["open"])
    closed.tool = guard.tool(closed.purge, undo=undo_of(closed))
    closed.tool("logs")
    guard.tool(opened.purge, undo=undo_of(opened))
    closed = weakref.ref(closed)
    gc.collect()
    guard.undo("night")
    assert (closed(), charged) == (None, [(["open"], "['closed'] receipt")])


def test_another_guard_goes_by_the_set_up_and_does_not_guess(guard, charged):
    def holding(*regions):
        other = Guard(".")
        for shop in map(Shop, regions):
            other.tool(shop.purge, undo=shop.restore)
        return other

    guard.tool(Shop("eu").purge, undo=Shop("eu").restore)("logs")
    with pytest.raises(NightlatchError, match="several undos"):
        holding("us", "uk").undo("night")
    holding("eu", "eu", "us").undo("night")
    assert charged == [("eu", "eu receipt")]


class KeyedShop(Shop):
    def __init__(self, api_key):
        self.client = SimpleNamespace(region=api_key)

    region = property(lambda self: self.client.region)


@pytest.mark.parametrize("make", [Shop, KeyedShop])
def test_objects_that_look_alike_are_not_taken_for_each_other_while_both_are_kept(guard, charged, make):
    shops, restarted = [make(["eu"]), make(["us"])], Guard(".")
    guard.tool(shops[0].purge, undo=shops[0].restore)("logs")
    for holder, shop in ((guard, shops[1]), (restarted, shops[0]), (restarted, shops[1])):
        holder.tool(shop.purge, undo=shop.restore)
    with pytest.raises(NightlatchError, match="several undos"):
        restarted.undo("night")
    guard.undo("night")
    assert charged == [(["eu"], "['eu'] receipt")]


def test_after_a_restart_one_object_may_be_wrapped_often_and_another_dropped(guard, charged):
    guard.tool(Shop(["first"]).purge, undo=Shop(["first"]).restore)("logs")
    restarted, expired, renewed = Guard("."), Shop(["expired"]), Shop(["renewed"])
    expired.tool = restarted.tool(expired.purge, undo=expired.restore)
    del expired
    renewed.tools = [restarted.tool(renewed.purge, undo=renewed.restore) for _ in range(2)]
    restarted.undo("night")
    assert charged == [(["renewed"], "['first'] receipt")]


def test_of_objects_that_were_given_the_same_the_latest_does_the_undoing(guard, charged):
    def wrap(holder, shop):
        return holder.tool(shop.purge, undo=shop.restore)

    class Connected(Shop):
        def restore(self, receipt, folder):
            charged.append(self)

    closed, opened, spare, restarted = Connected("eu"), Connected("eu"), Connected("eu"), Guard(".")
    wrap(guard, closed)("logs")
    pool = [wrap(guard, opened), wrap(restarted, opened), wrap(restarted, spare)]
    guard.undo("night")
    pool[0]("more")
    restarted.undo("night")
    assert charged == [opened, spare]


def test_the_set_up_that_stored_calls_are_found_by_stays_the_same():
    class Store:
        def __init__(self, db_path, region):
            self.db_path, self.region = db_path, region

        def restore(self): ...

    assert plain_set_up(Store("eu.db", "eu").restore) == "7179375cd68cb000"


@pytest.mark.parametrize("wrapped", ["cards, wallets", "wallets, cards", "wallets,"])
def test_an_undo_is_not_taken_for_its_namesake_in_another_module(night, guard, wrapped):
    for module in ("cards", "wallets"):
        source = f"def purge(): pass\ndef restore(result): open('{module}.undone', 'x').close()"
        (night.workspace / f"{module}.py").write_text(source)
    start = "import cards, wallets, nightlatch\nguard = nightlatch.Guard(run='night')\n"
    for rest in (
        "guard.tool(cards.purge, undo=cards.restore)()",
        f"for it in {wrapped}: guard.tool(it.purge, undo=it.restore)\nguard.undo('night')",
    ):
        subprocess.run([sys.executable, "-c", start + rest], check=True)
    assert [path.name for path in night.workspace.glob("*.undone")] == ["cards.undone"]


@pytest.mark.parametrize("undo", [Guard.undo, lambda *args: asyncio.run(Guard.undo_async(*args))])
def test_a_method_of_the_tools_class_takes_self_before_the_result(guard, charged, undo):
    guard.tool(Shop.purge, undo=Shop.restore)(Shop("eu"), "logs")
    undo(guard, "night")
    assert charged == [("eu", "eu receipt")]
