"""Tokens, roles, and rules that say who has to approve."""

import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
from support.holds import held
from support.postgres import program

from nightlatch import Guard


def test_a_token_works_until_it_is_revoked_and_is_stored_only_as_a_digest(office, api):
    token = office.cli("lead", "team", "add", "new-agent", "--agent").out.strip()
    assert api(token).verdict("lookup")["verdict"] == "allow"
    dump = subprocess.run([program("pg_dump"), office.url], check=True, capture_output=True, text=True).stdout
    assert "new-agent" in dump
    assert api(token[:-64] + "0" * 64).ask("lookup").status_code == 401
    assert token[-20:] not in dump
    assert token[-20:].encode().hex() not in dump

    (listed,) = [m for m in office.cli("", "team", "list", "--json").json() if m["name"] == "new-agent"]
    assert office.cli("lead", "team", "revoke", listed["tokens"][0]["id"]).code == 0
    assert api(token).ask("lookup").status_code == 401
    assert api("ci-agent").ask("lookup").status_code == 200


def test_a_token_expires_and_goes_with_its_member(office, api, later):
    brief = office.cli("lead", "team", "token", "dba", "--expires", "1h").out.strip()
    assert api(brief).get("/v1/me").json()["name"] == "dba"
    later(2)
    assert api(brief).get("/v1/me").status_code == 401
    assert api("dba").get("/v1/me").status_code == 200
    assert office.cli("lead", "team", "remove", "dba").code == 0
    assert api("dba").get("/v1/me").status_code == 401


def test_the_policy_the_team_and_deleting_for_good_are_the_owners(office):
    (office.folder / "nightlatch.yaml").write_text("version: 1\nextends: strict\n")
    deeds = (("policy", "adopt", "--yes"), ("trash", "empty", "--yes"), ("team", "add", "friend"))
    for deed in deeds:
        for member in ("", "dba", "ci-agent", "nlt_unknown"):
            assert office.cli(member, *deed).code == 1, (member, deed)
    assert "strict" not in office.gate.policies.in_force().text
    assert [office.cli("lead", *deed).code for deed in deeds] == [0, 0, 0]
    assert office.events("policy.adopted")[-1].body["by"] == "lead"


def test_a_grant_that_lifts_a_floor_is_the_owners(office):
    office.adopt("rules: [{id: big, tool: a, level: L3}, {id: small, tool: b, level: L3}]\nfloors: [big]")
    asked = (("dba", "big"), ("dba", "small"), ("lead", "big"))
    codes = [office.cli(member, "grant", "add", "--rule", rule, "--for", "1h").code for member, rule in asked]
    assert codes == [1, 0, 0]
    assert [event.body["by"] for event in office.events("grant.given")] == ["dba", "lead"]


@pytest.mark.parametrize(
    ("floor", "rule"),
    [("thresholds", "threshold.items"), ("databases", "data.production-write"), ("extends", "strict.commit")],
)
def test_so_is_one_that_lifts_a_setting_which_is_a_floor(office, floor, rule):
    def grant(member):
        return office.cli(member, "grant", "add", "--rule", rule, "--for", "1h").code

    office.adopt("extends: strict\nfloors: [budget]")
    assert grant("dba") == 0
    office.adopt(f"extends: strict\nfloors: [budget, {floor}]")
    assert (grant("dba"), grant("lead")) == (1, 0)


def test_approvers_who_chose_different_items_are_told_so(office, api):
    office.adopt("rules: [{id: two, tool: purge, level: L3, approval: {people: 2}}]")
    question = {"tool": "purge", "declared": {"preview": {"items": ["a", "b"]}, "divisible": True}}
    request = api("ci-agent").post("/v1/verdicts", json=question).json()["id"]
    assert "same items" not in office.cli("lead", "approve", request, "--yes", "--skip", "a").out
    assert ", leaving out a. Approvals add up" in " ".join(office.cli("dba", "show", request).out.split())
    said = " ".join(office.cli("dba", "approve", request, "--yes").out.split())
    assert "lead approved it leaving out a. Approvals add up only if they are for the same items." in said
    office.cli("dba", "approve", request, "--yes", "--skip", "a")
    assert api("ci-agent").status(request) == "approved"


@pytest.mark.parametrize("looks", ["never", "before", "after"])
def test_nobody_outvotes_a_skip_without_having_seen_it(office, api, looks):
    office.adopt("rules: [{id: two, tool: purge, level: L3, approval: {people: 2}}]")
    question = {"tool": "purge", "declared": {"preview": {"items": ["a", "b"]}, "divisible": True}}
    request = api("ci-agent").post("/v1/verdicts", json=question).json()["id"]
    if looks == "before":
        office.cli("dba", "show", request)
    office.cli("lead", "approve", request, "--yes", "--skip", "a")
    assert office.cli("intern", "approve", request, "--yes").code == 3
    if looks == "after":
        office.cli("dba", "show", request)
    else:
        refused = office.cli("dba", "approve", request, "--yes")
        assert (refused.code, api("ci-agent").status(request)) == (1, "pending")
        assert "lead approved it leaving out a." in refused.out
    assert office.cli("dba", "approve", request, "--yes").code == 0


def test_a_skip_that_was_seen_is_no_news_when_it_is_repeated(office, api):
    office.adopt("rules: [{id: two, tool: purge, level: L3, approval: {people: 2}}]")
    question = {"tool": "purge", "declared": {"preview": {"items": ["a", "b", "c"]}, "divisible": True}}
    codes = []
    for number, again in enumerate((["--skip", "a"], ["--skip", "a", "--skip", "b"])):
        request = api("ci-agent").post("/v1/verdicts", json=question | {"args": {"n": number}}).json()["id"]
        office.cli("lead", "approve", request, "--yes", "--skip", "a")
        office.cli("intern", "approve", request, "--yes")
        office.cli("dba", "show", request)
        office.cli("lead", "approve", request, "--yes", *again)
        codes.append(office.cli("dba", "approve", request, "--yes").code)
    assert codes == [0, 1]


def purges(office, api, approval):
    """A group of two requests, for the items a and b, and a way to ask for any other purge."""
    held = f"{{id: held, tool: purge, when: args.held, level: L3, {approval}}}"
    office.adopt(f"rules: [{held}, {{id: free, tool: purge, level: L2}}]")

    def purge(item, held=True):
        declared = {"preview": {"items": [item]}, "divisible": True}
        question = {"tool": "purge", "args": {"item": item, "held": held}, "declared": declared}
        return api("ci-agent").post("/v1/verdicts", json=question).json()

    first, _ = purge("a")["id"], purge("b")
    (group,) = office.cli("lead", "review", "--json").json()["groups"]
    return group["id"], first, purge


@pytest.mark.parametrize("approval", ["", "approval: {people: 2}"])
def test_nobody_outvotes_a_group_member_that_was_left_out_without_having_seen_that(office, api, approval):
    group, first, purge = purges(office, api, approval)
    office.cli("lead", "approve", group, "--yes", "--skip", "a")
    if approval:
        assert office.cli("intern", "approve", first, "--yes").code == 3
    assert purge("a", held=False)["rule"] == "person.skipped"
    refused = office.cli("dba", "approve", first, "--yes")
    assert (refused.code, api("ci-agent").status(first)) == (1, "pending")
    assert "lead approved its group leaving out all its items." in refused.out
    assert office.cli("dba", "approve", first, "--yes").code == 0


def test_leaving_a_group_member_out_takes_back_an_earlier_yes(office, api):
    group, first, _ = purges(office, api, "approval: {people: 2}")
    office.cli("lead", "approve", first, "--yes")
    office.cli("lead", "approve", group, "--yes", "--skip", "a")
    assert office.cli("dba", "show", first, "--json").json()["approvals"] == []
    assert office.cli("dba", "approve", first, "--yes").code == 3
    assert office.cli("lead", "approve", first, "--yes").code == 0


def test_a_skip_is_still_told_once_its_yes_has_lapsed(office, api):
    policy = "rules: [{id: two, tool: purge, level: L3, approval: {people: 2}}]"
    office.adopt(policy)
    question = {"tool": "purge", "declared": {"preview": {"items": ["a", "b"]}, "divisible": True}}
    request = api("ci-agent").post("/v1/verdicts", json=question).json()["id"]
    office.cli("lead", "approve", request, "--yes", "--skip", "a")
    office.adopt(f"{policy}\nbudget: {{calls: 99}}")
    assert api("ci-agent").post("/v1/verdicts", json=question).json()["id"] == request
    notes = office.cli("intern", "show", request, "--json").json()["notes"]
    assert notes == ["lead approved it leaving out a. That approval has lapsed."]
    codes = [office.cli(name, "approve", request, "--yes").code for name in ("intern", "dba", "dba")]
    assert codes == [3, 1, 0]


def test_a_lapsed_yes_that_ticked_every_item_is_on_the_card(office, api):
    policy = "rules: [{id: two, tool: purge, level: L3, approval: {people: 2}}]"
    office.adopt(policy)
    question = {"tool": "purge", "declared": {"preview": {"items": ["a", "b"]}, "divisible": True}}
    request = api("ci-agent").post("/v1/verdicts", json=question).json()["id"]
    office.cli("lead", "approve", request, "--yes", "--only", "a", "--only", "b")
    office.adopt(f"{policy}\nbudget: {{calls: 99}}")
    notes = office.cli("intern", "show", request, "--json").json()["notes"]
    assert notes == ["lead approved it before. That approval has lapsed."]


def test_no_word_of_another_approvers_choice_shows_a_secret_in_an_item(office, api):
    policy = "rules: [{id: two, tool: purge, level: L3, approval: {people: 2}}]"
    office.adopt(policy)
    item = "postgresql://app:hunter2@db/app"
    question = {"tool": "purge", "declared": {"preview": {"items": [item, "b"]}, "divisible": True}}
    request = api("ci-agent").post("/v1/verdicts", json=question).json()["id"]
    office.cli("lead", "approve", request, "--yes", "--only", "b")
    said = [office.cli("intern", "approve", request, "--yes").out]
    office.adopt(f"{policy}\nbudget: {{calls: 99}}")
    said += office.cli("dba", "show", request, "--json").json()["notes"]
    said.remove("intern approved it before. That approval has lapsed.")
    assert [("app:[redacted]@db" in text, "hunter2" in text) for text in said] == [(True, False)] * 2


def test_one_approvers_skip_holds_until_the_others_have_decided(office, api):
    two = "{id: two, tool: purge, when: args.all, level: L3, approval: {people: 2}}"
    office.adopt(f"rules: [{two}, {{id: some, tool: purge, level: L2}}]")

    def purge(*items):
        declared = {"preview": {"items": items}, "divisible": True}
        question = {"tool": "purge", "args": {"all": len(items) > 1}, "declared": declared}
        return api("ci-agent").post("/v1/verdicts", json=question).json()

    request = purge("a", "b")["id"]
    office.cli("lead", "approve", request, "--yes", "--skip", "a")
    office.cli("dba", "approve", request, "--yes")
    assert (purge("a")["rule"], purge("b")["verdict"]) == ("person.skipped", "allow")
    assert purge("a", "b")["id"] == request
    assert office.cli("lead", "approve", request, "--yes").code == 0
    assert purge("a", "b")["verdict"] == "allow"


def test_the_last_owner_stays_and_a_recovery_is_on_the_report(office):
    assert office.cli("lead", "team", "remove", "lead").code != 0
    assert office.cli("lead", "team", "set", "lead", "--no-roles").code != 0
    token = office.cli("", "team", "recover", "dba", "--yes").out.strip()
    assert office.cli(token, "team", "remove", "lead").code == 0
    assert "dba" in office.cli("", "review").text


def test_a_rule_can_want_a_role_and_not_the_requester(office, api):
    request = api("ci-agent").verdict("migrate", to=7)["id"]
    assert "does not hold that role" in api("lead").approve(request).json()["error"]
    assert "dev requested it" in api("dev").approve(request).json()["error"]
    assert "Sign in" in office.cli("", "approve", request, "--yes").text
    assert api("ci-agent").verdict("migrate", to=7)["verdict"] == "hold"

    assert office.cli("dba", "approve", request, "--yes").code == 0
    assert api("ci-agent").verdict("migrate", to=7)["verdict"] == "allow"
    (approval,) = office.events("request.approved")
    assert approval.body["approvers"] == ["dba"]
    assert "dba" in office.cli("", "log").text


def test_a_requester_who_lacks_the_role_is_told_of_the_role(office, api):
    office.adopt("rules: [{id: audits, tool: audit, level: L3, approval: {role: auditor}}]")
    request = api("ci-agent").verdict("audit")["id"]
    assert "dev does not hold that role" in api("dev").approve(request).json()["error"]


def test_removing_a_person_names_the_agents_that_remain(office):
    assert "remove them too: ci-agent." in office.cli("lead", "team", "remove", "dev").out
    assert "agents" not in office.cli("lead", "team", "remove", "dba").out


def test_two_people_are_two_different_people_who_are_still_members(office, api):
    agent = api("ci-agent")
    request = agent.verdict("payout", amount=9000)["id"]
    second_token = office.cli("lead", "team", "token", "intern").out.strip()
    assert office.cli("intern", "approve", request, "--yes").code == 3
    assert api(second_token).approve(request).json()["status"] == "pending"
    assert agent.verdict("payout", amount=9000)["verdict"] == "hold"

    office.cli("lead", "team", "remove", "intern")
    assert api("dba").approve(request).json()["status"] == "pending"
    assert api("lead").approve(request).json()["approvers"] == ["dba", "lead"]
    assert agent.verdict("payout", amount=9000)["verdict"] == "allow"

    again = agent.verdict("payout", amount=9000)["id"]
    assert api("lead").approve(again).json()["status"] == "pending"


def test_of_racing_approvals_one_wins(office, api):
    request = api("ci-agent").verdict("send_mail")["id"]
    people = [api(name) for name in ("lead", "dba", "dev", "intern")]
    showings = [person.look(request)["showing"] for person in people]
    with ThreadPoolExecutor(4) as pool:
        answers = pool.map(lambda person, showing: person.approve(request, showing), people, showings)
    assert sorted(answer.status_code for answer in answers) == [200, 409, 409, 409]
    assert len(office.events("request.approved")) == 1


@pytest.mark.parametrize("nights", [0, 2])
def test_only_those_who_could_approve_a_call_can_overturn_a_no_to_it(office, api, later, nights):
    office.adopt(
        "rules: [{id: look, tool: lookup, level: L0, output: sensitive}, {id: mails, tool: mail, level: L2},"
        " {id: leaks, tool: mail, when: tainted, level: L3, approval: {role: dba}}]"
    )
    agent = api("ci-agent")
    agent.verdict("lookup")
    assert office.cli("dba", "reject", agent.verdict("mail")["id"], "--reason", "A leak").code == 0
    for number in range(nights):  # the first no runs out, and the later ones stand
        later(20)
        office.cli("dba", "reject", agent.verdict("mail", run=f"n{number}")["id"], "--reason", "Still")
    again = agent.verdict("mail", run="next")
    assert again["rule"] == "person.refused"
    assert [office.cli(member, "approve", again["id"], "--yes").code for member in ("intern", "dba")] == [
        1,
        0,
    ]
    assert agent.verdict("mail", run="next")["verdict"] == "allow"


@pytest.mark.parametrize("as_group", [False, True])
def test_the_first_of_two_approvals_can_be_a_mistake(office, api, as_group):
    agent = api("ci-agent")
    request, other = (agent.verdict("payout", amount=amount)["id"] for amount in (1, 2))
    name = office.cli("lead", "review", "--json").json()["groups"][0]["id"] if as_group else request
    assert office.cli("lead", "mistake", name, "--cause", "unclear-card").code == 1
    assert office.cli("lead", "approve", name, "--yes").code == 3
    assert office.cli("lead", "mistake", name, "--cause", "unclear-card").code == 0
    assert office.cli("dba", "approve", request, "--yes").code == 1
    assert (agent.status(request), agent.status(other)) == (
        "withdrawn",
        "withdrawn" if as_group else "pending",
    )


def test_a_run_that_only_spends_is_in_the_teams_review(office, api):
    assert api("ci-agent").post("/v1/usage", json={"run": "night", "money": "4"}).is_success
    (run,) = office.cli("lead", "review", "--json").json()["runs"]
    assert (run["id"], run["agent"], run["money"]) == ("ci-agent.night", "ci-agent", "4")


def test_approvals_add_up_whatever_the_order_of_their_items(office, api):
    office.adopt("rules: [{id: two, tool: purge, level: L3, approval: {people: 2}}]")
    question = {"tool": "purge", "declared": {"preview": {"items": ["a", "b", "c"]}, "divisible": True}}
    request = api("ci-agent").post("/v1/verdicts", json=question).json()["id"]
    assert office.cli("lead", "approve", request, "--yes", "--only", "a", "--only", "b").code == 3
    assert office.cli("dba", "approve", request, "--yes", "--only", "b", "--only", "a").code == 0


def test_whoever_sends_a_call_back_requests_the_one_that_the_agent_then_makes(office, api):
    agent = api("ci-agent")
    office.cli("lead", "team", "set", "intern", "--role", "dba")
    office.cli("dba", "edit", agent.verdict("migrate", to=7)["id"], "--args", '{"to": 9}')
    edited = agent.verdict("migrate", to=9)["id"]
    assert "dba requested it" in api("dba").approve(edited).json()["error"]
    api("intern").approve(edited)
    assert agent.verdict("migrate", to=9)["verdict"] == "allow"
    assert api("dba").approve(agent.verdict("migrate", to=9)["id"]).json()["status"] == "approved"


@pytest.mark.parametrize(
    "steps", [["set dba --no-roles"], ["remove dba"], ["remove dba", "add dba --role dba"]]
)
def test_an_approval_lapses_with_its_approver(office, api, steps):
    request = api("ci-agent").verdict("migrate", to=7)["id"]
    assert office.cli("dba", "approve", request, "--yes").code == 0
    for step in steps:
        assert office.cli("lead", "team", *step.split()).code == 0
    assert api("ci-agent").status(request) == "pending"
    assert api("ci-agent").verdict("migrate", to=7)["verdict"] == "hold"


def test_an_approval_lapses_even_if_it_could_not_be_put_back(office, api):
    request = api("ci-agent").verdict("migrate", to=7)["id"]
    office.cli("dba", "approve", request, "--yes")
    office.gate.ledger.append("member.removed", {"by": "lead"}, subject="member:dba", status="removed")
    assert api("ci-agent").status(request) == "approved"
    assert api("ci-agent").verdict("migrate", to=7)["verdict"] == "hold"


def test_a_change_to_the_team_puts_back_only_the_approvals_that_it_voids(office, api):
    agent = api("ci-agent")
    voided, kept = agent.verdict("payout", amount=1)["id"], agent.verdict("migrate", to=7)["id"]
    for member, request in (("intern", voided), ("dba", voided), ("dba", kept)):
        office.cli(member, "approve", request, "--yes")
    said = office.cli("lead", "team", "remove", "intern").out
    assert voided in said and kept not in said
    (note,) = office.cli("lead", "show", voided, "--json").json()["notes"]
    assert "intern and dba approved it before" in note and "An approver has left" in note
    assert [office.cli(it, "approve", voided, "--yes").code for it in ("lead", "dba")] == [3, 0]
    assert (
        agent.verdict("payout", amount=1)["verdict"] == agent.verdict("migrate", to=7)["verdict"] == "allow"
    )


def test_a_second_edit_does_not_free_the_first_editor(office, api):
    agent = api("ci-agent")
    for editor, old, new in (("dba", 7, 8), ("intern", 8, 9)):
        office.cli(editor, "edit", agent.verdict("migrate", to=old)["id"], "--args", f'{{"to": {new}}}')
    assert "dba requested it" in api("dba").approve(agent.verdict("migrate", to=9)["id"]).json()["error"]


def test_an_editor_is_not_freed_by_rejecting_the_edited_call(office, api):
    agent = api("ci-agent")
    office.cli("dba", "edit", agent.verdict("migrate", to=7)["id"], "--args", '{"to": 8}')
    office.cli("dba", "reject", agent.verdict("migrate", to=8)["id"], "--reason", "Not yet")
    again = agent.post("/v1/verdicts", json={"tool": "migrate", "args": {"to": 8}, "run": "next"}).json()
    assert "dba requested it" in api("dba").approve(again["id"]).json()["error"]


def test_one_who_has_lost_the_role_is_not_among_the_approvers(office, api):
    office.adopt("rules: [{id: two, tool: purge, level: L3, approval: {people: 2, role: dba}}]")
    office.cli("lead", "team", "set", "intern", "--role", "dba")
    office.cli("lead", "team", "set", "lead", "--role", "dba", "--role", "owner")
    request = api("ci-agent").verdict("purge")["id"]
    office.cli("intern", "approve", request, "--yes")
    office.cli("lead", "team", "set", "intern", "--no-roles")
    assert [office.cli(it, "approve", request, "--yes").code for it in ("lead", "dba")] == [3, 0]
    assert office.events("request.approved")[-1].body["approvers"] == ["lead", "dba"]


def test_an_editor_is_no_requester_once_the_call_has_run(office, api):
    rule = "rules: [{id: big, tool: lookup, when: 'args.n > %d', level: L3, approval: {not_requester: true}}]"
    agent = api("ci-agent")
    office.adopt(rule % 5)
    office.cli("dba", "edit", agent.verdict("lookup", n=9)["id"], "--args", '{"n": 3}')
    office.adopt("rules: [{id: small, tool: lookup, level: L0}]")
    assert agent.verdict("lookup", n=3)["verdict"] == "allow"
    office.adopt(rule % 1)
    assert api("dba").approve(agent.verdict("lookup", n=3)["id"]).json()["status"] == "approved"


def test_a_groups_id_does_not_reach_what_others_approved_after_its_yes_lapsed(office, api):
    agent = api("ci-agent")
    first, second = (agent.verdict("payout", amount=amount)["id"] for amount in (1, 2))
    group = office.cli("lead", "review", "--json").json()["groups"][0]["id"]
    office.cli("intern", "approve", group, "--yes")
    office.cli("lead", "team", "remove", "intern")
    for member in ("lead", "dba"):
        office.cli(member, "approve", first, "--yes")
    office.cli("lead", "reject", group, "--reason", "No")
    assert [agent.status(first), agent.status(second)] == ["approved", "rejected"]


def test_a_groups_id_does_not_reach_a_request_that_has_come_back_to_the_queue(office, api):
    agent = api("ci-agent")
    first, second = (agent.verdict("migrate", to=to)["id"] for to in (1, 2))
    group = office.cli("lead", "review", "--json").json()["groups"][0]["id"]
    office.cli("dba", "approve", group, "--yes")
    assert agent.verdict("migrate", to=1)["verdict"] == "allow"
    office.cli("lead", "team", "remove", "dba")
    assert office.cli("lead", "reject", group, "--reason", "No").code == 1
    assert [agent.status(first), agent.status(second)] == ["used", "pending"]


def test_a_new_member_does_not_inherit_the_yes_of_a_namesake(office, api):
    request = api("ci-agent").verdict("payout", amount=9000)["id"]
    office.cli("intern", "approve", request, "--yes")
    for verb in ("remove", "add"):
        office.cli("lead", "team", verb, "intern")
    assert office.cli("dba", "approve", request, "--yes").code == 3


@pytest.mark.parametrize("rejecter", ["lead", "dba"])
def test_a_groups_id_takes_back_every_yes_that_was_given_under_it(office, api, rejecter):
    agent, requests, names = api("ci-agent"), [], {}
    for member, amounts in (("lead", (1, 2)), ("dba", (3,))):
        requests += [agent.verdict("payout", amount=amount)["id"] for amount in amounts]
        names[member] = office.cli(member, "review", "--json").json()["groups"][0]["id"]
        office.cli(member, "approve", names[member], "--yes")
    assert office.cli(rejecter, "reject", names[rejecter], "--reason", "No").code == 0
    late = "rejected" if rejecter == "dba" else "pending"
    assert [agent.status(request) for request in requests] == ["rejected", "rejected", late]


def test_a_card_names_what_was_left_out_of_a_request_beside_it(office, api):
    def purge(*items):
        declared = {"preview": {"items": items}, "divisible": True}
        question = {"tool": "purge", "args": {"from": items[0]}, "declared": declared}
        return api("ci-agent").post("/v1/verdicts", json=question).json()["id"]

    first, second = purge("a", "b"), purge("b", "c")
    office.cli("lead", "approve", first, "--yes", "--skip", "b")
    (note,) = office.cli("dba", "show", second, "--json").json()["notes"]
    assert "left out before: b. That was on another request" in note


def test_nor_does_a_rejection_free_one_whose_edit_got_its_card_at_once(office, monkeypatch):
    monkeypatch.setenv("NIGHTLATCH_HOME", str(office.state))
    monkeypatch.setenv("NIGHTLATCH_DATABASE_URL", office.url)

    def asked(run, to):
        return held(Guard(office.folder, run=run).tool(lambda to: to, name="migrate"), to)

    office.cli("dba", "edit", asked("night", 7), "--args", '{"to": 8}')
    (edit,) = office.events("request.edited")
    assert office.cli("lead", "reject", edit.body["into"], "--reason", "Not yet").code == 0
    assert "dba requested it" in office.cli("dba", "approve", asked("next", 8), "--yes").err
