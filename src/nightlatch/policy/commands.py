"""Tells one plain shell command from a line that may hold several."""

import re
import shlex

_LONGEST = 4096
# These change how long or how politely a command runs, and nothing about what it does.
_WRAPPERS = re.compile(
    r"(?:(?:timeout(?: (?:-[ks] \w+|-[\w=-]+))*? [\d.]+[smhd]?|nice(?: -n -?\d+| -\d+)?|time(?: -p)?"
    r"|nohup|command|env) )*"
)
_SHELL_SYNTAX = re.compile(r"[;&|<>`$()\n\\*?{~#]")


def command_words(command: str) -> tuple[str, ...]:
    """The words of one plain command, without wrappers such as `timeout 5`. Empty for anything more."""
    if len(command) > _LONGEST:
        return ()
    command = command.strip().removesuffix(" 2>&1")
    if _SHELL_SYNTAX.search(command):
        return ()
    try:
        bare = shlex.join(shlex.split(command))
    except ValueError:
        return ()
    wrappers = _WRAPPERS.match(bare)
    return tuple(shlex.split(bare[wrappers.end() if wrappers else 0 :]))
