"""Finds a program's entry, and turns it into the form that commands are matched against."""

import re
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from nightlatch.effects.programs.actions import ACTIONS
from nightlatch.effects.programs.arguments import Syntax, words
from nightlatch.effects.programs.patterns import Pattern, compile_pattern
from nightlatch.effects.programs.schema import Program

DATA = Path(__file__).with_name("data")

# These mean the same nearly everywhere. An entry overrules them by declaring the option itself.
_COMMON_OPTIONS = words(
    "--body --comment --config --context --description --exclude --format --include --log-level --message "
    "--name --namespace --profile --project --reason --region --subject --tag --title --token"
)
_COMMON_SWITCHES = words(
    "--all --debug --dry-run --force --help --json --non-interactive --offline --quiet --recursive --silent "
    "--verbose --yes -q -v -y"
)
_DECORATION = re.compile(r"(?:(?:-|(?<=^pip))\d+(?:\.\d+)*|\.phar|\.exe|\.cmd)$")


@dataclass(frozen=True, slots=True)
class Entry:
    syntax: Syntax
    declared: frozenset[str]
    """The options that the entry itself names."""
    actions: tuple[tuple[str, Pattern], ...]
    """The strictest first."""
    otherwise: str
    dry_run: tuple[Pattern, ...]
    files: tuple[Pattern, ...]
    wraps: tuple[Pattern, ...]
    has_verbs: bool


def compile_entry(program: Program) -> Entry:
    actions = tuple(
        (action, compile_pattern(text))
        for action in reversed(ACTIONS)
        for text in getattr(program, action, ())
    )
    dry_run, files, wraps = (
        tuple(map(compile_pattern, texts)) for texts in (program.dry_run, program.files, program.wraps)
    )
    captured = {name for p in files + wraps for option in p.options if option.role for name in option.names}
    options, switches = frozenset(program.options) | captured, frozenset(program.switches)
    return Entry(
        syntax=Syntax(
            options=options | (_COMMON_OPTIONS - switches),
            switches=switches | _COMMON_SWITCHES,
            leading_options=frozenset(program.leading_options),
            bundling=program.bundling,
            abbreviations=program.abbreviations,
        ),
        declared=options | switches,
        actions=actions,
        otherwise=program.otherwise,
        dry_run=dry_run,
        files=files,
        wraps=wraps,
        has_verbs=any(pattern.operands and pattern.operands[0].word for _, pattern in actions),
    )


@cache
def built_in_tables() -> Mapping[str, Mapping[str, Any]]:
    """Every built-in entry under each of its names. An entry is validated when it is first used."""
    tables = {}
    for path in sorted(DATA.glob("*.toml")):
        for name, table in tomllib.loads(path.read_text(encoding="utf-8")).items():
            tables.update(dict.fromkeys([name, *table.get("aliases", "").split()], table))
    return tables


def built_in_name(program: str) -> str | None:
    """The name that a program is listed under: `pip` for pip3.12, `kafka-topics` for kafka-topics.sh."""
    tables = built_in_tables()
    if program in tables:
        return program
    plain = (
        program.removesuffix(".sh") if program.startswith("kafka-") else _DECORATION.sub("", program[:256])
    )
    return plain if plain in tables else None


@cache
def built_in(name: str) -> Entry:
    return compile_entry(Program.model_validate(built_in_tables()[name]))


def from_policy(name: str, programs: Mapping[str, Program]) -> Entry | None:
    program = programs.get(name) or next((p for p in programs.values() if name in p.aliases), None)
    return compile_entry(program) if program else None
