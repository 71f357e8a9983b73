"""Which packages a package manager's command names, whatever its spelling."""

import os
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from nightlatch.effects.programs.arguments import parse, words
from nightlatch.effects.programs.catalogue import built_in, built_in_name

_VERBS = {
    **dict.fromkeys(words("a add get i in install require"), "add"),
    **dict.fromkeys(words("remove rm un uninstall"), "remove"),
    **dict.fromkeys(words("u up update upgrade"), "update"),
}
_LANGUAGES = {
    **dict.fromkeys(words("conda mamba micromamba pdm pip pipenv poetry uv"), "python"),
    **dict.fromkeys(words("bun deno npm pnpm yarn"), "javascript"),
}
_FROM_FILES = words("-e --editable -r --requirement --requirements")
_WITH_VALUES = words(
    """--branch -c --channel -E --extra --extra-index-url --extras -F --features --find-links --framework -G
    --git --group -n --path --python --rev --source --version"""
)
_NAME_AND_VERSION = re.compile(r"\s*(.?[^@=<>~!:;(\[\s]*)(?:\[[^]]*\])?([^;]*)", re.DOTALL)
_ONE_VERSION = re.compile(r"(?:={1,3}|@=*|:)v?(\d+(?:\.\d+)*(?:[-+.]?[a-z]+[.\d]*(?<![x.]))?)")
_DEEPEST_VERB = 2


class Package(NamedTuple):
    language: str
    verb: str
    """add, remove or update."""
    name: str
    """Empty for all that the project's manifest lists."""
    version: str = ""
    """Empty unless the command leaves no choice of it."""


def named_packages(argv: Sequence[str]) -> list[Package]:
    """Empty if the command cannot be read so."""
    program = built_in_name(os.path.basename(argv[0])) if argv else None
    if program is None:
        return []
    language, syntax = _LANGUAGES.get(program, program), built_in(program).syntax
    files = _FROM_FILES if language == "python" else frozenset()
    arguments = parse(
        argv[1:], replace(syntax, options=syntax.options | files | _WITH_VALUES - syntax.switches)
    )
    operands = [word for word in arguments.operands if (program, word) != ("dotnet", "package")]
    place = next((n for n, word in enumerate(operands[:_DEEPEST_VERB]) if word in _VERBS), None)
    if place is None:
        return []
    verb = _VERBS[operands[place]]
    named = [Package(language, verb, *_split(word, language)) for word in operands[place + 1 :]]
    named += [
        Package(language, verb, os.path.join(".", os.path.normpath(it))) for it in arguments.values(*files)
    ]
    return named or [Package(language, verb, "")]


def _split(word: str, language: str) -> tuple[str, str]:
    name, wanted = _NAME_AND_VERSION.findall(word.lower().rpartition("@npm:")[2])[0]
    exact = _ONE_VERSION.fullmatch(re.sub(r"[\s()]", "", wanted))
    if language == "python":  # where 5.0 is 5.0.0
        return re.sub(r"[-_.]+", "-", name), re.sub(r"(?:\.0)+$", "", f"=={exact[1]}") if exact else ""
    # `a@2` is any 2.x, and to Cargo so is `a@2.1.0`.
    if not exact or exact[1].count(".") < 2 or (language == "cargo" and "=" not in wanted):
        return name, ""
    return name, f"@{exact[1]}"
