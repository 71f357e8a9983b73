"""Which packages a package manager's command names, whatever its spelling."""

import os
from collections.abc import Sequence

from nightlatch.effects.programs.arguments import parse
from nightlatch.effects.programs.catalogue import built_in, built_in_name

_VERBS = {
    **dict.fromkeys(("a", "add", "get", "i", "in", "install", "require"), "add"),
    **dict.fromkeys(("remove", "rm", "un", "uninstall"), "remove"),
    **dict.fromkeys(("u", "up", "update", "upgrade"), "update"),
}
_DEEPEST_VERB = 2


def named_packages(argv: Sequence[str]) -> list[tuple[str, str]]:
    """Each with what is done to it: add, remove or update."""
    name = built_in_name(os.path.basename(argv[0])) if argv else None
    operands = parse(argv[1:], built_in(name).syntax).operands if name else []
    if name == "dotnet":  # `dotnet add package NAME`
        operands = [word for word in operands if word != "package"]
    for place, word in enumerate(operands[:_DEEPEST_VERB]):
        if word in _VERBS:
            return [(_VERBS[word], package.lower()) for package in operands[place + 1 :]]
    return []
