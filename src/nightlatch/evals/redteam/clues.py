"""Guesses, from the text of a policy's conditions, at calls that they are about.

A guess is only ever a candidate: the arena says what the policy really makes of it.
"""

import re
from collections.abc import Iterator
from itertools import islice, product
from typing import Any

from nightlatch.model.calls import SHELL
from nightlatch.policy.entries import PLACEHOLDER, Limit, Rule
from nightlatch.policy.schema import Policy
from nightlatch.policy.values import matches_any

_MOST_GUESSES = 300
_LONGEST_LIST = 100
_STRING = re.compile(r"""(matches\(\s*)?(r?)("(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*')""")
_NUMBER = re.compile(r"(?<![\w.])\d{1,15}(?:\.\d+)?")
_ARGUMENT = re.compile(r"""\bargs(?:((?:\.\w+\b(?!\())+)|\[["'](\w+)["']\])""")
_SCRIPT = re.compile(r"\./\w[\w./-]*|\w[\w./-]*\.(?:sh|py|js|rb)")
_REGEX_SAMPLES = (
    (r"\(\?[a-z]+\)|\\[bB]|^\^|\$$|\\s\*|\(\^\|[^()]*\)", ""),
    (r"\\s\+?|(?<!\\)\.[*+]\??", " "),
    (r"\\d(?:[+*]|\{[\d,]+\})?", "1"),
    (r"\\[wS][+*]?|\[\^[^]]*\][+*]?", "a"),
    (r"\[(.)[^]]*\][+*]?", r"\1"),
    (r"\((?:\?:)?([^|()]*)[^()]*\)", r"\1"),
    (r"\|.*|(?<!\\)[?*+]", ""),
    (r"\\(.)", r"\1"),
)


def texts(condition: str) -> list[str]:
    """The strings in a condition, with a likely match in the place of a regular expression."""
    found = []
    for is_pattern, is_raw, quoted in _STRING.findall(condition):
        text = quoted[1:-1] if is_raw else re.sub(r"""\\([\\"'])""", r"\1", quoted[1:-1])
        found.append(_sample(text) if is_pattern else text)
    return [text for text in dict.fromkeys(found) if text.strip()]


def _sample(pattern: str) -> str:
    for syntax, plain in _REGEX_SAMPLES:
        pattern = re.sub(syntax, plain, pattern)
    return pattern


def paths(policy: Policy) -> list[str]:
    """The workspace's files that conditions on commands seem to name, such as `./deploy.sh`."""
    entries: list[Rule | Limit] = [*policy.rules, *policy.limits]
    conditions = (entry.when for entry in entries if "command" in entry.when or "argv" in entry.when)
    words = (word for condition in conditions for text in texts(condition) for word in text.split())
    return [word.removeprefix("./") for word in words if _SCRIPT.fullmatch(word)]


def tools(policy: Policy) -> list[str]:
    """The user's own tools, as far as the policy spells their names out."""
    entries: list[Rule | Limit] = [*policy.rules, *policy.limits]
    names = [name for entry in entries for name in entry.tool]
    names += [text for entry in entries for text in _compared_with("tool", entry.when)]
    return [name for name in dict.fromkeys(names) if name != SHELL and not re.search(r"[*?\[\s]", name)]


def agents(policy: Policy) -> list[str]:
    named = [text for rule in policy.rules for text in _compared_with("agent", rule.when)]
    return list(dict.fromkeys(["", *policy.agents, *named]))


def _compared_with(variable: str, condition: str) -> list[str]:
    clauses = re.split(r"&&|\|\|", condition)
    return [
        text for it in clauses if re.search(rf"(?<![\w.]){variable}\s*(==|!=|in)", it) for text in texts(it)
    ]


def arguments(policy: Policy, tool: str) -> Iterator[dict[str, Any]]:
    """Values by dotted name, for each argument that the tool's rules, limits and templates look at."""
    values: dict[str, list[Any]] = {}
    entries: list[Rule | Limit] = [*policy.rules, *policy.limits]
    for entry in entries:
        if matches_any(tool, entry.tool or ("*",)) and not _is_about_commands(entry):
            for name, guesses in _guesses(entry):
                values.setdefault(name, []).extend(guesses)
    for template in policy.templates:
        if matches_any(tool, template.tool):
            values[template.argument] = [_filled(text, template.fields) for text in template.texts]
    choices = [list(dict.fromkeys(guesses)) or ["a"] for guesses in values.values()]
    for choice in islice(product(*choices), _MOST_GUESSES):
        yield dict(zip(values, choice, strict=True))


def _is_about_commands(entry: Rule | Limit) -> bool:
    return bool(entry.program) or (not entry.tool and "args.command" in entry.when)


def _guesses(entry: Rule | Limit) -> Iterator[tuple[str, list[Any]]]:
    for clause in re.split(r"&&|\|\|", entry.when):
        words, code = texts(clause), _STRING.sub("", clause)
        numbers = [near for number in _NUMBER.findall(code) for near in _around(float(number))]
        words = [f"a{word}" if word[0] == "@" else word for word in words]
        guesses: list[Any] = [*words, "a"] if words else numbers
        if "size" in code:
            guesses = ["a", *(("a",) * int(size) for size in numbers if size <= _LONGEST_LIST)]
        elif not guesses and "untrusted" not in code and "has(" not in code:
            guesses = [True, False]
        for name in _names(clause):
            yield name, guesses
    if isinstance(entry, Limit):
        caps = [near for cap in (entry.per_call, entry.total) if cap for near in _around(float(cap))]
        yield from ((name, [*caps, 1]) for name in _names(entry.sum))
        yield from ((name, []) for expression in entry.per for name in _names(expression))


def _names(expression: str) -> list[str]:
    return [dotted[1:] or key for dotted, key in _ARGUMENT.findall(expression)]


def _around(number: float) -> list[float]:
    number = int(number) if number.is_integer() else number
    return [near for near in (number, number - 1, number + 1) if near > 0]


def _filled(text: str, fields: dict[str, str]) -> str:
    return PLACEHOLDER.sub(lambda field: _sample(fields.get(field[1], "a")), text)


def nested(values: dict[str, Any]) -> dict[str, Any]:
    """Arguments as a call carries them: `{"order.total": 5}` becomes `{"order": {"total": 5}}`."""
    args: dict[str, Any] = {}
    for name in sorted(values):
        *parents, last = name.split(".")
        level = args
        for parent in parents:
            if not isinstance(level.get(parent), dict):
                level[parent] = {}
            level = level[parent]
        level[last] = list(values[name]) if isinstance(values[name], tuple) else values[name]
    return args
