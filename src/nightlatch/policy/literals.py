"""The texts in quotes in a CEL expression that can never do what their author meant."""

import re
from collections.abc import Callable, Collection, Iterator

from nightlatch.model.effects import Kind
from nightlatch.policy.conditions import STRING, Scope, without_comments
from nightlatch.policy.subject import NO_EFFECT
from nightlatch.policy.yaml_files import suggest

_TEXT = rf"(?:{STRING.pattern})"
_FIELD = r"(?<![\w.])effect\.(kind|rule)\b"
_COMPARED = re.compile(
    rf"{_FIELD}\s*(?:[=!]=\s*{_TEXT}(?!\s*[+.])|in\s*\[(?:{_TEXT}|[\s,])*\])|(?<![+\s])\s*{_TEXT}\s*[=!]=\s*{_FIELD}(?!\.)"
)
_PATTERN = re.compile(rf"""\.\s*matches\s*\(\s*([rR](?:"[^"]*"|'[^']*')|{_TEXT})\s*\)""")


def futile_literals(expression: str, rules: Callable[[], Collection[str]]) -> Iterator[str]:
    """`rules` gives the built-in ones, which take a while to list."""
    code = without_comments(expression)
    for found in _COMPARED.finditer(code):
        field = found[1] or found[2]
        known = [kind.value for kind in Kind] if field == "kind" else [*rules(), NO_EFFECT.rule]
        for name in (quoted[1:-1] for quoted in STRING.findall(found[0])):
            if name and name not in known and "\\" not in name:
                hint = " A glob goes in the key `effect`." if "*" in name else suggest(name, known)
                yield f"compares `effect.{field}` with {name!r}, which it never is.{hint}"
    for pattern in _PATTERN.findall(code):
        scope, trial = Scope(), f'"".matches({pattern})'
        if scope.evaluate(trial, str) is None:
            cause = scope.failures[trial].rpartition("\n")[2].removeprefix("error: ").partition(". Check")[0]
            yield f"always fails on the pattern {pattern}: {cause.rstrip('.')}."
