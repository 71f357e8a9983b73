"""What a program in Python, JavaScript, Ruby, Perl or PHP would do, read as far as it can be."""

import re
from importlib import import_module

from nightlatch.effects.code import rules
from nightlatch.effects.inspection import Command, Inspector

__all__ = ["RULES", "inspect_interpreter"]

RULES = frozenset(rules.RULES)

# Each group is named after the module that reads the language, which loads on first use.
_INTERPRETERS = re.compile(
    r"(?P<python>(?:python|pypy|ipython)[\d.]*[tmd]?|py)"
    r"|(?P<javascript>node|nodejs|deno|bun|tsx|ts-node|ts-node-esm|babel-node|vite-node|zx)"
    r"|(?P<ruby>j?ruby[\d.]*|irb)|(?P<perl>perl[\d.]*)|(?P<php>php[\d.]*)"
)


def inspect_interpreter(command: Command, inspector: Inspector) -> bool:
    """Reports the command's effects to the inspector. False means that it is no interpreter of ours."""
    match = _INTERPRETERS.fullmatch(command.program)
    if match is None:
        return False
    return bool(import_module(f"{__name__}.languages.{match.lastgroup}").inspect(command, inspector))
