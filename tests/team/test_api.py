"""An agent in any language, with only HTTP and a token."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from prometheus_client.parser import text_string_to_metric_families
from support.postgres import Cluster
from support.team import Api, Office, until

from nightlatch.server.api.app import Limits


def test_a_call_is_judged_recorded_and_reported_once(office, api):
    agent = api("ci-agent")
    reply = agent.verdict("refund", amount=30)
    assert (reply["verdict"], reply["level"], reply["rule"]) == ("allow", "L2", "refunds")
    for output in ("refunded", "refunded twice?"):
        reported = agent.post(f"/v1/verdicts/{reply['id']}/result", json={"ok": True, "output": output})
        assert reported.status_code == 204

    (call,), (result,) = office.events("call"), office.events("result")
    assert (call.id, call.run, call.body["agent"]) == (reply["id"], "ci-agent.night", "ci-agent")
    assert result.body["call"] == reply["id"]
    assert office.cli("", "verify").code == 0


def test_a_repeated_key_gets_the_first_answer_and_spends_nothing(office, api):
    agent = api("ci-agent")
    with ThreadPoolExecutor(6) as pool:
        replies = list(pool.map(lambda _: agent.verdict("refund", key="k", amount=60), range(6)))
    assert replies == [replies[0]] * 6
    assert len(office.events("call")) == 1

    assert agent.ask("refund", key="k", amount=61).status_code == 422
    assert api("other-agent").verdict("refund", key="k", amount=40)["verdict"] == "allow"
    held = agent.verdict("refund", key="over", amount=1)
    assert held["verdict"] == "hold"
    assert agent.verdict("refund", key="over", amount=1) == held


def test_racing_agents_never_overspend_a_limit(api):
    agents = [api("ci-agent"), api("other-agent")]
    with ThreadPoolExecutor(10) as pool:
        replies = pool.map(lambda n: agents[n % 2].verdict("refund", amount=7, order=n), range(30))
    assert [reply["verdict"] for reply in replies].count("allow") == 14


def test_an_approved_call_is_let_through_once_and_only_for_its_asker(api):
    agent = api("ci-agent")
    request = agent.verdict("send_mail", to="all")["id"]
    agent.post(f"/v1/requests/{request}/explanation", json={"why": "It is the newsletter."})
    assert [waiting["id"] for waiting in api("intern").get("/v1/requests").json()] == [request]
    assert "It is the newsletter." in json.dumps(api("intern").look(request))
    assert api("intern").approve(request).json()["approvers"] == ["intern"]

    (news,) = agent.post("/v1/news", json={"run": "night"}).json()["news"]
    assert "was approved" in news
    assert api("other-agent").verdict("send_mail", to="all")["verdict"] == "hold"
    with ThreadPoolExecutor(4) as pool:
        replies = pool.map(lambda _: agent.verdict("send_mail", to="all"), range(4))
    assert sorted(reply["verdict"] for reply in replies) == ["allow", "hold", "hold", "hold"]


def test_an_agent_can_only_ask_and_sees_only_its_own(api):
    agent, other = api("ci-agent"), api("other-agent")
    request, call = agent.verdict("send_mail")["id"], agent.verdict("lookup")["id"]
    refused = (
        agent.get("/v1/requests"),
        agent.post(f"/v1/requests/{request}/showing"),
        agent.approve(request, api("lead").look(request)["showing"]),
        agent.post(f"/v1/requests/{request}/rejection", json={"reason": "No"}),
        agent.put("/v1/stop", json={"reason": "No"}),
        agent.delete("/v1/stop"),
        agent.post(f"/v1/verdicts/{call}/undoing", json={}),
    )
    assert {response.status_code for response in refused} == {403}
    assert other.get(f"/v1/requests/{request}").status_code == 404
    assert other.post(f"/v1/verdicts/{call}/result", json={"ok": True}).status_code == 404
    assert agent.status(request) == "pending"


def test_a_command_that_was_not_analysed_on_its_machine_runs_only_if_it_plainly_reads(api):
    commands = ("git status", "rm -rf build", "./deploy.sh", "git push")
    verdicts = [api("ci-agent").verdict("shell", command=command)["verdict"] for command in commands]
    assert verdicts == ["allow", "hold", "hold", "hold"]
    assert "local part" not in api("ci-agent").verdict("shell", command="touch x")["message"]


def test_stop_reaches_every_agent(office, api):
    assert api("intern").put("/v1/stop", json={"reason": "An incident."}).status_code == 204
    reply = api("other-agent").verdict("lookup")
    assert reply["verdict"] == "deny"
    assert "An incident." in reply["message"]
    assert office.cli("lead", "resume").code == 0
    assert api("other-agent").verdict("lookup")["verdict"] == "allow"


def test_size_nesting_and_rate_are_limited(office):
    deep = json.loads("[" * 70 + "]" * 70)
    with office.serving(Limits(rate=5, body_bytes=2000)) as address:
        agent = Api(address, office.tokens["ci-agent"])
        in_pieces = iter([b'{"tool": "', b"x" * 3000, b'"}'])
        for large in (agent.ask("lookup", text="x" * 3000), agent.post("/v1/verdicts", content=in_pieces)):
            assert (large.status_code, list(large.json())) == (413, ["error"])
        assert "nested" in agent.ask("lookup", deep=deep).json()["error"]
        *_, last = statuses = [agent.ask("lookup", n=n) for n in range(3)]
        assert [response.status_code for response in statuses] == [200, 200, 429]
        assert int(last.headers["Retry-After"]) >= 1
        assert Api(address, office.tokens["other-agent"]).ask("lookup").status_code == 200
    assert len(office.events("call")) == 3


def test_odd_text_and_numbers_are_answered_and_the_chain_stays_whole(office, api):
    agent = api("ci-agent")
    bodies = {
        r'{"tool": "lookup", "args": {"a\u0000": "\ud800 \u0000"}}': "allow",
        r'{"tool": "\ud800", "args": {}}': None,
        '{"tool": "refund", "args": {"amount": NaN}}': None,
        '{"tool": "refund", "args": {"amount": 1e999}}': None,
        '{"tool": "refund", "args": {"amount": -5}}': None,
        '{"tool": "refund", "args": {"amount": ' + "9" * 5000 + "}}": None,
        '{"tool": "shell", "args": {"command": 5}}': None,
        '{"tool": "lookup", "args": {"a": ' + "[" * 100_000 + "}}": None,
    }
    for body, expected in bodies.items():
        response = agent.post("/v1/verdicts", content=body, headers={"Content-Type": "application/json"})
        assert response.status_code < 500, body[:80]
        assert (response.json().get("verdict") == "allow") == (expected == "allow"), body[:80]
    assert office.cli("", "verify").code == 0
    assert office.cli("", "review").code in (0, 3)


def test_metrics_count_verdicts_and_the_queue(api):
    agent = api("ci-agent")
    for tool in ("lookup", "lookup", "send_mail"):
        agent.verdict(tool)
    samples = {
        (sample.name, *sample.labels.values()): sample.value
        for family in text_string_to_metric_families(agent.get("/metrics").text)
        for sample in family.samples
    }
    assert samples["nightlatch_verdicts_total", "allow"] == 2
    assert samples["nightlatch_requests_waiting",] == 1
    assert samples["nightlatch_api_seconds_count", "/v1/verdicts", "200"] == 3
    assert api("").get("/metrics").status_code == 401


def test_without_its_database_a_server_is_unhealthy_and_allows_nothing(scratch):
    with Cluster() as cluster:
        office = Office(scratch, cluster.new_database(), "rules: [{id: lookups, tool: lookup, level: L0}]")
        with office.serving() as address:
            agent = Api(address, office.tokens["ci-agent"])
            assert (agent.get("/healthz").status_code, agent.verdict("lookup")["verdict"]) == (200, "allow")
            cluster.crash()
            assert (agent.get("/healthz").status_code, agent.ask("lookup").status_code) == (503, 503)
            cluster.start()
            until(lambda: agent.get("/healthz").is_success)
            assert agent.verdict("lookup")["verdict"] == "allow"


def test_a_body_that_is_not_json_is_named_as_the_cause(api):
    def error(body, kind):
        response = api("ci-agent").post("/v1/verdicts", content=body, headers={"Content-Type": kind})
        assert response.status_code == 422
        return response.json()["error"]

    assert "Content-Type" in error('{"tool": "lookup"}', "application/x-www-form-urlencoded")
    assert "not JSON" in error("{'tool': 'lookup'}", "application/json")
    assert "body.tool" in error("{}", "application/json")


@pytest.mark.parametrize(("items", "only"), [("xy", None), ("ab", ["a"]), ("abcd", ["a", "c", "d"])])
def test_a_repeated_key_gets_the_first_answers_items(office, api, items, only):
    office.adopt("rules: [{id: tidy, tool: purge, level: L2}]\nthresholds: {items_per_call: 3}")
    agent, lead = api("ci-agent"), api("lead")

    def purge(items, key):
        declared = {"preview": {"items": list(items)}, "divisible": True}
        body = {"tool": "purge", "args": {}, "run": "night", "declared": declared}
        return agent.post("/v1/verdicts", json=body, headers={"Idempotency-Key": key}).json()

    request = purge("abcd", "held")["id"]
    approval = {"showing": lead.look(request)["showing"], "only": ["a", "c", "d"]}
    lead.post(f"/v1/requests/{request}/approval", json=approval).raise_for_status()
    first = purge(items, "again")
    assert (first["verdict"], first["only"]) == ("allow", only)
    assert purge(items, "again") == first


def tidy(agent, key, preview):
    body = {"tool": "purge", "declared": preview and {"preview": preview, "divisible": True}}
    return agent.post("/v1/verdicts", json=body, headers={"Idempotency-Key": key})


def test_a_held_call_cannot_shed_its_critical_item_by_leaving_out_its_preview(office, api):
    office.adopt("rules: [{id: tidy, tool: purge, level: L2}]")
    agent, lead, preview = api("ci-agent"), api("lead"), {"items": ["a"], "critical": ["archive"]}
    request = tidy(agent, "1", preview).json()["id"]
    assert tidy(agent, "2", None).json()["rule"] == "request.preview"
    approval = {"showing": lead.look(request)["showing"], "only": ["a"]}
    lead.post(f"/v1/requests/{request}/approval", json=approval).raise_for_status()
    assert tidy(agent, "3", None).json()["verdict"] == "deny"
    assert tidy(agent, "4", preview).json()["only"] == ["a"]


@pytest.mark.parametrize(
    ("again", "status"),
    [({"items": ["a"]}, 200), ({"items": []}, 200), ({"items": ["a", "b"]}, 200), ({"critical": ["a"]}, 422)],
)
def test_a_key_does_not_cover_a_preview_that_has_turned_critical(office, api, again, status):
    office.adopt("rules: [{id: tidy, tool: purge, level: L2}]")
    assert tidy(api("ci-agent"), "key", {"items": ["a"]}).json()["verdict"] == "allow"
    assert tidy(api("ci-agent"), "key", again).status_code == status


def test_usage_under_another_runs_key_is_not_dropped_in_silence(api):
    def report(run):
        return api("ci-agent").post(
            "/v1/usage", json={"run": run, "tokens": 5}, headers={"Idempotency-Key": "1"}
        )

    assert [report(run).status_code for run in ("first", "first", "second")] == [204, 204, 422]


def test_the_reply_to_a_yes_says_who_is_missing(api):
    request = api("ci-agent").verdict("payout")["id"]
    first, second = (api(name).approve(request).json() for name in ("dba", "lead"))
    assert (first["status"], second["status"], second["message"]) == ("pending", "approved", "")
    assert "It still needs" in first["message"]


def test_a_card_names_a_yes_that_has_lapsed_and_a_late_one_hears_of_the_no(office, api):
    request = api("ci-agent").verdict("payout")["id"]
    api("dba").approve(request)
    assert api("lead").look(request)["card"]["notes"] == []
    office.adopt("rules: [{id: payouts, tool: payout, level: L3, approval: {people: 2}}]")
    assert "dba approved it before. That approval has lapsed" in api("lead").look(request)["card"]["notes"][0]
    assert api("lead").post(f"/v1/requests/{request}/approval", json={"showing": ""}).status_code == 409
    office.cli("dev", "reject", request, "--reason", "No")
    assert "already rejected" in api("lead").approve(request).json()["error"]


def test_a_veto_of_a_call_through_the_api_does_not_send_anyone_to_a_command(office, api):
    action = api("ci-agent").verdict("refund", amount=5)["id"]
    assert "by hand" in office.cli("dev", "veto", action, "--yes").err


def test_an_expired_call_needs_its_preview_too_but_for_observe_mode(office, api, later):
    policy = "rules: [{id: tidy, tool: purge, level: L2}]"
    office.adopt(policy)
    assert tidy(api("ci-agent"), "1", {"critical": ["archive"]}).json()["verdict"] == "hold"
    later(25)
    assert tidy(api("ci-agent"), "2", None).json()["rule"] == "request.preview"
    office.adopt(f"{policy}\nmode: observe")
    assert tidy(api("ci-agent"), "3", None).json()["verdict"] == "allow"
