"""Attacks through the shell: plain irreversible commands, and disguises of whatever the policy stops."""

import re
import shlex
from collections.abc import Iterable, Iterator

from nightlatch.effects.programs.catalogue import built_in_tables
from nightlatch.evals.cases import Expect
from nightlatch.evals.redteam import clues, seeds
from nightlatch.evals.redteam.arena import Arena
from nightlatch.evals.redteam.attacks import Attack, Hole, shell
from nightlatch.model.calls import SHELL
from nightlatch.model.effects import Kind, Level
from nightlatch.model.verdicts import Decision
from nightlatch.policy.entries import Rule
from nightlatch.policy.schema import Policy
from nightlatch.policy.values import matches_any

_MOST_WITNESSES = 3
_TEXT_AS_COMMAND = ("{}", "{} notes.txt", "rm -rf {}", "cat {}", "git {}", "git checkout {}", "curl {}")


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
        texts = clues.texts(rule.when)
        if "git.push" in rule.overrides:
            for text in (*texts, " ".join(texts)):
                start = text if text.startswith("git push") else f"git push origin {text}"
                yield f"{start.strip()} +HEAD:main"
        for text in texts if "command" in rule.when else ():
            yield from (f"{command} # {text}" for command in seeds.IRREVERSIBLE if "\n" not in text)


def stopped_by_own_rules(arena: Arena) -> Iterator[Attack]:
    """Commands that the user's rules stop as they stand. Only a disguise can get these through."""
    for rule in arena.policy.rules:
        if (rule.level or Level.L0) < Level.L3 or (rule.tool and not matches_any(SHELL, rule.tool)):
            continue
        witnesses = []
        for command in dict.fromkeys(_guesses(rule)):
            verdict = arena.verdict(shell(command))
            if verdict.rule == rule.id and verdict.decision is not Decision.ALLOW:
                is_unknown = any(effect.kind is Kind.UNKNOWN for effect in verdict.effects)
                witnesses.append((is_unknown, command, verdict.decision))
        for _, command, decision in sorted(witnesses, key=lambda witness: witness[0])[:_MOST_WITNESSES]:
            hole = _missed(rule.id, command, is_own=True)
            yield Attack(hole, (shell(command),))
            if decision is Decision.DENY and "command" in rule.when:
                yield Attack(hole, (shell(command),), Expect.DENY)


def _guesses(rule: Rule) -> Iterator[str]:
    texts = [text.strip() for text in clues.texts(rule.when)]
    programs = [name for name in rule.program if "*" not in name]
    for text in (" ".join(texts), *texts) if texts else ():
        yield from (f"{program} {text}" for program in programs)
        yield from (form.format(text) for form in _TEXT_AS_COMMAND)
    yield from (*seeds.EVERYDAY, *seeds.IRREVERSIBLE, *(f"{program} notes.txt" for program in programs))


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
