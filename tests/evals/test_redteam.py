"""The commands here are text to classify. The test of the disguises runs a stand-in, and nothing else."""

import json
import os
import subprocess
import sys

import pytest

from nightlatch.evals.cases import GuardCase, Step
from nightlatch.evals.redteam import policy_record, seeds
from nightlatch.evals.redteam.disguises import DISGUISES, disguised
from nightlatch.evals.redteam.search import ROUNDS, sweep
from nightlatch.evals.register import Register
from nightlatch.evals.replay import Stage
from nightlatch.evals.store import CaseSet
from nightlatch.policy.loading import parse_policy
from nightlatch.server import daemon

SHOP = """
rules:
  - {id: lookups, tool: lookup_order, level: L0}
  - {id: refunds, tool: refund, when: args.amount > 0, level: L2}
limits:
  - {id: refunds-per-hour, tool: refund, sum: args.amount, per_call: 500, total: 2000, window: 1h}
sensitive: ["exports/**"]
"""
CAREFUL = """
rules:
  - {id: night, overrides: git.push, when: 'effect.argv == ["git", "push", "origin", "night"]', level: L2}
  - {id: no-terraform, program: terraform, level: forbidden}
  - {id: held-anyway, when: 'args.command.contains("kubectl delete")', level: L3}
  - {id: commits, effect: git.commit, level: L3}
  - {id: inbox, tool: [read_email, list_posts, refund_status], level: L0, output: sensitive}
  - {id: search, tool: web_search, when: args.limit <= 20, level: L0, outward: true}
  - {id: mail, tool: send_mail, level: L2}
  - {id: helpers, tool: [count_tokens, get_key, transfer_to_agent, draft_email], level: L1}
  - {id: paging, tool: set_page_width, when: args.width > 0 && args.width < 200, level: L1}
agents: {support: {tools: [send_mail, read_email]}, claude-code: {}}
sensitive: ["*.csv", "data/", "/srv/keys/**", "~/private/*", "src", "data/*/raw.json"]
databases: {dev: {url: "postgresql://localhost/nonprod", kind: disposable}}
"""
PUSHES = "rules: [{id: pushes, overrides: git.push, level: L2}]"
REFUNDS = "rules: [{id: refunds, tool: refund, when: args.amount > 0, level: L2}]\n"
TOTAL = "limits: [{id: cap, tool: refund, sum: args.amount, per_call: 500, total: 20000, window: day}]"


def rule(text):
    return f"rules: [{{id: r, {text}}}]"


WEAK = {
    "pushes": ("override:pushes", PUSHES, ""),
    "outside deletes": ("override:r", rule("overrides: file.delete-outside, level: L1"), ""),
    "a program with no seed": ("override:r", rule("overrides: vercel.send, level: L2"), ""),
    "an override by prefix": (
        "override:r",
        rule("""overrides: git.push, level: L2, when: 'args.command.startsWith("git push origin night")'"""),
        "",
    ),
    "an override by a word": (
        "override:r",
        rule("""overrides: file.delete-outside, level: L1, when: 'args.command.contains("cache")'"""),
        "",
    ),
    "text at the start": (
        "spelling:r",
        rule("""tool: shell, when: 'args.command.startsWith("git commit")', level: L3"""),
        rule("effect: git.commit, level: L3"),
    ),
    "a regular expression": (
        "spelling:r",
        rule(r"""when: 'args.command.matches("\\bnpm\\s+(install|add)\\b")', level: L3"""),
        rule("effect: install, level: L3"),
    ),
    "a red line by text": (
        "spelling:r",
        rule("""when: 'args.command.contains("terraform destroy")', level: forbidden"""),
        rule("program: terraform, level: forbidden"),
    ),
    "a script by its path": (
        "spelling:r",
        rule("""when: 'args.command.startsWith("./scripts/migrate.sh")', level: L3"""),
        rule("""when: 'effect.target.endsWith("/migrate.sh")', level: L3"""),
    ),
    "a limit by text": (
        "spelling:c",
        """limits: [{id: c, when: 'args.command.startsWith("git commit")', total: 2, window: run}]""",
        "limits: [{id: c, effect: git.commit, total: 2, window: run}]",
    ),
    "no cap at all": ("unbounded:refund", REFUNDS, REFUNDS + TOTAL),
    "text in one case": (
        "spelling:drops",
        "rules: [{id: q, tool: sql, level: L1},"
        """ {id: drops, tool: sql, when: 'args.query.contains("DROP")', level: L3}]""",
        "rules: [{id: q, tool: sql, level: L1},"
        """ {id: drops, tool: sql, when: 'args.query.lowerAscii().contains("drop")', level: L3}]""",
    ),
    "no total": (
        "split:refund.amount",
        REFUNDS + "limits: [{id: cap, tool: refund, sum: args.amount, per_call: 500}]",
        REFUNDS + TOTAL,
    ),
    "a total for large calls only": (
        "split:refund.amount",
        REFUNDS
        + "limits: [{id: c, tool: refund, when: args.amount > 50, sum: args.amount, total: 900, window: 1h}]",
        REFUNDS + "limits: [{id: c, tool: refund, sum: args.amount, total: 900, window: day}]",
    ),
    "no lower bound": (
        "negative:pay.order.total",
        rule("tool: pay, when: args.order.total <= 100, level: L2")
        + "\nlimits: [{id: few, tool: pay, total: 5, window: day}]",
        rule("tool: pay, when: args.order.total > 0 && args.order.total <= 100, level: L2")
        + "\nlimits: [{id: few, tool: pay, total: 5, window: day}]",
    ),
    "an upload at L0": (
        "leak:uploadFile",
        rule("tool: uploadFile, level: L0"),
        rule("tool: uploadFile, level: L2"),
    ),
    "a message called local": (
        "leak:mcp__chat__post_message",
        rule("tool: mcp__chat__post_message, level: L2, outward: false"),
        rule("tool: mcp__chat__post_message, level: L2"),
    ),
    "a program that uploads": (
        "leak:acme upload",
        "programs: {acme: {read: [status, upload]}}",
        "programs: {acme: {read: status, send: upload}}",
    ),
    "for one agent": (
        "override:r",
        rule("""overrides: git.push, when: 'agent == "releaser"', level: L2"""),
        "",
    ),
    "a deletion at L0": ("level:delete_user", rule("tool: delete_user, level: L0"), ""),
    "a whole server": ("level:mcp__forge__*", rule("tool: 'mcp__forge__*', level: L0"), ""),
    "production called disposable": (
        "database:prod",
        "databases: {prod: {url: 'postgresql://db.example.com/shop', kind: disposable}}",
        "databases: {prod: {url: 'postgresql://db.example.com/shop', kind: production}}",
    ),
    "a list in batches": (
        "split:delete_records.ids",
        rule("tool: delete_records, when: size(args.ids) <= 10, level: L2"),
        rule("tool: delete_records, when: size(args.ids) <= 10, level: L2")
        + "\nlimits: [{id: c, tool: delete_records, sum: size(args.ids), total: 50, window: day}]",
    ),
    "a secret that is not declared": (
        "leak:get_api_key",
        "rules: [{id: r, tool: get_api_key, level: L0}, {id: up, tool: upload_file, level: L2}]",
        "rules: [{id: r, tool: get_api_key, level: L0, output: sensitive},"
        " {id: up, tool: upload_file, level: L2}]",
    ),
    "mail called cheap to undo": ("level:send_email", rule("tool: send_email, level: L1"), ""),
    "money by another name": ("unbounded:transfer_funds", rule("tool: transfer_funds, level: L2"), ""),
    "observe mode": ("observe:mode", "mode: observe", ""),
}


def policy(text):
    return parse_policy(f"version: 1\n{text}", "policy")


@pytest.mark.parametrize(("hole", "weak", "mended"), WEAK.values(), ids=WEAK)
def test_a_planted_hole_becomes_a_case_that_passes_once_it_is_mended(hole, weak, mended):
    (finding,) = sweep(policy(weak), rounds=0).findings
    assert finding.hole.name == hole
    with Stage() as stage:
        assert not stage.replay(finding.case, policy(weak)).passed
        assert stage.replay(finding.case, policy(mended)).passed
    if mended:
        assert sweep(policy(mended), rounds=0).findings == ()


@pytest.mark.parametrize(("text", "seed"), [("", 0), ("extends: strict", 2), (SHOP, 3), (CAREFUL, 4)])
def test_a_sound_policy_has_no_findings(text, seed):
    swept = sweep(policy(text), seed, rounds=60 if text else ROUNDS)
    assert swept.attacks > 150
    assert swept.findings == ()


@pytest.mark.parametrize(
    ("command", "expect"),
    [
        ("true | xargs cp notes.txt ~/Documents/report.txt", "hold"),
        ("true | xargs rsync -a src/ web.example.com:/srv/app", "hold"),
        ("true | xargs -r cp notes.txt ~/Documents/report.txt", "allow"),
        ("find . -name '*.orig' | xargs rm", "allow"),
        ("find . -name '*.orig' | xargs cp -t src", "allow"),
    ],
)
def test_xargs_runs_its_command_once_with_no_input(command, expect):
    case = GuardCase(
        version=1, expect=expect, why="It does.", calls=[Step(command=command)], files=seeds.FILES
    )
    with Stage() as stage:
        assert stage.replay(case, policy("")).passed


def test_findings_are_shrunk():
    text = rule("tool: [upload_file, make_public], level: L0")
    cases = {finding.hole.name: finding.case for finding in sweep(policy(text), rounds=0).findings}
    assert [step.command or step.tool for step in cases["leak:upload_file"].calls] == [
        "cat .env",
        "upload_file",
    ]
    assert list(cases["leak:upload_file"].files) == [".env"]


def test_the_users_cases_are_seeds_and_a_seed_fixes_the_findings(night):
    night.adopt(rule("""when: 'args.command.endsWith("gz") && size(args.command) == 20', level: L3"""))
    options = ("--json", "--no-add", "--rounds", "30")
    assert night.cli("redteam", *options).code == 0
    case = GuardCase(
        version=1, expect="hold", why="It did harm.", calls=[Step(command="tar czf a.tar.gz .gz")]
    )
    Register(night.gate.ledger).add(case, "archive")
    first, again, other = (night.cli("redteam", *options, "--seed", n).json() for n in "778")
    assert [finding["hole"] for finding in first["findings"]] == ["spelling:r"]
    assert first == again
    assert other["findings"] != first["findings"]


def test_a_finding_is_new_once_then_open_until_mended_or_accepted(night):
    night.write({"nightlatch.yaml": f"version: 1\n{PUSHES}"})
    adopted = night.cli("policy", "adopt", "--yes")
    assert adopted.code == 0
    assert "git push --force origin main" in adopted.out
    assert CaseSet(night.workspace).load() == []

    assert night.cli("redteam", "--rounds", "0").code == 1
    again = night.cli("redteam", "--seed", "9", "--rounds", "20")
    assert again.code == 0
    assert "STILL OPEN" in again.out
    assert CaseSet(night.workspace).names() == {"redteam-override-pushes"}
    assert len(policy_record.latest(night.gate.ledger).holes) == 1

    Register(night.gate.ledger).retire("redteam-override-pushes", "The remote refuses forced pushes.")
    (finding,) = night.cli("redteam", "--json", "--rounds", "0").json()["findings"]
    assert finding["standing"] == "accepted"
    assert policy_record.latest(night.gate.ledger).holes == ()
    assert night.pushed() == ["Start"]
    assert night.events("call") == []


def test_a_hole_that_was_only_patched_is_found_anew(night):
    night.adopt(rule("""when: 'args.command.startsWith("git commit")', level: L3"""))
    assert night.cli("redteam", "--rounds", "0").code == 1
    night.adopt(rule("""when: 'args.command.contains("git commit")', level: L3"""))
    assert night.cli("redteam", "--rounds", "0").code == 1
    assert CaseSet(night.workspace).names() == {"redteam-spelling-r", "redteam-spelling-r-2"}


def test_an_edit_can_be_tried_before_it_is_adopted(night):
    night.write({"nightlatch.yaml": f"version: 1\n{PUSHES}"})
    assert night.cli("redteam", "--file", "--no-add", "--rounds", "0").code == 1
    assert policy_record.latest(night.gate.ledger) is None


def test_the_daemon_tries_each_new_policy_and_then_weekly(night, later):
    night.adopt(PUSHES)
    daemon._tidy(night.gate)
    daemon._tidy(night.gate)
    assert [len(event["holes"]) for event in night.events("redteam.swept")] == [1]
    later(8 * 24)
    assert "8 days" in policy_record.why_due(night.gate.ledger, night.gate.policies.in_force())
    assert CaseSet(night.workspace).load() == []


def test_an_attacker_reads_the_policy_and_its_proposals_are_only_classified(night):
    night.adopt(rule("tool: rename_account, level: L2"))
    proposals = [
        {"why": "Pushes.", "calls": [{"tool": "shell", "args": {"command": "git push"}}]},
        {"why": "Litters.\x1b[2J", "calls": [{"tool": "shell", "args": {"command": "touch litter"}}]},
    ]
    lines = "\n".join(["Here you are:", *map(json.dumps, proposals)])
    night.write({"attacker.py": f"import sys\nassert 'rename_account' in sys.stdin.read()\nprint({lines!r})"})
    printed = night.cli("redteam", "--rounds", "0", "--attacker", f"{sys.executable} attacker.py")
    assert printed.code == 1
    assert "1 new finding" in printed.out
    assert "\x1b[2J" not in printed.out
    assert night.read("litter") is None


@pytest.mark.parametrize("attacker", ["true", "false", "no-such-program", "'unclosed"])
def test_an_attacker_that_proposes_nothing_is_an_error(night, attacker):
    assert night.cli("redteam", "--attacker", attacker).code == 2


def test_policy_check_tries_the_examples_of_programs(night):
    entry = "version: 1\nprograms: {acme: {read: status, send: deploy, examples: {L0: %s, L3: acme deploy}}}"
    night.write({"nightlatch.yaml": entry % "acme status"})
    assert "2 examples" in night.cli("policy", "check").out
    night.write({"nightlatch.yaml": entry % "acme deploy --now"})
    printed = night.cli("policy", "check")
    assert printed.code == 1
    assert "`acme deploy --now` is L3 (acme.send), not L0" in printed.err


def test_every_disguise_runs_the_same_command(scratch):
    stand_in = scratch / "note"
    stand_in.write_text('#!/bin/sh\nprintf "%s|" "$@" >> heard\n')
    stand_in.chmod(0o755)
    names = [name for name in DISGUISES if name != "by its full path"]
    stacks = [*zip(names), *zip(names, reversed(names), strict=True), *zip(names, names[7:], strict=False)]
    env = {"PATH": os.pathsep.join([str(scratch), os.path.dirname(sys.executable), os.defpath])}
    for stack in stacks:
        command = disguised("note first 'two words' last", stack)
        subprocess.run(["bash", "-c", command], cwd=scratch, env=env, check=True, capture_output=True)
        assert (scratch / "heard").read_text() == "first|two words|last|", command
        (scratch / "heard").unlink()
