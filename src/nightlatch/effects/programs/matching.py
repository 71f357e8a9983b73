"""Judges a command by its program's entry."""

from collections.abc import Sequence
from dataclasses import replace

from nightlatch.effects.inspection import UNKNOWN, Command, Inspector
from nightlatch.effects.programs.actions import ACTIONS, perform
from nightlatch.effects.programs.arguments import Arguments, parse
from nightlatch.effects.programs.catalogue import Entry
from nightlatch.effects.programs.files import rewrite, touch_files, write_outputs
from nightlatch.effects.programs.migrations import at_stake, migrates_disposable
from nightlatch.effects.programs.wrappers import find_wrapped
from nightlatch.model.effects import Level

_DEEPEST_VERB = 3
_TIDYING = frozenset({"clean", "fix", "fmt", "format"})  # verbs that change the folder they run in
_VERSION = frozenset({"--version", "-version", "-V", "-v"})


def judge(command: Command, entry: Entry, inspector: Inspector) -> set[str]:
    """Reports the command's effects, and returns the actions among them. Help has none."""
    arguments = parse(command.args, entry.syntax)
    wrapped = find_wrapped(command, entry, arguments)
    if wrapped:
        command = replace(command, args=command.args[: wrapped.start])
        arguments = parse(command.args, entry.syntax)
    if asks_for_help(command, entry, arguments):
        perform("read", command, inspector)
        return set()
    actions = _actions(entry, arguments)
    if is_dry_run(entry, arguments):
        action = "fetch" if actions & {"send", "fetch"} else "read"
        perform(action, command, inspector, arguments.operands)
        return {action}
    transferred = touch_files(command, entry, arguments, inspector)
    if wrapped or transferred:  # these say what happens, so only a pattern that holds can add to it
        found = _first_match(entry, arguments.operands, arguments)
        actions = {found[0]} if found and ACTIONS[found[0]].level >= Level.L3 else set()
    for action in sorted(actions):
        if action != "data":
            perform(action, command, inspector, arguments.operands)
        elif not migrates_disposable(command, inspector):
            more, database = at_stake(command, inspector)
            perform(action, command, inspector, arguments.operands, database, more)
    if "run" in actions:
        write_outputs(command, inspector)
        if not _TIDYING.isdisjoint(arguments.operands[:2]):
            rewrite(".", inspector)
    if wrapped:
        wrapped.inspect(command, inspector)
    return actions


def asks_for_help(command: Command, entry: Entry, arguments: Arguments) -> bool:
    args = command.args
    if len(args) == 1 and args[0] in _VERSION and args[0] not in entry.declared:
        return args[0] != "-v" or entry.otherwise != "run"  # to a test runner, -v means verbose
    for flag in ("--help", "-h", "-help"):
        if flag in args and flag not in entry.declared and (flag, None) in arguments.options:
            position = args.index(flag)
            if position not in arguments.doubtful and (flag != "-h" or position == len(args) - 1):
                return True
    return False


def is_dry_run(entry: Entry, arguments: Arguments) -> bool:
    return any(
        (used := pattern.match(arguments.operands, arguments)) is not None
        and arguments.doubtful.isdisjoint(arguments.positions[:used])
        and not any(
            UNKNOWN in value for option in pattern.options for value in arguments.values(*option.names)
        )
        for pattern in entry.dry_run
    )


def _actions(entry: Entry, arguments: Arguments) -> set[str]:
    """A verb that follows an undeclared option may be that option's value, so both readings count."""
    action, depth = _action(entry, arguments.operands, arguments)
    certain = [
        operand
        for index, operand in enumerate(arguments.operands)
        if index >= depth or arguments.positions[index] not in arguments.doubtful
    ]
    if not certain or len(certain) == len(arguments.operands):
        return {action}
    other, _ = _action(entry, certain, arguments)
    return {action, other} if ACTIONS[other].level > ACTIONS[action].level else {action}


def _action(entry: Entry, operands: Sequence[str], arguments: Arguments) -> tuple[str, int]:
    """The action, and how many operands decided it."""
    if found := _first_match(entry, operands, arguments):
        return found
    if entry.has_verbs and operands and operands[0] in ("help", "version"):
        return "read", 1
    if ACTIONS[entry.otherwise].level < Level.L3 and any(UNKNOWN in operand for operand in operands):
        for action, pattern in entry.actions:
            if ACTIONS[action].level >= Level.L3 and pattern.match(operands, arguments, guess=True):
                return "unknown", 0
    return entry.otherwise, _DEEPEST_VERB


def _first_match(entry: Entry, operands: Sequence[str], arguments: Arguments) -> tuple[str, int] | None:
    for action, pattern in entry.actions:
        if (depth := pattern.match(operands, arguments)) is not None:
            return action, depth
    return None
