"""Two servers and three workers spend one limit, while one of each and the database are killed."""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from itertools import count, cycle
from threading import Barrier, Event

import httpx
from support.tasks import FIX, RIGHT
from support.team import Api, ServerProcess

LIMIT, LARGE = 100_000, 7000
POLICY = f"""
rules: [{{id: refunds, tool: refund, level: L2}}]
limits: [{{id: refunds-per-day, tool: refund, sum: args.amount, total: {LIMIT}, window: 24h}}]
"""
SPEND = f"""
refund() {{
    n=$((n + 1)); order=$WORKER-$$-$n
    hook refund "{{\\"order\\": \\"$order\\", \\"amount\\": $1}}" && mark allowed $order
}}
mark working
until marked large; do refund 1; sleep 0.3; done
until marked finish; do refund {LARGE}; sleep 0.5; done
{FIX}
"""


class Spenders:
    """Agents of the API. Each repeats a question on the other server, with its key, until it is answered."""

    def __init__(self, addresses, token):
        self.amount, self.answers, self.repeats, self.done = 1, {}, 0, Event()
        self._addresses, self._token = addresses, token

    def spend(self, name):
        with Api(self._addresses[0], self._token) as one, Api(self._addresses[1], self._token) as two:
            servers = cycle((one, two))
            for order in (f"{name}-{number}" for number in count()):
                amount = self.amount
                while not (answer := self._ask(next(servers), name, order, amount)):
                    self.repeats += 1
                    if self.done.wait(0.1):
                        return
                self.answers[order] = answer
                if self.done.wait(0.4 if amount == LARGE else 0.1):
                    return

    def _ask(self, server, run, order, amount):
        with suppress(httpx.TransportError):
            response = server.ask("refund", key=order, run=run, order=order, amount=amount)
            if response.status_code != 503:
                return response.raise_for_status().json()
        return None

    def count(self, verdict):
        return sum(answer["verdict"] == verdict for answer in list(self.answers.values()))


def at_once(act, clients):
    together = Barrier(len(clients))

    def run(client):
        together.wait()
        return act(client)

    with ThreadPoolExecutor(len(clients)) as pool:
        return list(pool.map(run, clients))


def approve_through_both(people, request):
    showing = people[0].look(request)["showing"]
    answers = at_once(lambda person: person.approve(request, showing), people)
    assert sorted(answer.status_code for answer in answers) == [200, 409], [a.text for a in answers]


def test_nothing_is_overspent_lost_or_done_twice(fleet, cluster):
    fleet.adopt(POLICY)
    lead = fleet.ok("team", "add", "lead", "--role", "owner").out.strip()
    agent = fleet.ok("team", "add", "ci-agent", "--agent", NIGHTLATCH_TOKEN=lead).out.strip()
    shipped = fleet.outside / "shipped"
    ship = f"""hook Bash '{{"command": "echo once >> {shipped}"}}'"""
    runs = [fleet.enqueue(SPEND, name=name) for name in "abc"] + [fleet.enqueue(FIX + ship, name="d")]
    workers = [fleet.worker(name, lease="5s") for name in ("one", "two", "three")]

    with ExitStack() as stack:
        url = fleet.gate.ledger.chain.url
        servers = [stack.enter_context(ServerProcess(fleet.top, name, url)) for name in ("left", "right")]
        addresses = [server.address for server in servers]
        spenders, pool = Spenders(addresses, agent), stack.enter_context(ThreadPoolExecutor(4))
        stack.callback(spenders.done.set)
        fleet.until(lambda: len(fleet.marks("working")) >= 3)
        spending = [pool.submit(spenders.spend, f"api{number}") for number in range(4)]

        def all_go_on():
            by_api, by_workers = spenders.count("allow"), len(fleet.marks("allowed"))
            fleet.until(
                lambda: spenders.count("allow") > by_api + 10 and len(fleet.marks("allowed")) > by_workers
            )

        all_go_on()
        servers[0].kill()
        all_go_on()
        workers[0].kill()
        all_go_on()
        servers[0].start()

        # The database dies while the last of the limit is being fought over.
        fleet.mark("large")
        spenders.amount, before = LARGE, spenders.count("allow")
        fleet.until(lambda: spenders.count("allow") > before + 2)
        cluster.crash()
        repeats = spenders.repeats
        fleet.until(lambda: spenders.repeats > repeats + 8)
        cluster.start()
        held = spenders.count("hold")
        fleet.until(lambda: spenders.count("hold") > held + 4)
        spenders.done.set()
        for each in spending:
            each.result()
        fleet.mark("finish")
        assert [fleet.settled(run)["status"] for run in runs] == ["verified"] * 4

        calls = [event for event in fleet.events("call") if event["tool"] == "refund"]
        allowed = {
            call["args"]["order"]: call["args"]["amount"] for call in calls if call["verdict"] == "allow"
        }
        assert LIMIT - LARGE < sum(allowed.values()) <= LIMIT
        assert max(Counter(call["args"]["order"] for call in calls).values()) == 1
        recorded = {call["args"]["order"]: (call["id"], call["verdict"]) for call in calls}
        for order, answer in spenders.answers.items():
            assert recorded[order] == (answer["id"], answer["verdict"])
        assert set(fleet.marks("allowed")) <= allowed.keys()

        people = [stack.enter_context(Api(address, lead)) for address in addresses]
        (errand,) = fleet.gate.ledger.subjects("request", run=runs[-1])
        approve_through_both(people, errand.name)
        fleet.until(lambda: people[0].status(errand.name) == "done")
        assert shipped.read_text() == "once\n"

        order, answer = next(pair for pair in spenders.answers.items() if pair[1]["verdict"] == "hold")
        approve_through_both(people, answer["id"])
        agents = [stack.enter_context(Api(address, agent)) for address in addresses]
        question = {"run": order.partition("-")[0], "order": order, "amount": LARGE}
        again = at_once(lambda api: api.verdict("refund", **question)["verdict"], agents)
        assert sorted(again) == ["allow", "hold"]

    assert workers[0].name in [step["silent"] for run in runs for step in fleet.steps(run, "taken-over")]
    assert [len(fleet.steps(run, "verified")) for run in runs] == [1] * 4
    assert [fleet.fetched(run, "calc.py") for run in runs] == [RIGHT] * 4
    assert not any("Traceback" in worker.said for worker in workers)
    fleet.afar("verify")
