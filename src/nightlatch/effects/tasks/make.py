"""make: the recipes of each goal and of all that it needs."""

import os

from nightlatch.effects.inspection import UNKNOWN
from nightlatch.effects.invocation import Invocation
from nightlatch.effects.options import Options
from nightlatch.effects.tasks.files import run_without_file
from nightlatch.effects.tasks.makefile import Makefile, Rule, stem_of
from nightlatch.effects.text import NUMBER

_SPEC = "C= f= I= o= W= E= j? l? directory= file= makefile= eval= dry-run just-print"
_NAMES = ("GNUmakefile", "makefile", "Makefile")


def make(run: Invocation) -> None:
    options = Options(run.args, _SPEC)
    if options.has("h", "v", "help", "version"):
        return
    run = run.child(run.argv, cwd=os.path.join("", *options.values("C", "directory")))
    settings = dict(it.partition("=")[::2] for it in options.operands if "=" in it)
    makefile = Makefile(run, settings)
    run.env = {**run.env, **settings} if settings else run.env
    usual = [name for name in _NAMES if run.disk.exists(os.path.join(run.cwd, name))]
    paths = options.values("f", "file", "makefile") or usual[:1]
    if options.has("E", "eval") or any(
        UNKNOWN in it.partition("=")[0].replace(NUMBER, "") for it in options.operands
    ):
        run.note("shell.unresolved", "gives make a goal or rule that is not known until it runs")
    if not paths:
        run_without_file(run)
    for path in paths:
        makefile.load(path)
    default = makefile.expand("$(.DEFAULT_GOAL)").split() or [
        it for it in makefile.rules if it[0] != "." and "%" not in it
    ]
    goals = [it for it in options.operands if "=" not in it and not it.isdigit() and it != NUMBER] or default[
        :1
    ]
    _build(run, makefile, goals, dry=options.has("n", "q", "dry-run", "just-print", "recon", "question"))


def _build(run: Invocation, makefile: Makefile, goals: list[str], *, dry: bool) -> None:
    patterns = [name for name in makefile.rules if "%" in name]
    waiting, seen = goals[::-1], set()
    while waiting:
        target = waiting.pop()
        if target in seen:
            continue
        seen.add(target)
        run.survey.spend(1 + len(patterns) // 8)
        for rule, stem in _rules_for(makefile, patterns, target):
            needs = [name.replace("%", stem) for name in rule.prerequisites]
            waiting += [name for name in needs if not stem or name in makefile.rules]
            automatic = {
                "@": target,
                "*": stem,
                "<": "".join(needs[:1]),
                "^": " ".join(needs),
                "?": " ".join(needs),
            }
            makefile.variables.update(
                automatic | {"@D": os.path.dirname(target) or ".", "@F": os.path.basename(target)}
            )
            _recipe(run, makefile, rule, dry=dry)


def _rules_for(makefile: Makefile, patterns: list[str], target: str) -> list[tuple[Rule, str]]:
    own = [(makefile.rules[target], "")] if target in makefile.rules else []
    if own and own[0][0].recipe:
        return own
    return own + [
        (makefile.rules[pattern], stem) for pattern in patterns if (stem := stem_of(target, pattern))
    ]


def _recipe(run: Invocation, makefile: Makefile, rule: Rule, *, dry: bool) -> None:
    # Even a dry run carries out the lines that start with a plus.
    lines = [line for line in rule.recipe if not dry or line.lstrip("@- \t").startswith("+")]
    commands = ["\n".join(it.lstrip("@-+ \t") for it in makefile.expand(line).split("\n")) for line in lines]
    for command in ["\n".join(commands)] if ".ONESHELL" in makefile.rules else commands:
        run.script(command)
