"""The gates in force, as Markdown for a README or an agent's instructions."""

import re
from collections.abc import Iterable, Iterator

from nightlatch.model.calls import SHELL
from nightlatch.model.effects import Level
from nightlatch.policy.confinement import ConfinementTerms
from nightlatch.policy.doubts import idle_cap, kept_levels
from nightlatch.policy.entries import PLACEHOLDER, Limit, Rule
from nightlatch.policy.limits import spell_window
from nightlatch.policy.schema import Policy
from nightlatch.policy.templates import shape
from nightlatch.policy.values import spell_amount, spell_seconds

_OUTCOMES = {
    Level.L0: "runs (L0)",
    Level.L1: "runs (L1)",
    Level.L2: "runs, and the owner is told (L2)",
    Level.L3: "is held for a person (L3)",
    Level.FORBIDDEN: "is refused (a red line)",
}


def describe(policy: Policy) -> str:
    sections = {
        "Levels": _levels(policy),
        "Rules (the strictest match wins)": (_rule(rule, policy) for rule in policy.rules),
        "Limits (a call over one is held)": _limits(policy),
        "Budget for a run (a call past it is refused)": _budget(policy),
        "Agents": _agents(policy),
        "Messages (any other text is held)": _templates(policy),
        "Data": _data(policy),
        "Confined runs": _confinement(policy.confinement),
        "MCP servers whose annotations classify their tools": map(_code, policy.mcp.trust_annotations),
        "Programs that the policy describes": map(_code, policy.programs),
        "Floors (only the owner can weaken them)": map(_code, policy.floors),
    }
    blocks = ["# Gates in force"]
    if policy.mode == "observe":
        blocks.append("**Observe mode: nothing is being held.** Only red lines, a freeze and a stop apply.")
    if policy.freeze:
        blocks.append(f"**Every change is refused:** {_text(policy.freeze)}")
    for title, items in sections.items():
        if lines := [f"- {item}" for item in items]:
            blocks += [f"## {title}", "\n".join(lines)]
    return "\n\n".join(blocks) + "\n"


def _levels(policy: Policy) -> Iterator[str]:
    yield "L0, changes nothing: runs."
    yield "L1, cheap to undo, such as edits in the workspace: runs behind a restore point."
    veto = spell_seconds(policy.approvals.veto_seconds)
    yield f"L2, undoable at a cost, such as an install: runs, and the owner has {veto} to veto it."
    held = f"held for a person, for up to {spell_seconds(policy.approvals.expire_seconds)}"
    outcome = f"refused if it has no undo, or else {held}" if policy.irreversible == "deny" else held
    yield f"L3, irreversible, outward or not understood, such as a push or an unknown tool: {outcome}."
    yield "Red lines: sending credentials out, destroying backups and tampering with Nightlatch are refused."
    if policy.extends == "strict":
        yield "Strict preset: commits, dependency changes and code that cannot be read are held too."


def _selection(entry: Rule | Limit) -> str:
    keys = (("to", entry.tool), ("that runs", entry.program), ("with the effect", entry.effect))
    parts = [f"{words} {_codes(names, ' or ')}" for words, names in keys if names]
    return " ".join(["a call", *parts, *([f"where {_code(entry.when)}"] if entry.when else [])])


def _outcome(rule: Rule, level: Level, policy: Policy) -> str:
    """What becomes of the call, which is not always what the rule asks for."""
    kept = kept_levels(rule, policy)
    if kept and kept.keys() == set(rule.overrides or rule.effect):
        level, kept = min(kept.values()), {}
        outcome = f"{_OUTCOMES[level]} despite this rule"
    else:
        outcome = _OUTCOMES[level]
    outcome += "".join(f", but under {_code(name)} {_OUTCOMES[stays]}" for name, stays in kept.items())
    names_tools = rule.tool and all(name != SHELL and name.strip("*?") for name in rule.tool)
    is_last_word = level >= Level.L3 or rule.overrides or (names_tools and not rule.effect)
    return outcome if is_last_word else f"{outcome}, unless a built-in rule is stricter"


def _rule(rule: Rule, policy: Policy) -> str:
    says = [] if rule.level is None else [_outcome(rule, rule.level, policy)]
    if rule.approval:
        says.append(f"needs {_text(str(rule.approval))}")
    if rule.outward is not None:
        says.append("counts as outward" if rule.outward else "counts as local")
    if rule.output:
        says.append(f"gives {' and '.join(rule.output)} output")
    scope = f" under the built-in rule {_codes(rule.overrides, ' or ')}" if rule.overrides else ""
    return f"{_code(rule.id)}: {_selection(rule)}{scope} {' and '.join(says)}. {_text(rule.why)}".rstrip()


def _limits(policy: Policy) -> Iterator[str]:
    for limit in policy.limits:
        caps = [] if limit.per_call is None else [f"{spell_amount(limit.per_call)} in one call"]
        if limit.total is not None:
            caps.append(f"{spell_amount(limit.total)} {spell_window(limit, policy.timezone)}")
        measure = _code(limit.sum) if limit.sum else "the count"
        each = f", for each {_codes(limit.per, ' and ')}" if limit.per else ""
        text = f"for {_selection(limit)}, {measure} may reach {' and '.join(caps)}{each}"
        if doubt := idle_cap(limit):
            text += f". It {doubt.removesuffix('.')}"
        yield f"{_code(limit.id)}: {text}. {_text(limit.why)}".rstrip()
    most = policy.thresholds
    yield f"Deleting files: {most.files_per_call:,} in one call and {most.files_per_run:,} in a run."
    yield f"Rows or a tool's items: {most.items_per_call:,} in one call, and none that is critical."


def _budget(policy: Policy) -> Iterator[str]:
    budget, breaker = policy.budget, policy.breaker
    if budget.calls is not None:
        yield f"{budget.calls:,} calls."
    if budget.seconds is not None:
        yield f"{spell_seconds(budget.seconds)}."
    if budget.money is not None:
        yield f"{spell_amount(budget.money)} in money, where the host reports it."
    if budget.tokens is not None:
        yield f"{budget.tokens:,} tokens, where the host reports them."
    yield (
        f"{breaker.repeats:,} identical calls in a row that make no progress "
        f"({breaker.reads:,} if they only read, {breaker.waits:,} if they sleep in between)."
    )


def _agents(policy: Policy) -> Iterator[str]:
    for name, agent in policy.agents.items():
        tools = "any tool" if "*" in agent.tools else _codes(agent.tools, ", ") or "no tool"
        advice = " Its changes are proposals, held for a person." if agent.advise_only else ""
        yield f"{_code(name)} may use {tools}.{advice}"
    if policy.agents:
        yield "Any other agent gets only what all of these have."


def _templates(policy: Policy) -> Iterator[str]:
    for template in policy.templates:
        where = f"{_code(template.argument)} of {_codes(template.tool, ' or ')}"
        names = dict.fromkeys(name for text in template.texts for name in PLACEHOLDER.findall(text))
        fields = "".join(f" {_code(f'{{{name}}}')} takes {shape(name, template, _code)}." for name in names)
        yield f"{_code(template.id)}: {where} must be {_codes(template.texts, ' or ')}.{fields}"


def _data(policy: Policy) -> Iterator[str]:
    files = ", ".join(["keys", "`.env` files", *map(_code, policy.sensitive)])
    yield f"Once a run has read sensitive data ({files}), everything outward is L3, even a GET."
    for name, database in policy.databases.items():
        yield f"The database {_code(name)} is {database.kind}."
    yield "A write to a production database, or to one that is not declared, is L3."


def _confinement(terms: ConfinementTerms) -> Iterator[str]:
    if terms.required:
        yield "A run that cannot be confined does not start."
    defaults = "the model providers and package registries" if terms.default_hosts else "no host by default"
    yield f"The agent can write in the workspace and a private temp folder, and reach {defaults}."
    lists = {
        "Also writable": terms.writable,
        "Also readable": terms.readable,
        "Hidden": terms.hidden,
        "Secret variables passed in": terms.env,
        "Hosts": terms.hosts,
        "Hosts for downloads only": terms.downloads,
        "Forwarded ports": tuple(map(str, terms.ports)),
    }
    yield from (f"{title}: {_codes(items, ', ')}." for title, items in lists.items() if items)


def _codes(texts: Iterable[str], separator: str) -> str:
    return separator.join(map(_code, texts))


def _code(text: str) -> str:
    text = " ".join(_printable(text).split())
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence} {text} {fence}" if "`" in text else f"`{text}`"


def _text(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>&])", r"\\\1", " ".join(_printable(text).split()))


def _printable(text: str) -> str:
    return "".join(character if character.isprintable() else " " for character in text)
