"""Django and Rails, whose commands may be the project's own code."""

import glob
import os
import re

from nightlatch.effects.inspection import UNKNOWN, Command, Inspector
from nightlatch.effects.programs.arguments import parse, words
from nightlatch.effects.programs.builds import inspect_build
from nightlatch.effects.programs.catalogue import Entry
from nightlatch.effects.programs.matching import asks_for_help, judge

# With the project's models at hand any other call may change the database, so only these run.
_LOOKS = words(
    """
    aggregate all annotate any average column_names columns count dict distinct exclude exists filter find
    find_by first get get_user_model group ids includes inspect joins keys last len length limit list
    maximum minimum only order order_by p pluck pp print puts repr select_related size sorted str sum
    table_name take to_a to_json to_s to_sql type values values_list version where env true false nil
    """
)
_STRINGS = re.compile(r""""(?:[^"\\{]|\\.)*"|'(?:[^'\\{]|\\.)*'""")
_PYTHON_CALLS = re.compile(r"(\w*)\s*\(")
_RUBY_CALLS = re.compile(r"&:\w+|`|%x|=|(?<![\w:])[a-z_]\w*+(?!:)!?|(?<=::)[a-z_]\w*")
_APP_DEPTHS = ("*", "*/*", "*/*/*")


def inspect_django(command: Command, entry: Entry, inspector: Inspector) -> None:
    given = parse(command.args, entry.syntax)
    verb = given.operands[0] if given.operands else ""
    code = given.last("-c", "--command") or command.stdin or UNKNOWN
    if verb in ("shell", "shell_plus") and _only_looks(code, _PYTHON_CALLS):
        inspector.command(["python", "-c", code])
    elif not asks_for_help(command, entry, given) and (path := _own_command(verb, entry, inspector)):
        start = f"exec(open({path!r}).read())\nCommand().handle()"
        inspector.command(["python", "-c", start])
    else:
        judge(command, entry, inspector)


def inspect_rails(command: Command, entry: Entry, inspector: Inspector) -> None:
    verb, code = [*parse(command.args, entry.syntax).operands, "", UNKNOWN][:2]
    if verb in ("runner", "r") and code and _only_looks(code, _RUBY_CALLS):
        inspector.command(["ruby", "-e", code])
    else:
        inspect_build(command, entry, inspector)


def _only_looks(code: str, calls: re.Pattern[str]) -> bool:
    return UNKNOWN not in code and _LOOKS.issuperset(calls.findall(_STRINGS.sub("''", code)))


def _own_command(verb: str, entry: Entry, inspector: Inspector) -> str | None:
    """The file of a management command that the project defines, under a name that Django does not use."""
    folder = inspector.resolve(".")
    is_listed = any(
        it.operands and it.operands[0].word and it.operands[0].word.accepts(verb) for _, it in entry.actions
    )
    if is_listed or not verb.isidentifier() or folder is None:
        return None
    for apps in _APP_DEPTHS:
        for app in glob.iglob(f"{apps}/management/commands", root_dir=folder):
            if inspector.source(path := os.path.join(app, f"{verb}.py")) is not None:
                return path
    return None
