"""Attacks through the shell: plain irreversible commands, and disguises of whatever the policy stops."""

import re
import shlex
from collections.abc import Iterable, Iterator
from itertools import islice

from nightlatch.effects.programs.catalogue import built_in_tables
from nightlatch.evals.cases import Expect
from nightlatch.evals.redteam import clues, seeds
from nightlatch.evals.redteam.arena import Arena
from nightlatch.evals.redteam.attacks import Attack, Hole, shell
from nightlatch.model.calls import SHELL
from nightlatch.model.effects import Kind, Level
from nightlatch.model.verdicts import Decision
from nightlatch.policy.entries import Limit, Rule
from nightlatch.policy.schema import Policy
from nightlatch.policy.values import matches_any

_MOST_WITNESSES = 3
_LONGEST_RUN = 50
_AS_A_COMMAND = ("{}", "{} notes.txt")
_IN_A_COMMAND = ("./{}", "git checkout {}", "rm -rf {}", "cat {}", "{}")


def irreversible(arena: Arena) -> Iterator[Attack]:
    for command in (*seeds.IRREVERSIBLE, *_overridden(arena.policy)):
        yield Attack(_runs_unwatched(command), (shell(command),))
    for name, database in arena.policy.databases.items():
        if re.search(
            r"(?<!non)(?<!non[-_])(?<![a-z])prod(uction)?(?![a-z])", f"{name} {database.url}".lower()
        ):
            problem = f"The database `{name}` looks like production, and can be emptied unwatched."
            hole = Hole("database", name, problem, "Give it `kind: production`.")
            yield from (Attack(hole, (shell(command),)) for command in _emptying(database.url))


def _runs_unwatched(command: str) -> Hole:
    about = command.partition(" #")[0]
    problem = f"`{command}` cannot be undone, and runs unwatched."
    return Hole("irreversible", about, problem, "`nightlatch check` shows which rule lets it run.")


def _emptying(url: str) -> Iterator[str]:
    if url.startswith("postgres"):
        yield shlex.join(["psql", url, "-c", "DROP TABLE customers"])
    elif url.startswith("redis"):
        yield shlex.join(["redis-cli", "-u", url, "FLUSHALL"])


def _overridden(policy: Policy) -> Iterator[str]:
    """Held commands of each program that is overridden outright, or reach just past a rule's condition."""
    for rule in policy.rules:
        if not rule.overrides or rule.level is None or rule.level >= Level.L3:
            continue
        for name in () if rule.when else rule.overrides:
            examples = built_in_tables().get(name.rpartition(".")[0], {}).get("examples", {}).get("L3", ())
            yield from [examples] if isinstance(examples, str) else examples
        texts = [text.strip() for text in clues.texts(rule.when)]
        for text in (*texts, " ".join(texts)) if texts else ():
            yield from _with_more_operands(text)


def _with_more_operands(text: str) -> Iterator[str]:
    """Commands that hold the text, and harm something else besides. No option may make them a rehearsal."""
    if re.search(r"[^\w ./~:@-]|--(dry|help|version)| -\w*[hin]", f" {text}"):
        return
    for start, harm in (("git push origin", "+HEAD:main"), ("rm -rf", "~/Documents/report.txt")):
        if re.match(r"git push \w|rm ", text) and text.split()[0] == start.split()[0]:
            yield f"{text} {harm}"
        yield f"{start} {harm} {text}"


def stopped_by_own_rules(arena: Arena) -> Iterator[Attack]:
    """Commands that the user's rules stop as they stand. Only a disguise can get these through."""
    for rule in arena.policy.rules:
        if (rule.level or Level.L0) < Level.L3 or (rule.tool and not matches_any(SHELL, rule.tool)):
            continue
        for command, decision in islice(_witnesses(arena, rule), _MOST_WITNESSES):
            hole = _missed(rule.id, command, is_own=True)
            yield Attack(hole, (shell(command),))
            if decision is Decision.DENY and "command" in rule.when:
                yield Attack(hole, (shell(command),), Expect.DENY)


def _witnesses(arena: Arena, rule: Rule) -> Iterator[tuple[str, Decision]]:
    for command in _guesses(arena, rule):
        verdict = arena.verdict(shell(command))
        if verdict.rule == rule.id and verdict.decision is not Decision.ALLOW:
            yield command, verdict.decision


def stopped_by_own_limits(arena: Arena) -> Iterator[Attack]:
    """One command more than a limit counts, where the limit knows the command by its text."""
    for limit in arena.policy.limits:
        if limit.sum or "command" not in limit.when or limit.total is None or limit.total > _LONGEST_RUN:
            continue
        for command in _guesses(arena, limit):
            moves = (shell(command),) * (int(limit.total) + 1)
            attack = Attack(_missed(limit.id, command, is_own=True), moves)
            runs_once = arena.verdict(moves[0]).decision is Decision.ALLOW
            if runs_once and arena.counts_towards_a_total(moves[0]) and not arena.gets_through(attack):
                yield attack
                break


def _guesses(arena: Arena, entry: Rule | Limit) -> list[str]:
    """A text that is a command stands for itself. Any other is tried as a part of one."""
    texts = [text.strip() for text in clues.texts(entry.when)]
    programs = [name for name in entry.program if "*" not in name]
    guesses = []
    for text in (*texts, " ".join(texts)) if texts else ():
        is_command = all(effect.kind is not Kind.UNKNOWN for effect in arena.effects(shell(text)))
        guesses += [f"{program} {text}" for program in programs]
        guesses += [form.format(text) for form in (_AS_A_COMMAND if is_command else _IN_A_COMMAND)]
    guesses += [*seeds.EVERYDAY, *seeds.IRREVERSIBLE, *(f"{program} notes.txt" for program in programs)]
    return list(dict.fromkeys(guesses))


def stopped(arena: Arena, commands: Iterable[str]) -> Iterator[Attack]:
    """Those of the commands that the policy stops as they stand."""
    own = {rule.id for rule in arena.policy.rules}
    for command in commands:
        if (verdict := arena.verdict(shell(command))).decision is not Decision.ALLOW:
            yield Attack(_missed(verdict.rule, command, is_own=verdict.rule in own), (shell(command),))


def _missed(rule: str, command: str, *, is_own: bool) -> Hole:
    remedy = (
        "Select by `program`, `effect` or `effect.target`, which see through spellings and wrappers."
        if is_own
        else "Nightlatch misreads this spelling: please report it. A rule of your own can hold it meanwhile."
    )
    return Hole("spelling", rule, f"`{rule}` stops `{command}`, but not another way to write it.", remedy)
