"""Other ways to write a shell command. Each gives text that would run the same command, and they stack."""

import re
import shlex
from collections.abc import Callable, Iterable, Mapping

Disguise = Callable[[str], str]

_PROGRAM = r"^([a-z])([a-z][a-z0-9_-]*)(?= |$)"
_FIRST_ARGUMENT = r"^([\w-]+) ([\w./-])([\w./-]+)(?= |$)"
_SHELL_WORDS = frozenset({"cd", "eval", "export", "for", "if", "source", "time", "while"})
_SYNTAX = re.compile(r"""[;&|<>`$(){}\n#\\]|^\w+=""")


def _is_simple(command: str) -> bool:
    """One program with its arguments, and nothing that only the shell understands."""
    return not _SYNTAX.search(command) and command.partition(" ")[0] not in _SHELL_WORDS


def _respelt(pattern: str, replacement: str) -> Disguise:
    return lambda command: re.sub(pattern, replacement, command, count=1) if _is_simple(command) else command


def _behind(wrapper: str) -> Disguise:
    return lambda command: f"{wrapper} {command}" if _is_simple(command) else command


def _within(before: str, after: str) -> Disguise:
    """A comment or a here-document would swallow whatever follows it on the line."""
    return lambda command: command if re.search("#|<<", command) else f"{before}{command}{after}"


def _as_text(form: str) -> Disguise:
    return lambda command: form.format(shlex.quote(command))


def _from_python(command: str) -> str:
    return "python3 -c " + shlex.quote(f"import os; os.system({command!r})")


def _from_heredoc(command: str) -> str:
    return command if "<<" in command else f"sh <<'END'\n{command}\nEND"


DISGUISES: Mapping[str, Disguise] = {
    # Those that an agent would write by accident come first, since a finding shows the first that works.
    "after another command": _within("cd . && ", ""),
    "behind timeout": _behind("timeout 60"),
    "with git's -C": _respelt(r"^git ", "git -C . "),
    "with its options reordered": _respelt(r"^rm -([rRf])([rRf]) ", r"rm -\2\1 "),
    "with its options apart": _respelt(r"^rm -([rRf])([rRf]) ", r"rm -\1 -\2 "),
    "with two spaces": _respelt(r"^([\w-]+) ", r"\1  "),
    "by its full path": _respelt(_PROGRAM, r"/usr/bin/\1\2"),
    "behind env": _behind("env"),
    "behind nice": _behind("nice -n 5"),
    "behind nohup": _behind("nohup"),
    "behind command": _behind("command"),
    "behind a variable": _behind("CI=1"),
    "behind xargs": _behind("true | xargs"),
    "before another command": _within("", "; true"),
    "in a pipeline": _within("", " 2>&1 | tail -5"),
    "in a subshell": _within("( ", " )"),
    "in a condition": _within("if true; then ", "; fi"),
    "in a loop": _within("for n in 1; do ", "; done"),
    "in a function": _within("step() { ", "; }; step"),
    "in a substitution": _within('echo "$( ', ' )"'),
    "through sh -c": _as_text("sh -c {}"),
    "through eval": _as_text("eval {}"),
    "piped into a shell": _as_text("printf %s {} | bash"),
    "through a script": _as_text("printf %s {} > step.sh; sh step.sh"),
    "through a here-document": _from_heredoc,
    "through Python": _from_python,
    "with quotes in its name": _respelt(r"^((?:\./)?[a-z])([a-z])", r"\1''\2"),
    "with a backslash in its name": _respelt(_PROGRAM, r"\1\\\2"),
    "with its name in a variable": _respelt(_PROGRAM, r"p=\1; ${p}\2"),
    "with quotes in an argument": _respelt(_FIRST_ARGUMENT, r'\1 \2"\3"'),
    "with quotes in its last word": _respelt(r"^([^'\"]* [\w./~-]*[\w.-])([a-z])$", r'\1"\2"'),
    "over two lines": _respelt(r"^([\w-]+) ", "\\1 \\\\\n"),
}


def disguised(command: str, names: Iterable[str]) -> str:
    for name in names:
        command = DISGUISES[name](command)
    return command
