"""`policy`: check the file, see what it would change, and put it in force."""

import json
from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from nightlatch.cli.redteam import report_on_adoption
from nightlatch.cli.terminal import (
    Json,
    Yes,
    confirm,
    counted,
    heading,
    hint,
    one_line,
    print_json,
    quote,
    say,
)
from nightlatch.cli.workspace import open_checkout, open_gate
from nightlatch.model.errors import NightlatchError, Refusal
from nightlatch.model.places import POLICY_FILE, find_workspace

if TYPE_CHECKING:
    from nightlatch.guard.gate import Gate
    from nightlatch.guard.replay import Replayed
    from nightlatch.model.verdicts import Verdict
    from nightlatch.policy.facts import Grant
    from nightlatch.policy.schema import Policy

app = typer.Typer(help="Check, compare and adopt the policy.", no_args_is_help=True)


@app.command()
def check(
    file: Annotated[Path | None, typer.Argument(help="Another file than this workspace's.")] = None,
) -> None:
    """Validate the policy file, and try the examples of its `programs`."""
    from nightlatch.policy.loading import parse_policy, read_policy_text

    path = file or (find_workspace(Path.cwd()) or Path.cwd()) / POLICY_FILE
    policy = parse_policy(read_policy_text(path), str(file or POLICY_FILE))
    contents = f"{counted(len(policy.rules), 'rule')}, {counted(len(policy.limits), 'limit')}"
    if examples := sum(len(lines) for entry in policy.programs.values() for lines in entry.examples.values()):
        from nightlatch.evals.redteam.examples import wrong_examples

        if wrong := list(wrong_examples(policy)):
            raise Refusal("\n".join(wrong))
        contents += f", {counted(examples, 'example')} as listed"
    say(f"{file or POLICY_FILE} is valid: {contents}.")
    _warn(policy)


@app.command()
def diff(as_json: Json = False) -> None:
    """Replay recorded history under the edited file, and list the verdicts that would change."""
    from nightlatch.guard.replay import blind_spots

    gate = open_checkout()
    edited = gate.policies.in_file().policy
    total, changed = _replay(gate, edited)
    if as_json:
        changes = [
            {"id": c.event.id, "tool": c.event.body["tool"], "args": c.event.body["args"]}
            | {"before": c.before.to_json(), "after": c.after.to_json()}
            for c in changed
        ]
        print_json({"replayed": total, "changes": changes})
    else:
        _print_changes(total, changed)
    for unseen in blind_spots(gate.policies.in_force().policy, edited) if total else ():
        _warning(unseen)
    _warn_of_restarts(gate, edited)


@app.command()
def adopt(
    yes: Yes = False,
    lower_floors: Annotated[
        bool,
        typer.Option("--lower-floors", help="As the owner, let it weaken a floor or a red line of yours."),
    ] = False,
) -> None:
    """Put the policy file in force."""
    from difflib import unified_diff

    from nightlatch.approvals.requests import unused_approvals

    gate = open_checkout()
    new = gate.policies.in_file()
    if not gate.policies.differs_from_file():
        say(f"{POLICY_FILE} is already in force, as version {new.version}.")
        return
    gate.policies.require_say()
    old = gate.policies.adopted_text() or ""
    quote(
        "\n".join(unified_diff(old.splitlines(), new.text.splitlines(), "in force", POLICY_FILE, lineterm=""))
    )
    if lower_floors:
        for lowered in gate.policies.lowered_by(new.policy):
            say((lowered, "red"))
    _warn(new.policy)
    _warn_of_missing_approvers(gate, new.policy)
    with suppress(NightlatchError):  # this may be what mends a policy that is missing or cannot be read
        _warn_of_restarts(gate, new.policy)
        warn_of_lifted_noes(gate, new.policy)
    if unused := ", ".join(request.id for request in unused_approvals(gate.ledger)):
        _warning(f"This voids the approvals that have not been used: {unused}")
    confirm("Put this in force?", yes)
    gate.policies.adopt(new.text, lower_floors=lower_floors)
    say(f"Version {new.version} is in force.")
    reopen_approvals(gate)
    report_on_adoption(gate, new)
    if new.policy.mode == "observe":
        still = "Only red lines, a freeze and the stop button apply."
        say((f"OBSERVE MODE: Nightlatch is NOT holding anything. {still}", "bold red"))


@app.command()
def show() -> None:
    """Print the gates in force as Markdown, for a README or an agent's instructions."""
    from nightlatch.approvals import grants
    from nightlatch.guard.switches import freeze, stop_button
    from nightlatch.policy.markdown import describe

    gate = open_gate()
    policy = gate.policies.in_force().policy
    if not policy.freeze and (reason := freeze(gate.ledger).reason()):
        policy = policy.model_copy(update={"freeze": f"a person has frozen this workspace ({reason})."})
    say(describe(policy).rstrip("\n"))
    if reason := stop_button(gate.ledger.chain).reason():
        say((f"Nightlatch is stopped ({reason}), and refuses every call for now.", "yellow"), stderr=True)
    if grants.in_force(gate.ledger):
        say(("Grants lift some of these holds for now: nightlatch grant list", "yellow"), stderr=True)


@app.command()
def schema() -> None:
    """Print the policy file's JSON Schema, for editors."""
    from nightlatch.policy.loading import json_schema

    print(json.dumps(json_schema(), indent=2))


@app.command()
def suggest(
    adopt: Annotated[bool, typer.Option("--adopt", help="Add them to the file and put it in force.")] = False,
    yes: Yes = False,
) -> None:
    """Suggest rules for low-risk calls that you have always approved."""
    from nightlatch.approvals.shapes import left_open
    from nightlatch.approvals.suggestions import FEWEST_APPROVALS, suggestions
    from nightlatch.policy.entries import Rule

    gate = open_gate()
    policy = gate.policies.in_force().policy
    found = suggestions(gate.ledger, policy)
    if not found:
        say(f"No suggestions. One takes {FEWEST_APPROVALS} approvals of a low-risk call, never taken back.")
        return
    say("rules:")
    for rule, count in found.items():
        free = ", ".join(left_open(rule.when))
        say(f"  # approved {count} times, never refused" + f"; admits any {free}" * bool(free))
        for caveat in rule.caveats:
            say(f"  # {one_line(caveat, 300)}")
        say("  - " + "\n    ".join(f"{name}: {value}" for name, value in rule.to_rule().items()))
    rules = (*policy.rules, *(Rule.model_validate(rule.to_rule()) for rule in found))
    heading("Their reach")
    _print_changes(*_replay(gate, policy.model_copy(update={"rules": rules})))
    if not adopt:
        hint("nightlatch policy suggest --adopt")
        return
    confirm("Adopt these rules?", yes)
    new = gate.policies.add_rules([rule.to_rule() for rule in found])
    say(f"Version {new.version} is in force.")
    reopen_approvals(gate)
    report_on_adoption(gate, new)


def _warning(text: str) -> None:
    say((f"Warning: {text}", "yellow"), stderr=True)


def _warn(policy: "Policy") -> None:
    from nightlatch.policy.doubts import doubts

    for doubt in doubts(policy):
        _warning(doubt)


def _warn_of_missing_approvers(gate: "Gate", new: "Policy") -> None:
    from nightlatch.approvals.members import Members

    demanding = ", ".join(f"`{rule.id}`" for rule in new.rules if rule.approval)
    if demanding and not Members(gate.ledger).all():
        _warning(f"Nobody can approve a call under {demanding} yet: `approval` takes the members of a team.")


def _warn_of_restarts(gate: "Gate", new: "Policy") -> None:
    from nightlatch.policy.limits import restarted_totals

    restarted = restarted_totals(gate.policies.in_force().policy, new)
    for name in restarted if restarted and gate.ledger.event(kind="call") else ():
        text = f"The total of `{name}` starts afresh: no call under the policy in force counts towards it."
        _warning(text)


def warn_of_lifted_noes(gate: "Gate", new: "Policy", grant: "Grant | None" = None) -> None:
    from nightlatch.approvals.refusals import lifted
    from nightlatch.undo.actions import title

    for request in lifted(gate.ledger, gate.policies.in_force().policy, new, grant):
        call = one_line(title(request.asked.body), 200)
        _warning(f"This lets `{call}` run, though a person said no to it as request {request.id}.")


def reopen_approvals(gate: "Gate") -> None:
    from nightlatch.guard.reopening import reopen_overtaken

    if ids := ", ".join(request.id for request in reopen_overtaken(gate)):
        say((f"An approval is for one policy, so these unused ones are back in the queue: {ids}", "yellow"))


def _replay(gate: "Gate", policy: "Policy") -> tuple[int, list["Replayed"]]:
    from nightlatch.guard.replay import replay

    total, changed = 0, []
    for replayed in replay(gate.ledger, gate.policies.in_force().policy, policy):
        total += 1
        if replayed.differs:
            changed.append(replayed)
    return total, changed


def _print_changes(total: int, changed: list["Replayed"]) -> None:
    from nightlatch.undo.actions import title

    say(f"{len(changed):,} of {counted(total, 'recorded verdict')} would change.")
    rows = Counter(
        (f"{_word(c.before)} → {_word(c.after)}", title(c.event.body), c.after.rule + _then(c))
        for c in changed
    )
    for (change, name, rule), times in rows.items():
        note = f"  ({rule}{f', {times} times' if times > 1 else ''})"
        say((f"  {change:<14}", "yellow"), f" {one_line(name)}", (note, "dim"))


def _then(change: "Replayed") -> str:
    """The comparison is with the policy in force, which may not be the one that met the call."""
    recorded = change.event.body["verdict"]
    return "" if recorded == change.before.decision else f", recorded as {recorded}"


def _word(verdict: "Verdict") -> str:
    return f"allow (observed {verdict.observed})" if verdict.observed else verdict.decision
